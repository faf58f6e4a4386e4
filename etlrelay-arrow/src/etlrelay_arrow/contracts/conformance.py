"""Converting a table to a contract's types, and checking its constraints."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, list_items, list_offsets
from etlrelay.contracts import Contract, Field, Spelling
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Violation, bad_rows
from etlrelay.types import is_binary, is_sensitive, is_text, sensitive, type_name
from etlrelay_arrow import jsontext
from etlrelay_arrow.contracts.conversion import cast_text, convert
from etlrelay_arrow.mixed import as_text_if_mixed

_FALSE = pa.scalar(False, pa.bool_())
_COMPARISONS = {
    "gt": ("greater", "greater than"),
    "ge": ("greater_equal", "at least"),
    "lt": ("less", "less than"),
    "le": ("less_equal", "at most"),
    "min_length": ("greater_equal", "of length at least"),
    "max_length": ("less_equal", "of length at most"),
}
_PLAIN = Spelling()


def conform(
    table: pa.Table,
    contract: Contract,
    spelling: Spelling | None = None,
    known: Sequence[Violation] = (),
) -> tuple[pa.Table, list[Violation]]:
    """Convert `table` to the contract's fields, and find every violation except `unique`.

    The `known` violations come first, and hide any others on the same cells. This keeps no state,
    so it is thread-safe.
    """
    columns, violations = [], list(known)
    for field in contract.fields:
        given = as_array(table[field.name])
        if is_text(field.type):
            given = as_text_if_mixed(table.schema.field(field.name), given)
        values, found = _conform(given, field, field.name, spelling or _PLAIN)
        columns.append(values)
        for violation in found:
            rows = violation.rows
            for earlier in known:
                if earlier.field in (None, field.name):
                    rows = pc.and_not(rows, earlier.rows)
            violations.append(replace(violation, rows=rows, shows=(field.name,)))
    conformed = pa.Table.from_arrays(columns, schema=contract.schema)
    if contract.judge is not None:
        hidden = {column.name for column in table.schema if is_sensitive(column)}
        marked = [sensitive(field) if field.name in hidden else field for field in contract.schema]
        judged = pa.table(columns, schema=pa.schema(marked))
        violations += contract.judge(judged, bad_rows(violations))
    return conformed, violations


def _conform(
    given: pa.Array, field: Field, path: str, spelling: Spelling
) -> tuple[pa.Array, list[Violation]]:
    if pa.types.is_dictionary(given.type):
        given = given.dictionary_decode()
    if field.parts:
        given = without_nulls(given, spelling)
        values, inner = _nested(given, field, path, spelling)
    else:
        given, values = _flat(given, field.type, spelling)
        inner = []
    violations = []
    if values.null_count > given.null_count:
        unfit = pc.and_(values.is_null(), given.is_valid())
        kind = "record" if pa.types.is_struct(field.type) else type_name(field.type)
        violations.append(Violation(unfit, "type", f"{path} is not a valid {kind}", path))
    if given.null_count and not field.optional:
        violations.append(Violation(given.is_null(), "required", f"{path} is required", path))
    return values, [*violations, *_broken_constraints(values, field, path), *inner]


def _flat(given: pa.Array, dtype: pa.DataType, spelling: Spelling) -> tuple[pa.Array, pa.Array]:
    """Return `given` with its null markers made null, and that array converted to `dtype`."""
    if dtype == pa.json_() and pa.types.is_nested(given.type):
        return given, jsontext.encode(given).cast(dtype)
    if not (is_text(dtype) or is_binary(dtype) or dtype == pa.json_()):
        given = without_nulls(given, spelling)
    return given, convert(given, dtype, spelling)


def cast_plainly(text: pa.Array, dtype: pa.DataType, spelling: Spelling) -> pa.Array:
    """Cast text that holds only plain values and null markers; ArrowInvalid for anything else."""
    if not _null_marker_is_castable(spelling, dtype):
        with suppress(pa.ArrowInvalid):
            return cast_text(text, dtype)  # The cast worked, so there are no null markers.
    return cast_text(without_nulls(text, spelling), dtype)


@cache
def _null_marker_is_castable(spelling: Spelling, dtype: pa.DataType) -> bool:
    """Whether a null marker, such as NaN or -999, is also a valid value of `dtype`."""
    spelt = pa.array(spelling.null_values, pa.string())
    return bool(convert(spelt, dtype, _PLAIN).null_count < len(spelt))


def without_nulls(given: pa.Array, spelling: Spelling | None) -> pa.Array:
    """Replace the strings in `spelling.null_values` with null."""
    if spelling and spelling.null_values and given.type == pa.string():
        absent = pc.is_in(given, pa.array(spelling.null_values, pa.string()))
        if absent.true_count:
            return pc.if_else(absent, pa.scalar(None, pa.string()), given)
    return given


def _nested(
    given: pa.Array, field: Field, path: str, spelling: Spelling
) -> tuple[pa.Array, list[Violation]]:
    if pa.types.is_null(given.type):
        return pa.nulls(len(given), field.type), []
    if is_text(given.type) or given.type == pa.json_():
        given, spelling = _parse_one_level(given, field), Spelling(base64=True)
    if pa.types.is_struct(field.type):
        children = dict(zip((child.name for child in given.type), given.flatten(), strict=True))
        arrays, violations = [], []
        for part in field.parts:
            child = children.get(part.name, pa.nulls(len(given)))
            values, found = _conform(child, part, f"{path}.{part.name}", spelling)
            arrays.append(values)
            violations += [
                replace(violation, rows=pc.and_(violation.rows, given.is_valid()))
                for violation in found
            ]
        record = pa.StructArray.from_arrays(arrays, fields=list(field.type), mask=given.is_null())
        return record, violations

    items, found = _conform(list_items(given), field.parts[0], f"{path}[]", spelling)
    offsets = list_offsets(pc.list_value_length(given))
    lists = pa.ListArray.from_arrays(offsets, items, field.type, mask=given.is_null())
    owners, rows = pc.list_parent_indices(lists), pa.arange(0, len(lists))
    found = [replace(bad, rows=pc.is_in(rows, owners.filter(bad.rows))) for bad in found]
    return lists, found


def _parse_one_level(text: pa.Array, field: Field) -> pa.Array:
    """Parse the top level of JSON text. A value that is not the expected list or record is null."""
    is_record = pa.types.is_struct(field.type)

    def unpack(document: str | None) -> Any:
        try:
            value = None if document is None else jsontext.loads(document)
            if is_record and isinstance(value, dict):
                return {p.name: jsontext.as_text(value.get(p.name), p.type) for p in field.parts}
            if not is_record and isinstance(value, list):
                return [jsontext.as_text(item, field.parts[0].type) for item in value]
        except ValueError:
            pass
        return None

    texts = pa.struct((part.name, pa.string()) for part in field.parts)
    return pa.array(map(unpack, text.to_pylist()), texts if is_record else pa.list_(pa.string()))


def _broken_constraints(values: pa.Array, field: Field, path: str) -> Iterator[Violation]:
    for key, limit in field.constraints.items():
        if key == "pattern":
            kept, must = pc.match_substring_regex(values, limit), f"match {quoted(limit)}"
        elif key == "enum":
            kept = pc.or_(pc.is_in(values, limit), values.is_null())
            must = "be one of the allowed values"
        else:
            kernel, words = _COMPARISONS[key]
            measured = _lengths(values) if key.endswith("_length") else values
            kept, must = pc.call_function(kernel, [measured, limit]), f"be {words} {limit}"
        if kept.false_count:
            yield Violation(pc.invert(kept).fill_null(_FALSE), key, f"{path} must {must}", path)


def _lengths(values: pa.Array) -> pa.Array:
    if is_text(values.type):
        return pc.utf8_length(values)
    return pc.binary_length(values) if is_binary(values.type) else pc.list_value_length(values)
