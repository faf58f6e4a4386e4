"""Whether the rows before a mirror's position are still what the mirror has.

A new column, or a changed type, alters old rows without moving their cursor. So the position of a
mirror's source also holds its key and its columns.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay_arrow.cursors import Cursor
from etlrelay_arrow.tables import NeedsAllRows
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.tables import Column, widens


def layout_of(columns: Sequence[Column], cursor: Cursor) -> dict[str, Any]:
    """What goes into the position."""
    described = [[column.name, column.declared, column.number] for column in columns]
    return {"key": list(cursor.key), "columns": described}


def require_same_cursor(position: Mapping[str, Any], cursor: Cursor) -> None:
    """Raise NeedsAllRows if `position` was saved for another way of reading."""
    if "columns" not in position:
        raise NeedsAllRows("it was not read for a mirror last time")
    if position["column"] != cursor.column or position["wording"] != cursor.wording:
        raise NeedsAllRows("its cursor or its query has changed")
    if set(position["key"]) != set(cursor.key):
        raise NeedsAllRows("its key has changed")


def require_same_columns(
    position: Mapping[str, Any], columns: Sequence[Column], dialect: Dialect
) -> None:
    """Raise NeedsAllRows unless every column was there last time, as it is or narrower."""
    before = {name: (declared, number) for name, declared, number in position["columns"]}
    for column in columns:
        declared, number = before.get(column.name, (None, None))
        if number != column.number:
            raise NeedsAllRows(f"column {quoted(column.name)} is new")
        if declared != column.declared and not _is_widened(column, declared, dialect):
            raise NeedsAllRows(f"column {quoted(column.name)} has another type")
    names = [column.name for column in columns]
    if names != [name for name in before if name in names]:  # One was dropped and added again.
        raise NeedsAllRows("its columns are in another order")


def require_same_storage(
    position: Mapping[str, Any], columns: Sequence[Column], now: Mapping[str, Any]
) -> None:
    """Raise NeedsAllRows if DDL may have changed the values. Widening a column rewrites too."""
    before = position.get("storage", {})
    if before.get("table") != now.get("table"):
        raise NeedsAllRows("the table was dropped and created again")
    if not set(before.get("labels", ())) <= set(now.get("labels", ())):
        raise NeedsAllRows("the labels of an enum have changed")
    types = {name: declared for name, declared, _ in position["columns"]}
    widened = any(column.declared != types[column.name] for column in columns)
    if before.get("file") != now.get("file") and not widened:
        raise NeedsAllRows("the table was truncated or rewritten")


def _is_widened(column: Column, declared: str, dialect: Dialect) -> bool:
    """A float that gains bits gains digits too, so that its values read differently."""
    old = dialect.column(column.name, declared)
    return widens(column, old) and not pa.types.is_floating(column.type)
