"""Finding the values that a column would round or truncate, before the database silently does."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, null_where, without_views
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Violation
from etlrelay.types import is_binary, is_list, is_mixed, is_number, is_text, type_name, value_type
from etlrelay_arrow import jsontext
from etlrelay_arrow.contracts import assignable
from etlrelay_arrow.distant_years import is_distant, with_any_year
from etlrelay_arrow.values import (
    in_calendar,
    lost,
    text_of,
    unchanged_as,
    whole_days,
    with_parts,
)
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.tables import MICROSECOND_DIGITS, Column, Table


def mismatch(column: Column, dtype: pa.DataType, dialect: Dialect) -> str | None:
    """Why no value of `dtype` belongs in `column`, if that is so."""
    dtype = value_type(dtype)
    held = dialect.holding(column, dtype)
    spelt = is_text(dtype) or pa.types.is_null(dtype) or pa.types.is_interval(dtype)
    if _compatible(dtype, held) and (spelt or not column.opaque):
        return None
    zones = pa.types.is_timestamp(dtype) and pa.types.is_timestamp(held)
    fix = "say which zone is meant, with timezone() in a derive" if zones else "cast it with derive"
    return f"column {quoted(column.name)} is {type_name(dtype)}, but {column.declared} there; {fix}"


def _compatible(dtype: pa.DataType, held: pa.DataType) -> bool:
    dtype = value_type(dtype)
    if is_list(dtype) and is_list(held):
        return _compatible(dtype.value_type, held.value_type)
    if pa.types.is_struct(dtype) and pa.types.is_struct(held):
        types = {field.name: field.type for field in held}
        return all(one.name in types and _compatible(one.type, types[one.name]) for one in dtype)
    if pa.types.is_map(dtype) and pa.types.is_map(held):
        return all(
            map(_compatible, (dtype.key_type, dtype.item_type), (held.key_type, held.item_type))
        )
    if is_text(held):
        return not (is_binary(dtype) or pa.types.is_duration(dtype))
    if is_text(dtype):
        return not (is_number(held) or pa.types.is_nested(held) or is_binary(held))
    if pa.types.is_boolean(dtype) or pa.types.is_boolean(held):
        if pa.types.is_integer(dtype) or pa.types.is_integer(held):
            return True
    elif pa.types.is_timestamp(dtype) and pa.types.is_date(held):
        return True
    return held == pa.json_() or assignable(dtype, held)


def fit(table: Table, rows: pa.Table, dialect: Dialect) -> tuple[pa.Table, list[Violation]]:
    """Convert `rows` to the table's types, with violations for the values that do not fit."""
    fitted, violations = [], []
    for name, given in zip(rows.column_names, without_views(rows).columns, strict=True):
        column, values = table.by_name[name], as_array(given)
        if is_mixed(rows.schema.field(name)) and is_text(dialect.holding(column, values.type)):
            values = as_array(jsontext.flatten(rows.select([name]))[0])
        fitted.append(fit_column(values, column, dialect))
        if column.replaces_null and values.null_count:
            violations.append(Violation(values.is_null(), "required", f"{name} is required", name))
        if fitted[-1].null_count > values.null_count:
            message = f"{name} does not fit the table's {column.declared or 'column'} exactly"
            fix = "Widen the column, or make the value fit with derive"
            violations.append(
                Violation(lost(values, fitted[-1]), "type", message, name, (name,), fix)
            )
    return pa.table(fitted, names=rows.column_names), violations


def fit_column(values: pa.Array, column: Column, dialect: Dialect) -> pa.Array:
    """`values` in the type that `column` holds, with null for each that it would change."""
    return _fit(values, dialect.holding(column, value_type(values.type)), column, dialect)


def _fit(values: pa.Array, held: pa.DataType, column: Column, dialect: Dialect) -> pa.Array:
    def fit_part(part: pa.Array, dtype: pa.DataType, number: int) -> pa.Array:
        return _fit(part, dtype, column.parts[number] if column.parts else column, dialect)

    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_nested(held):
        if column.parts and column.length and values.null_count < len(values):
            values = null_where(values, pc.not_equal(pc.list_value_length(values), column.length))
        return with_parts(values, held, fit_part)
    values = _converted(values, held)
    for mask in (*_truncated(values, column), *dialect.altered(column, values)):
        values = null_where(values, mask)
    return values


def _converted(values: pa.Array, held: pa.DataType) -> pa.Array:
    dtype = values.type
    if values.null_count == len(values):
        return pa.nulls(len(values), held)
    if is_text(held):
        return with_any_year(values, "") if is_distant(values) else text_of(values)
    if held == pa.json_() and not (is_text(dtype) or dtype == held):
        return jsontext.encode(values, "a JSON column").cast(held)
    if pa.types.is_timestamp(dtype) and pa.types.is_date(held):
        return in_calendar(whole_days(values))
    if pa.types.is_boolean(dtype) and pa.types.is_integer(held):
        return values.cast(held)
    values = unchanged_as(values, held)
    dated = pa.types.is_date(held) or pa.types.is_timestamp(held)
    return in_calendar(values) if dated else values


def _truncated(values: pa.Array, column: Column) -> Iterator[pa.Array]:
    """Masks of the values that are longer, or more precise, than the column."""
    if column.length is not None and is_text(values.type):
        yield pc.greater(pc.utf8_length(values), column.length)
    if column.digits < MICROSECOND_DIGITS and getattr(values.type, "unit", None) == "us":
        ticks, step = values.view(pa.int64()), 10 ** (MICROSECOND_DIGITS - column.digits)
        yield pc.not_equal(pc.multiply(pc.divide(ticks, step), step), ticks)
