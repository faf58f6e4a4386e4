"""Finding the values that a column would round or cut, before the database does so in silence."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import as_array
from etlrelay.contracts import Spelling
from etlrelay.contracts.conversion import convert
from etlrelay.core.violations import Violation
from etlrelay.types import MAX_PRECISION, is_number, is_text, type_name
from etlrelay_sql.tables import columns_of


def fit(table: sa.Table, rows: pa.Table, dialect: str) -> tuple[pa.Table, list[Violation]]:
    """`rows` in the types that the table stores, and the rows that do not fit them."""
    fitted, violations = [], []
    for column, given in zip(columns_of(table, rows.column_names), rows.columns, strict=True):
        values = as_array(given)
        fitted.append(_exactly(values, column.type, dialect))
        if fitted[-1].null_count > values.null_count:
            lost = pc.and_(values.is_valid(), fitted[-1].is_null())
            message = f"{column.name} does not fit the table's {column.type} exactly"
            violations.append(Violation(lost, "type", message, column.name, (column.name,)))
    return pa.table(fitted, names=rows.column_names), violations


def mismatch(column: sa.Column[Any], dtype: pa.DataType) -> str | None:
    """Why no value of `dtype` belongs in `column`, if that is so."""
    stored = column.type
    numeric = isinstance(stored, sa.Integer | sa.Float | sa.Boolean) or (
        isinstance(stored, sa.Numeric) and stored.precision is not None
    )
    temporal = isinstance(stored, sa.Date | sa.DateTime | sa.Time)
    countable = is_number(dtype) or pa.types.is_boolean(dtype)
    if pa.types.is_null(dtype) or not ((numeric and not countable) or (temporal and countable)):
        return None
    return f'column "{column.name}" is {type_name(dtype)}, but {stored} there; cast it with derive'


def whole_days(values: pa.Array) -> pa.Array:
    """Timestamps as dates, with null for each that has a time of day."""
    naive = values.cast(pa.timestamp(values.type.unit))
    dates = naive.cast(pa.date32())
    return pc.if_else(pc.equal(dates.cast(naive.type), naive), dates, pa.scalar(None, pa.date32()))


def _exactly(values: pa.Array, stored: sa.types.TypeEngine[Any], dialect: str) -> pa.Array:
    dtype = values.type
    if pa.types.is_timestamp(dtype) and isinstance(stored, sa.Date):
        return whole_days(values)
    if pa.types.is_floating(dtype) and dialect != "postgresql":
        values = pc.if_else(pc.is_nan(values), pa.scalar(None, dtype), values)  # It would be NULL.
    if is_text(dtype) and dialect == "sqlite" and isinstance(stored, sa.Numeric):
        # SQLite takes an unknown type, such as UUID, for NUMERIC, and stores 007 there as 7.
        numeric = convert(values, pa.float64(), Spelling()).is_valid()
        return pc.if_else(numeric, pa.scalar(None, dtype), values)
    wanted = dtype
    if pa.types.is_timestamp(dtype):
        # MariaDB's DATETIME has no fraction unless it is declared with one.
        digits = getattr(stored, "fsp", getattr(stored, "precision", None))
        digits = digits if digits is not None else 0 if hasattr(stored, "fsp") else 6
        wanted = pa.timestamp(("s", "ms", "us")[digits // 3], dtype.tz and "UTC")
    elif is_number(dtype):
        wanted = _number(dtype, stored, dialect)
    return convert(values, wanted, Spelling())


def _number(dtype: pa.DataType, stored: sa.types.TypeEngine[Any], dialect: str) -> pa.DataType:
    if isinstance(stored, sa.Integer):
        return pa.uint64() if getattr(stored, "unsigned", False) else pa.int64()
    if isinstance(stored, sa.Float):
        return pa.float64()
    if not isinstance(stored, sa.Numeric):
        return dtype
    if dialect == "sqlite":  # It ignores the declared scale, and keeps an integer or a float.
        whole = pa.types.is_integer(dtype) or (pa.types.is_decimal(dtype) and not dtype.scale)
        return pa.int64() if whole else pa.float64()
    if stored.precision and 0 <= (stored.scale or 0) <= stored.precision <= MAX_PRECISION:
        return pa.decimal128(stored.precision, stored.scale or 0)
    return dtype
