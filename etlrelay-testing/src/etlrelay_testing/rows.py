"""Sample rows with values that connectors often corrupt, and a check that rows are unchanged."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field, Spelling
from etlrelay.plugins import bad_rows, describe_row
from etlrelay.types import TYPES
from etlrelay_arrow import jsontext
from etlrelay_arrow.contracts import conform

_SAMPLES: dict[str, tuple[pa.DataType, list[Any]]] = {
    "bool": (pa.bool_(), [True, False]),
    "int": (pa.int64(), [0, 2**53 + 1, -(2**63)]),
    "float": (pa.float64(), [0.1, -1e300, 5.0]),
    "decimal": (pa.decimal128(12, 6), [Decimal("81.654329"), Decimal("-0.000001")]),
    "text": (pa.string(), ["007", "", "NULL", "a,\"b\"\n'c'\t\\.", " é😀 "]),
    "bytes": (pa.binary(), [b"\x00\xff", b""]),
    "date": (pa.date32(), [date(2026, 3, 4), date(1969, 12, 31), date(9999, 12, 31)]),
    "time": (TYPES["time"], [time(0), time(23, 59, 59, 999_999)]),
    "timestamp": (TYPES["timestamp"], [datetime(2026, 3, 29, 2, 30, 5, 678_912)]),
    "timestamptz": (TYPES["timestamptz"], [datetime(2031, 3, 4, 3, 30, tzinfo=UTC)]),
    "json": (pa.json_(), ['{"a": [1, null]}', "[]"]),
    "list": (pa.list_(pa.int64()), [[1, None], []]),
    "record": (pa.struct({"a": pa.string()}), [{"a": "x"}, {"a": None}]),
}
SAMPLE_TYPES = tuple(_SAMPLES)
"""The types of which `sample_rows` can make a column."""


def sample_rows(ids: range, types: Iterable[str] = SAMPLE_TYPES) -> pa.Table:
    """A row for each of `ids`, with a column `id` and one for each type. Some values are null."""
    columns = {"id": pa.array(ids, pa.int64())}
    for name in types:
        dtype, values = _SAMPLES[name]
        turns = pa.array((row_id % (len(values) + 1) for row_id in ids), pa.int64())
        columns[f"a_{name}"] = pa.array([*values, None], dtype).take(turns)
    return pa.table(columns)


def contract_of(schema: pa.Schema) -> Contract:
    """A contract with the types of `schema`, and no constraints."""
    return Contract("Rows", tuple(Field.of(field.name, field.type) for field in schema))


def decoded(table: pa.Table, schema: pa.Schema, spelling: Spelling | None = None) -> pa.Table:
    """Convert `table` as a flow with a contract for `schema` would, and fail on a bad row."""
    __tracebackhide__ = True
    if missing := [name for name in schema.names if name not in table.column_names]:
        raise AssertionError(f"the columns {missing} are missing from {table.column_names}")
    rows, violations = conform(table, contract_of(schema), spelling)
    if (bad := bad_rows(violations)) is not None:
        first = bad.to_pylist().index(True)
        raise AssertionError(f"row {first + 1}: {describe_row(table, violations, first)}")
    return rows


def assert_same_rows(actual: pa.Table | None, expected: pa.Table, *, ordered: bool = True) -> None:
    """Fail unless `actual`, in the types of `expected`, has the same values. None means no rows."""
    __tracebackhide__ = True
    if (count := 0 if actual is None else actual.num_rows) != expected.num_rows:
        raise AssertionError(f"expected {expected.num_rows} rows, but there are {count}")
    if not count:
        return
    both = [_comparable(table) for table in (decoded(actual, expected.schema), expected)]
    found, wanted = both if ordered else (sorted(rows, key=repr) for rows in both)
    for index, (row, other) in enumerate(zip(found, wanted, strict=True)):
        for name, value, right in zip(expected.column_names, row, other, strict=True):
            if value != right:
                raise AssertionError(f"row {index + 1}: {name} is {value}, not {right}")


def _comparable(table: pa.Table) -> list[tuple[str | None, ...]]:
    """Each value as JSON, in which NaN equals itself, and white space does not count."""
    columns = []
    for values in table.columns:
        texts = jsontext.encode(values.combine_chunks(), strict=False).to_pylist()
        if values.type == pa.json_():
            texts = [text and jsontext.dumps(jsontext.loads(text)) for text in texts]
        columns.append(texts)
    return list(zip(*columns, strict=True))
