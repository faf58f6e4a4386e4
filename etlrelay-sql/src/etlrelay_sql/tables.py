"""Finding, creating and filling tables."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from etlrelay.diagnostics import no_such
from etlrelay.types import is_binary

_ROWS_AT_A_TIME = 10_000
FLOAT_DIGITS = 15
"""SQLite keeps a fraction as a float, which is exact to this many digits."""


def reflect(bind: sa.Engine | sa.Connection, name: str, schema: str | None) -> sa.Table:
    """The table, with the keys `c0`, `c1`, ... for its columns; NoSuchTableError otherwise."""
    numbers = count()

    # SQLAlchemy would make bind names from the columns' own, where "a b" and "a_b" collide.
    def give_plain_key(_inspector: object, _table: object, column: dict[str, Any]) -> None:
        column["key"] = f"c{next(numbers)}"

    return sa.Table(
        name,
        sa.MetaData(),
        schema=schema,
        autoload_with=bind,
        resolve_fks=False,
        listeners=[("column_reflect", give_plain_key)],
    )


def unknown_columns(table: sa.Table, names: list[str]) -> list[str]:
    """A message for each of `names` that the table does not have."""
    known = [column.name for column in table.columns]
    return [no_such("column", name, known) for name in names if name not in known]


def columns_of(table: sa.Table, names: list[str]) -> list[sa.Column[Any]]:
    """The table's columns of these names; ValueError if it lacks any."""
    if unknown := unknown_columns(table, names):
        raise ValueError(f"the rows have columns that the table does not: {'. '.join(unknown)}")
    by_name = {column.name: column for column in table.columns}
    return [by_name[name] for name in names]


def insert(
    connection: sa.Connection, table: sa.Table, rows: pa.Table, converted: set[str] | None
) -> None:
    """Insert `rows`. SQLAlchemy converts the values of the `converted` columns, or of all if None.

    The others go to the driver as they are, since SQLAlchemy takes some through a float.
    """
    columns = columns_of(table, rows.column_names)
    if converted is not None:
        plain = (
            sa.Column(one.name, one.type if one.name in converted else None, key=one.key)
            for one in columns
        )
        table = sa.Table(table.name, sa.MetaData(), *plain, schema=table.schema)
    for part in rows.rename_columns([one.key for one in columns]).to_batches(_ROWS_AT_A_TIME):
        # Given an empty list, SQLAlchemy would insert one row of defaults.
        if part.num_rows:
            connection.execute(table.insert(), part.to_pylist())


def for_sqlite(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals and times as text, since its driver has no way to take them."""
    if pa.types.is_decimal(values.type) or pa.types.is_temporal(values.type):
        return values.cast(pa.string())
    return values


def define(name: str, schema: str | None, columns: pa.Schema, dialect: str) -> sa.Table:
    """A new table that holds `columns` exactly. Nested values are kept as JSON text."""
    defined = (sa.Column(field.name, next(_types(field.type, dialect))) for field in columns)
    return sa.Table(name, sa.MetaData(), *defined, schema=schema)


def _types(dtype: pa.DataType, dialect: str) -> Iterator[sa.types.TypeEngine[Any]]:
    """The candidates for `dtype`, best first."""
    is_mysql = dialect in ("mysql", "mariadb")
    if pa.types.is_boolean(dtype):
        yield sa.Boolean()
    if pa.types.is_integer(dtype):
        yield sa.Numeric(20, 0) if dtype == pa.uint64() else sa.BigInteger()
    if pa.types.is_floating(dtype):
        yield sa.Double()
    if pa.types.is_decimal(dtype):
        too_fine = dialect == "sqlite" and dtype.scale and dtype.precision > FLOAT_DIGITS
        yield sa.Text() if too_fine else sa.Numeric(dtype.precision, dtype.scale)
    if pa.types.is_date(dtype):
        yield sa.Date()
    if pa.types.is_time(dtype):
        yield mysql.TIME(fsp=6) if is_mysql else sa.Time()
    if pa.types.is_timestamp(dtype):
        yield mysql.DATETIME(fsp=6) if is_mysql else sa.DateTime(timezone=bool(dtype.tz))
    if is_binary(dtype):
        yield mysql.LONGBLOB() if is_mysql else sa.LargeBinary()
    yield mysql.LONGTEXT() if is_mysql else sa.Text()
