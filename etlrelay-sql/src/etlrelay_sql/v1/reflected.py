"""Inserting row by row through SQLAlchemy, as version 1 does where there is no bulk path."""

from itertools import count
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import as_array
from etlrelay.diagnostics import no_such, quoted
from etlrelay_arrow.values import whole_days

_ROWS_AT_A_TIME = 10_000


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


def columns_of(table: sa.Table, names: list[str]) -> list[sa.Column[Any]]:
    """The table's columns of these names; ValueError if it lacks any."""
    by_name = {column.name: column for column in table.columns}
    if unknown := [no_such("column", name, by_name) for name in names if name not in by_name]:
        raise ValueError(f"the rows have columns that the table does not: {'. '.join(unknown)}")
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
            sa.Column(c.name, c.type if c.name in converted else None, key=c.key) for c in columns
        )
        table = sa.Table(table.name, sa.MetaData(), *plain, schema=table.schema)
    for part in rows.rename_columns([column.key for column in columns]).to_batches(_ROWS_AT_A_TIME):
        # Given an empty list, SQLAlchemy would insert one row of defaults.
        if part.num_rows:
            connection.execute(table.insert(), part.to_pylist())


def _spelt(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals and times as text, since SQLite's driver cannot take them."""
    if pa.types.is_decimal(values.type) or pa.types.is_temporal(values.type):
        return values.cast(pa.string())
    return values


def for_sqlite(table: sa.Table, rows: pa.Table) -> tuple[pa.Table, set[str]]:
    """Adapt the rows for SQLite, and name the columns that SQLAlchemy may convert.

    It may convert those whose values match the declared type. In any other column it would pass a
    number through a float, drop a time of day, or refuse a date that is written as text.
    """
    converted, adapted = set(), []
    for column, values in zip(columns_of(table, rows.column_names), rows.columns, strict=True):
        dtype, stored = values.type, column.type
        if isinstance(stored, sa.Date) and pa.types.is_timestamp(dtype):
            adapted.append(_spelt(whole_days(as_array(values))))
            if adapted[-1].null_count > values.null_count:
                raise ValueError(f"column {quoted(column.name)} has times of day, but is a DATE")
        elif (
            (
                isinstance(stored, sa.DateTime)
                and (pa.types.is_date(dtype) or _in_microseconds(values))
            )
            or (isinstance(stored, sa.Time) and pa.types.is_time(dtype))
            or (isinstance(stored, sa.JSON) and pa.types.is_nested(dtype))
        ):
            converted.add(column.name)
            adapted.append(values)
        else:
            adapted.append(_spelt(values))
    return pa.table(adapted, names=rows.column_names), converted


def _in_microseconds(values: pa.ChunkedArray) -> bool:
    """Whether these are timestamps that Python's datetime can hold."""
    try:
        return pa.types.is_timestamp(values.type) and values.cast(pa.timestamp("us")) is not None
    except pa.ArrowInvalid:
        return False
