"""Decimals of more than 38 digits, for which DuckDB has no type."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import Contract, Field, Spelling
from etlrelay.plugins import Violation
from etlrelay.types import MAX_PRECISION, is_list, type_name
from etlrelay_arrow.contracts import conform, convert

_WIDEST = 76
_LEAST_SCALE = 18
"""The digits of the fraction that are kept when a decimal has to be narrowed."""
_INTEGER_DIGITS = 20


def narrowed(table: pa.Table) -> tuple[pa.Table, list[Violation]]:
    """`table` with wide decimals cast to 38 digits, and violations for values that need more."""
    unfit = []
    for index, field in enumerate(table.schema):
        if (dtype := with_wide_as(field.type, _narrow)) != field.type:
            contract = Contract("", (Field.of(field.name, dtype),))
            converted, violations = conform(table.select([index]), contract)
            table = table.set_column(index, field.with_type(dtype), converted[0])
            message = f"{field.name} does not fit {type_name(dtype)}, the most that SQL can hold"
            unfit += [replace(violation, message=message) for violation in violations]
    return table, unfit


def with_wide_as(
    dtype: pa.DataType, replacement: Callable[[pa.DataType], pa.DataType]
) -> pa.DataType:
    """`dtype` with `replacement` applied to each wide decimal in it, at any depth."""
    if "decimal256" not in str(dtype):
        return dtype
    if pa.types.is_struct(dtype):
        return pa.struct(field.with_type(with_wide_as(field.type, replacement)) for field in dtype)
    if pa.types.is_map(dtype):
        key, item = (with_wide_as(part, replacement) for part in (dtype.key_type, dtype.item_type))
        return pa.map_(key, item)
    if is_list(dtype):
        return pa.list_(with_wide_as(dtype.value_type, replacement))
    if pa.types.is_dictionary(dtype):
        return with_wide_as(dtype.value_type, replacement)
    return replacement(dtype)


def common_wide_type(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """The type in which to compare two keys, if DuckDB has none that holds both."""
    if not any(map(pa.types.is_decimal, (one, other))):
        return None
    scale = max(getattr(dtype, "scale", 0) for dtype in (one, other))
    whole = max(
        dtype.precision - dtype.scale if pa.types.is_decimal(dtype) else _INTEGER_DIGITS
        for dtype in (one, other)
    )
    wide = whole + scale > MAX_PRECISION or any(map(pa.types.is_decimal256, (one, other)))
    return pa.decimal256(_WIDEST, scale) if wide else None


def sortable(values: pa.ChunkedArray, dtype: pa.DataType) -> pa.Array:
    """Bytes that compare as the numbers do in the wide `dtype`; null for any that is too large."""
    numbers = convert(as_array(values), dtype, Spelling())
    big_endian = pc.binary_reverse(numbers.view(pa.binary(dtype.byte_width)).cast(pa.binary()))
    sign = pc.if_else(pc.less(pc.sign(numbers), 0), b"0", b"1")
    return pc.binary_join_element_wise(sign, big_endian, b"")


def _narrow(dtype: pa.DataType) -> pa.DataType:
    spare = MAX_PRECISION - (dtype.precision - dtype.scale)
    scale = min(dtype.scale, max(_LEAST_SCALE, spare))
    return pa.decimal128(min(dtype.precision, MAX_PRECISION), scale)
