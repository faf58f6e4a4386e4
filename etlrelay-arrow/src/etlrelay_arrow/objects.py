"""Python's rows and tables as Arrow, with no value changed on the way.

`pa.Table.from_pylist` would take the columns from the first row, cut a datetime that follows a
date, and drop a zone that follows a time without one.
"""

import base64
import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from itertools import chain, groupby, islice
from typing import Any
from uuid import UUID

import pyarrow as pa
from pydantic import BaseModel, SecretBytes, SecretStr

from etlrelay.columns import empty_table, list_offsets
from etlrelay.contracts import Contract, Field, Spelling, match_names
from etlrelay.diagnostics import quoted, suggestion
from etlrelay.plugins import Chunk
from etlrelay_arrow import jsontext
from etlrelay_arrow.contracts import assignable

__all__ = ["chunks_of", "is_table", "table_of"]

_BATCH_ROWS = 10_000
_AS_JSON_DOES = Spelling(base64=True)
_PLAIN = frozenset({type(None), bool, int, float, str, bytes, Decimal, date, timedelta, dict, list})
_UNCHANGING = _PLAIN - {dict, list} | {datetime, time}
_WIDENING = ({int, float}, {int, Decimal}, {date, datetime})

Warn = Callable[[str], None]


def is_table(value: object) -> bool:
    """Whether it is a table of Arrow, pandas, Polars or any library that speaks Arrow."""
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "collect_schema")


def table_of(frame: Any) -> pa.Table:
    """A pandas index with a name, such as `groupby` makes, becomes columns. Others are dropped."""
    if hasattr(frame, "reset_index"):
        named = [key for key in frame.index.names if key is not None and key not in frame]
        flat = frame.reset_index(named) if named else frame
        try:
            return pa.Table.from_pandas(flat, preserve_index=False)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise ValueError(f"{error.args[-1]}; give the column one type, with astype") from error
    for name, dtype in frame.collect_schema().items() if hasattr(frame, "collect_schema") else ():
        if str(dtype) == "Object":  # Polars would hand over their addresses in memory.
            raise ValueError(f"column {quoted(name)} holds Python objects; convert them first")
    return pa.table(frame.collect() if hasattr(frame, "collect") else frame)


def chunks_of(given: Any, contract: Contract | None, warn: Warn) -> Iterator[Chunk]:
    """A table, or any mix of rows and tables, in order. A row is a dict, a model or a dataclass."""
    if is_table(given) and not isinstance(given, pa.RecordBatchReader):
        given = [given]
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise ValueError(f"it gave a {type(given).__name__}, where rows or a table belong")
    items, any_came = iter(given), False
    try:
        for are_tables, run in groupby(items, lambda one: type(one) is not dict and is_table(one)):
            any_came = True
            if are_tables:
                yield from (Chunk(table_of(frame)) for frame in run)
            while rows := list(map(_row, islice(run, _BATCH_ROWS))):
                yield _chunk(rows, contract, warn)
    finally:
        getattr(items, "close", lambda: None)()
    if contract is not None and not any_came:
        yield Chunk(empty_table(contract.schema))


def _row(given: object) -> Mapping[str, Any]:
    row = _plain(given)
    if not isinstance(row, dict):
        kind = type(given).__name__
        fix = "; yield each of its rows, as with yield from" if isinstance(row, list) else ""
        raise ValueError(f"a row has to be a dict, and one is a {kind}{fix}")
    return {name: v if type(v) in _UNCHANGING else _copied(v) for name, v in row.items()}


def _copied(given: Any) -> Any:
    """Rows wait for their batch to fill, while a generator may reuse a dict or a list."""
    if type(given) in _UNCHANGING:
        return given
    try:
        value = _plain(given)
    except ValueError:
        return given  # It is an error only if its column is read.
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def _chunk(rows: Sequence[Mapping[str, Any]], contract: Contract | None, warn: Warn) -> Chunk:
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    for name in (name for name in names if not isinstance(name, str)):
        raise ValueError(f"a column's name has to be text, and one is {name!r}")
    if contract is None:
        if not names:
            raise ValueError("its rows have no columns")
        cells = {name: [row.get(name) for row in rows] for name in names}
        return Chunk(pa.table({n: _inferred(values, n, warn) for n, values in cells.items()}))
    theirs, columns = match_names(contract.names, names), {}
    spare = [name for name in names if name not in theirs.values()]
    for field in contract.fields:
        if field.name in theirs:
            columns[field.name] = _declared([row.get(theirs[field.name]) for row in rows], field)
        elif field.optional and not suggestion(field.name, spare):
            columns[field.name] = pa.nulls(len(rows))
    # With no column at all, a table would lose the number of its rows.
    columns = columns or {"": pa.nulls(len(rows))}
    return Chunk(pa.table(columns), spelling=_AS_JSON_DOES, skipped=spare)


