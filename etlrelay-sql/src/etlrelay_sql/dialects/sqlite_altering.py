"""The changes to a table that SQLite's ALTER TABLE lacks. See https://sqlite.org/lang_altertable.html."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from etlrelay.diagnostics import quoted
from etlrelay_sql.dialects.generic import Dialect
from etlrelay_sql.tables import Column, Table

_COLUMNS = """SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?)"""


def redefine(dialect: Dialect, table: Table, column: Column) -> None:
    """Edit the stored CREATE TABLE, as SQLite allows for changes that touch no stored value."""
    ask, old = dialect.connection.exec_driver_sql, table.by_name[column.name]
    this = "WHERE type = 'table' AND name = ? COLLATE NOCASE"
    sql = ask(f"SELECT sql FROM sqlite_master {this}", (table.name,)).scalar_one()
    expected = [
        (row[0], column.declared, not column.nullable, *row[3:]) if row[0] == old.name else row[:]
        for row in ask(_COLUMNS, (table.name,))
    ]
    edited = _edited(sql, old, column)
    if _columns_of(edited, table.name) != expected:
        raise ValueError(f"cannot change column {quoted(old.name)}; change it, or drop the table")
    version = ask("PRAGMA schema_version").scalar_one()
    ask("PRAGMA writable_schema = ON")
    ask(f"UPDATE sqlite_master SET sql = ? {this}", (edited, table.name))
    ask(f"PRAGMA schema_version = {version + 1}")
    ask("PRAGMA writable_schema = RESET")


def _edited(sql: str, old: Column, new: Column) -> str:
    name = re.escape(old.name.replace('"', '""'))
    start = rf"""([(,]\s*["`\[]?{name}["`\]]?\s*){re.escape(old.declared)}([^,]*)"""

    def edit(found: re.Match[str]) -> str:
        rest = re.sub(r"(?i)\s+NOT\s+NULL", "", found[2]) if new.nullable else found[2]
        return found[1] + new.declared + rest

    return re.sub(start, edit, sql, count=1, flags=re.IGNORECASE)


def _columns_of(sql: str, name: str) -> list[object]:
    """What a statement would make. A wrong edit must not reach the real database."""
    with closing(sqlite3.connect(":memory:")) as trial:
        try:
            trial.execute(sql)
        except sqlite3.Error:
            return []
        return trial.execute(_COLUMNS, (name,)).fetchall()


def renew(dialect: Dialect, old: Table, new: Table, key: Sequence[str]) -> None:
    """Drop the table and create it, with its indexes and triggers. Views go by name, and stay."""
    attached = dialect.connection.exec_driver_sql(
        "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE "
        "AND type IN ('index', 'trigger') AND sql IS NOT NULL",
        (old.name,),
    ).all()
    dialect.run(f"DROP TABLE {dialect.quote(old.schema, old.name)}")
    dialect.create(new, key)
    for (sql,) in attached:
        dialect.run(sql)
