"""The statements by which a cursor resumes."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.diagnostics import Problem, no_such, quoted
from etlrelay.plugins import OptionsError
from etlrelay_arrow.cursors import Cursor
from etlrelay_sql.dialects.generic import Dialect, Expression, Statement
from etlrelay_sql.tables import Table


def resuming(
    statement: Statement, start: Any, cursor: Cursor, dialect: Dialect, table: Table
) -> tuple[Statement, Statement | None]:
    """The rows from the cursor value `start` on, in order; and the keys of any before them."""
    require_columns([cursor.column, *cursor.key], table.by_name)
    column = table.by_name[cursor.column]
    if column.opaque:
        message = f"cursor: {quoted(column.name)} is {column.declared}; use a number or a time"
        raise ValueError(message)
    if isinstance(cursor.lookback, timedelta) and not pa.types.is_temporal(column.type):
        column = dialect.as_timestamps(column)
    rows, value = _rows_of(statement), dialect.ordered(_named(column.name), column)
    if start is None:
        return rows.order_by(value), None
    since = dialect.ordered(dialect.parameter(_scalar(start)), column)
    keys = rows.with_only_columns(*map(_named, versioned(cursor))).where(value < since)
    return rows.where(sa.or_(value >= since, value.is_(None))).order_by(value), keys


def versioned(cursor: Cursor) -> list[str]:
    """The columns that tell a version of a row: its key, and the cursor."""
    return list(dict.fromkeys([*cursor.key, cursor.column]))


def _named(column: str) -> Expression:
    return sa.column(sa.quoted_name(column, True))


def _rows_of(statement: Statement) -> sa.Select[Any]:
    whole = statement.columns() if isinstance(statement, sa.TextClause) else statement
    return sa.select(sa.text("*")).select_from(whole.subquery("q"))


def result_of(query: Statement, dialect: Dialect) -> Table:
    """The columns of a query, which is not run."""
    with dialect.select(_rows_of(query).where(sa.literal_column("1 = 0"))) as result:
        list(result.tables)  # No rows, but the connection is busy until they are read.
    return Table("q", None, result.columns)


def require_columns(needed: Sequence[str], names: Collection[str]) -> None:
    """Raise OptionsError if a column that the cursor needs is missing."""
    if unknown := [name for name in needed if name not in names]:
        message = f"cursor: {no_such('column', unknown[0], names, 'no')}"
        raise OptionsError([Problem((), message, "unknown-name")])


def _scalar(value: Any) -> pa.Scalar:
    if isinstance(value, Decimal) and value == int(value) and abs(value) < 2**63:
        return pa.scalar(int(value))  # A decimal would keep an index on integers from being used.
    return pa.scalar(value)
