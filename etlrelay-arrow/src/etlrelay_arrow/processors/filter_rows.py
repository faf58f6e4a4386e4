"""The processor `filter_rows`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import time
from decimal import Decimal
from math import isfinite
from typing import Annotated, Any, Literal
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator

from etlrelay.columns import column_index, without_views
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import (
    MAIN,
    Batch,
    Context,
    Operator,
    Output,
    Setting,
    Shape,
    Step,
    Transform,
    single_value,
)
from etlrelay.types import is_number, is_text, type_name

_KERNELS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
_PLAIN_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_WIDE = pa.decimal256(76, 38)


class FilterRows:
    """Keeps the rows where `column operator value` is true. A comparison with null never is.

    An operator other than `==`, `!=`, `<`, `<=`, `>` and `>=` is a ValueError.
    """

    repeatable = True

    def __init__(self, column: str, operator: str, value: Any) -> None:
        if operator not in _KERNELS:
            raise ValueError(no_such("operator", operator, _KERNELS))
        self.column = column
        self.operator = operator
        self.value = value

    def process(self, batch: Batch) -> Batch:
        """ValueError for a missing or ambiguous column; TypeError if the value does not suit it."""
        schema, table = batch.table.schema, without_views(batch.table)
        column = table.column(column_index(schema, self.column))
        if pa.types.is_null(column.type):
            return Batch(batch.table.slice(0, 0))
        try:
            keep = _compare(column, self.operator, _operand(self.value, column.type))
        except (NotImplementedError, TypeError, ValueError, OverflowError) as error:
            raise TypeError(self._mismatch(column.type)) from error
        kept = table.filter(keep)
        return Batch(kept if kept.schema.equals(schema) else kept.cast(schema))

    def _mismatch(self, dtype: pa.DataType) -> str:
        name = quoted(self.column)
        if is_text(dtype):
            fix = (
                "put the value in quotes to compare as text. In a CSV source, a column stays text "
                "when another type would change a value (007, 0x1F, a very long id); to force one, "
                f"give the source options: {{types: {{{name}: {_suited_type(self.value)}}}}}"
            )
        elif pa.types.is_timestamp(dtype) and dtype.tz:
            fix = "write a time with its zone, such as 2026-01-31T09:00:00Z"
        elif pa.types.is_temporal(dtype):
            fix = 'write it in ISO form with no zone, such as 2026-01-31 or "09:00:00"'
        else:
            fix = "give a value of the column's type, without quotes"
        return (
            f"cannot compare column {name} of type {type_name(dtype)} "
            f"with the incompatible {type(self.value).__name__} value; {fix}"
        )


def _compare(column: pa.ChunkedArray, operator: str, operand: pa.Scalar) -> pa.ChunkedArray:
    if column.type == pa.uuid():
        column = column.cast(column.type.storage_type)
    try:
        return pc.call_function(_KERNELS[operator], [column, operand])
    except pa.ArrowInvalid:
        # The type that Arrow chose for both sides was too small for one. Wide decimals never are.
        if is_number(column.type) and is_number(operand.type):
            sides = [side.cast(pa.string()) for side in (column, operand)]
        elif pa.types.is_timestamp(column.type) and _zoned(column.type) == _zoned(operand.type):
            sides = [_nanoseconds(side) for side in (column, operand)]
        else:
            raise
        return pc.call_function(_KERNELS[operator], [side.cast(_WIDE) for side in sides])


def _zoned(dtype: pa.DataType) -> bool:
    return bool(getattr(dtype, "tz", None))


def _nanoseconds(moments: Any) -> Any:
    if pa.types.is_date(moments.type):
        moments = moments.cast(pa.timestamp("s"))
    per_unit = 1000 ** ["ns", "us", "ms", "s"].index(moments.type.unit)
    return pc.multiply(moments.cast(pa.int64()), pa.scalar(Decimal(per_unit)))


def _operand(value: Any, dtype: pa.DataType) -> pa.Scalar:
    """`value` for Arrow. YAML has no way to write a decimal, and often quotes its dates."""
    if isinstance(value, str):
        if pa.types.is_decimal(dtype) and re.fullmatch(r"-?\d+\.?\d*", value):
            return pa.scalar(Decimal(value))
        if dtype == pa.uuid():
            return pa.scalar(UUID(value).bytes, dtype.storage_type)
        if pa.types.is_date(dtype):
            return pa.scalar(value).cast(pa.date32())
        if pa.types.is_timestamp(dtype):
            return _timestamp(value, dtype.tz)
        if pa.types.is_time(dtype) and (parsed := time.fromisoformat(value)).tzinfo is None:
            return pa.scalar(parsed)
    if isinstance(value, float) and isfinite(value) and pa.types.is_decimal(dtype):
        return pa.scalar(Decimal(repr(value)))
    # Left to infer the type, Arrow tries each time to import libraries that may not be there.
    return pa.scalar(value, _PLAIN_TYPES.get(type(value)))


def _timestamp(text: str, zone: str | None) -> pa.Scalar:
    # Comparing in a finer unit than needed would overflow on dates such as 9999-12-31.
    for unit in ("s", "us"):
        with suppress(pa.ArrowInvalid):
            return pa.scalar(text).cast(pa.timestamp(unit, zone))
    return pa.scalar(text).cast(pa.timestamp("ns", zone))


def _suited_type(value: object) -> str:
    name = type(value).__name__
    return {"datetime": "timestamp", "Decimal": "float"}.get(name, name)


class FilterRowsOptions(Step):
    """Keeps the rows where a column compares true with a value. Nulls never do."""

    repeatable = True
    rows = "filtered"
    keeps_columns = True
    copies_values = True
    row_by_row = True

    column: str
    """The column to look at."""
    operator: Literal["==", "!=", "<", "<=", ">", ">="]
    """The comparison. Quote it in YAML."""
    value: Annotated[Any, AfterValidator(single_value)]
    """A number, text, true or false, or a date or time in ISO form."""

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        return None if wanted is None else wanted | {self.column}

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        processor = FilterRows(self.column, self.operator, self.value)
        column = setting.column(inputs[MAIN], self.column, "column")
        try:
            processor.process(Batch(pa.table({self.column: pa.nulls(1, column.type)})))
        except TypeError as error:
            setting.report(("value",), str(error))
        return Transform(inputs, lambda rows: [Output(processor.process(Batch(rows)).table)])

    def build(self, context: Context) -> FilterRows:
        return FilterRows(self.column, self.operator, self.value)
