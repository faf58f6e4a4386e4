"""How two versions of a data contract differ, and which changes are breaking.

A stricter contract is always breaking: rows that met it may no longer. A looser one is breaking
for consumers of the rows, unless the pipelines only read that dataset and never write it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Field
from etlrelay.types import type_name
from etlrelay_lineage.standards.fields import limits_of

Change = tuple[bool, str]
"""Whether it is breaking, and what it is."""

_LOWER = ("gt", "ge", "min_length")


def field_changes(
    old: Sequence[Field], new: Sequence[Field], published: bool, path: str = ""
) -> Iterator[Change]:
    """The changes to the fields of a table or a record. `published`: others read these rows."""
    before, after = ({field.name: field for field in fields} for fields in (old, new))
    for name in (name for name in before if name not in after):
        yield True, f'field "{path}{name}" was removed'
    for name, field in after.items():
        if name not in before:
            need = "optional" if field.optional else "required"
            yield not field.optional, f'{need} field "{path}{name}" was added'
            continue
        for stricter, what in _differences(before[name], field):
            yield stricter is not None and (stricter or published), f'field "{path}{name}" {what}'
        if _kind(before[name]) == _kind(field):
            yield from field_changes(before[name].parts, field.parts, published, f"{path}{name}.")


def _kind(field: Field) -> str:
    if field.parts:
        return "a list" if pa.types.is_list(field.type) else "a record"
    return type_name(field.type)


def _differences(old: Field, new: Field) -> Iterator[tuple[bool | None, str]]:
    """Each change, with True if it is stricter, False if looser, and None if neither."""
    if _kind(old) != _kind(new):
        yield not _widens(old.type, new.type), f"changed from {_kind(old)} to {_kind(new)}"
    if old.physical_name != new.physical_name:
        yield True, f'is now stored as "{new.physical_name or new.name}"'
    if old.optional != new.optional:
        yield old.optional, f"became {'optional' if new.optional else 'required'}"
    if old.unique != new.unique:
        yield new.unique, "became unique" if new.unique else "is no longer unique"
    if old.sensitive != new.sensitive:
        yield None, "became sensitive" if new.sensitive else "is no longer sensitive"
    if old.description != new.description:
        yield None, "has another description"
    before, after = limits_of(old), limits_of(new)
    for key in dict.fromkeys([*before, *after]):
        was, now = before.get(key), after.get(key)
        if (set(was or ()) != set(now or ())) if key == "enum" else was != now:
            words = ("none" if limit is None else limit for limit in (was, now))
            yield _tightens(key, old, new), "changed {} from {} to {}".format(key, *words)


def _widens(old: pa.DataType, new: pa.DataType) -> bool:
    if pa.types.is_integer(old) and pa.types.is_integer(new):
        return bool(new.bit_width > old.bit_width)
    if pa.types.is_decimal(old) and pa.types.is_decimal(new):
        return bool(0 <= new.scale - old.scale <= new.precision - old.precision)
    return False


def _tightens(key: str, old: Field, new: Field) -> bool:
    if key not in new.constraints:
        return False
    if key not in old.constraints:
        exclusive = {"ge": "gt", "le": "lt"}.get(key, "")  # From `gt: 0` to `ge: 0` is looser.
        if exclusive not in old.constraints:
            return True
        return _is_stricter_bound(key, old.constraints[exclusive], new.constraints[key])
    if key == "enum":
        return not set(limits_of(old)[key]) <= set(limits_of(new)[key])
    return key == "pattern" or _is_stricter_bound(key, old.constraints[key], new.constraints[key])


def _is_stricter_bound(key: str, old: Any, new: Any) -> bool:
    try:
        return bool(new.as_py() > old.as_py() if key in _LOWER else new.as_py() < old.as_py())
    except TypeError:  # The field's type has changed too.
        return True