def _declared(values: list[Any], field: Field) -> pa.Array:
    """In their own type if that suits the field. Or else as text, which is judged one by one."""
    if field.type != pa.json_() and not field.parts:
        values = list(map(_plain, values))
        with suppress(ValueError):
            if (typed := _uniform(values)) is not None and assignable(typed.type, field.type):
                return typed
    return _texts(values, as_json=field.type == pa.json_() or bool(field.parts))


def _inferred(values: list[Any], name: str, warn: Warn) -> pa.Array:
    values = list(map(_plain, values))
    kinds, absent = _kinds(values), partial(pa.array, [value is None for value in values])
    if kinds == {list}:
        items = _inferred([item for value in values for item in value or ()], f"{name}[]", warn)
        lengths = pa.array([len(value or ()) for value in values], pa.int32())
        return pa.ListArray.from_arrays(list_offsets(lengths), items, mask=absent())
    if kinds == {dict}:
        keys = list(dict.fromkeys(key for value in values for key in value or ()))
        if keys and all(isinstance(key, str) for key in keys):
            cells = {key: [value.get(key) if value else None for value in values] for key in keys}
            parts = [_inferred(cells[key], f"{name}.{key}", warn) for key in keys]
            return pa.StructArray.from_arrays(parts, keys, mask=absent())
    if kinds & {dict, list}:
        return _texts(values, as_json=True).cast(pa.json_())
    try:
        if (typed := _uniform(values)) is not None:
            return typed
    except ValueError as error:
        raise ValueError(f"column {quoted(name)}: {error}") from None
    warn(f"no one type holds all values of column {quoted(name)}, so it is text; give a contract")
    return _texts(values, as_json=False)


def _uniform(values: list[Any]) -> pa.Array | None:
    """None if no one type holds them unchanged; ValueError for a kind that is no data."""
    kinds = _kinds(values)
    if (len(kinds) > 1 and kinds not in _WIDENING) or kinds & {dict, list, "zoned time"}:
        return None
    if kinds == {date, datetime}:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    dtype = None
    if kinds & {datetime, "zoned"}:
        unit = "ns" if any(getattr(value, "nanosecond", 0) for value in values) else "us"
        dtype = pa.timestamp(unit, "UTC" if "zoned" in kinds else None)
    elif kinds == {int, Decimal} or (kinds == {int} and _is_wide(values)):
        values = [None if value is None else Decimal(value) for value in values]
    try:
        return pa.array(values, dtype)
    except UnicodeError:
        raise ValueError("a value is no valid Unicode; give it as bytes") from None
    except (pa.ArrowException, OverflowError, TypeError):
        return None


def _is_wide(numbers: list[int | None]) -> bool:
    return any(number is not None and not -(2**63) <= number < 2**63 for number in numbers)


def _kinds(values: list[Any]) -> set[object]:
    kinds: set[object] = set(map(type, values))
    if not kinds <= _PLAIN:
        kinds = set(map(_kind, values))
    return kinds - {type(None)}


def _kind(value: Any) -> object:
    if isinstance(value, datetime):
        return datetime if value.utcoffset() is None else "zoned"
    return "zoned time" if isinstance(value, time) and value.tzinfo else type(value)


def _plain(value: Any) -> Any:
    """One of the built-in kinds; ValueError if it is none. What is inside it stays as it is."""
    if type(value) in _PLAIN:
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, datetime | time):
        return value
    if isinstance(value, SecretStr | SecretBytes):
        return value.get_secret_value()
    if isinstance(value, BaseModel):
        fields = type(value).model_fields.items()
        return {field.alias or name: getattr(value, name) for name, field in fields}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict") or hasattr(value, "keys"):
        return dict(value._asdict() if hasattr(value, "_asdict") else value)
    if hasattr(value, "dtype"):  # NumPy's own `tolist` makes a number of a time in nanoseconds.
        return pa.array(value).to_pylist() if value.ndim else pa.array(value.reshape(1))[0].as_py()
    stand_ins = {UUID: str, tuple: list, bytearray: bytes, memoryview: bytes}
    for kind in (*stand_ins, str, int, float, bytes, list, Decimal):
        if isinstance(value, kind):
            return stand_ins.get(kind, kind)(value)
    raise ValueError(f"no column can hold a {type(value).__name__}; convert such values first")


def _texts(values: list[Any], *, as_json: bool) -> pa.Array:
    def text(given: Any) -> str | None:
        if (value := _as_json(given)) is None:
            return None
        return str(value) if isinstance(value, str) and not as_json else jsontext.dumps(value)

    return pa.array(map(text, values), pa.string(), size=len(values))


def _as_json(given: Any) -> Any:
    value = _plain(given)
    if isinstance(value, dict):
        named = {str(_as_json(key)): _as_json(item) for key, item in value.items()}
        if len(named) < len(value):
            raise ValueError('a dict has two keys that are the same as text, such as 1 and "1"')
        return named
    if isinstance(value, list):
        return list(map(_as_json, value))
    if isinstance(value, Decimal):
        return jsontext.Number(f"{value:f}") if value.is_finite() else str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    is_odd = isinstance(value, timedelta) or (type(value) is float and not math.isfinite(value))
    return str(value) if is_odd else value
