"""What `information_schema` says of a table. It shows only what the account has some right on."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from etlrelay_arrow.values import NAIVE, UTC
from etlrelay_sql.dialects.mariadb_types import IN_UTC, column_of
from etlrelay_sql.tables import Column, Referrer, Table

ROW_ID = "_etlrelay_row_id"
"""The invisible key of a table that has no other, on a server that requires one."""

_THIS_TABLE = "table_schema = COALESCE(:schema, DATABASE()) AND table_name = :name"
_COLUMNS = f"""
    SELECT column_name, column_type, column_comment,
           is_nullable = 'NO' AND column_default IS NULL AND LENGTH(extra) = 0,
           extra LIKE '%VIRTUAL%' OR extra LIKE '%STORED%',
           is_nullable = 'NO' AND data_type = 'timestamp', LOWER(extra) LIKE '%on update%',
           is_nullable = 'YES', column_default <> 'NULL' OR LENGTH(extra) > 0
    FROM information_schema.columns WHERE {_THIS_TABLE} AND column_name <> '{ROW_ID}'
    ORDER BY ordinal_position
"""
_KIND = f"""
    SELECT table_type = 'VIEW',
           (SELECT transactions = 'NO' FROM information_schema.engines e WHERE e.engine = t.engine)
    FROM information_schema.tables t WHERE {_THIS_TABLE}
"""
_BASE_TABLES = """
    SELECT table_name FROM information_schema.tables
    WHERE table_schema = COALESCE(:schema, DATABASE())
      AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
"""
_INDEXES = f"""
    SELECT index_name, column_name FROM information_schema.statistics
    WHERE {_THIS_TABLE} AND column_name <> '{ROW_ID}' ORDER BY index_name, seq_in_index
"""
_TRIGGERS = """
    SELECT trigger_name FROM information_schema.triggers
    WHERE event_object_schema = COALESCE(:schema, DATABASE()) AND event_object_table = :name
"""
_DEFINITION = f"SELECT view_definition FROM information_schema.views WHERE {_THIS_TABLE}"
_CHECKS = """
    SELECT check_clause FROM information_schema.check_constraints
    WHERE constraint_schema = COALESCE(:schema, DATABASE()) AND table_name = :name
"""
_REFERRERS = """
    SELECT constraint_schema, table_name, delete_rule IN ('CASCADE', 'SET NULL', 'SET DEFAULT')
    FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = COALESCE(:schema, DATABASE()) AND referenced_table_name = :name
      AND (constraint_schema, table_name) <> (unique_constraint_schema, referenced_table_name)
"""
_FOREIGN_KEYS = f"""
    SELECT constraint_name, referenced_table_schema, referenced_table_name,
           column_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE {_THIS_TABLE}
"""
# The server keeps a view's query in one form, in which every table has its schema.
_TABLE_IN_A_VIEW = re.compile(r"\b(?:from|join) \(*`((?:[^`]|``)+)`\.`((?:[^`]|``)+)`")
_HIDDEN = (
    "this account cannot see the tables under this view, and so whether they can roll back; "
    "grant it SHOW VIEW, and SELECT on them"
)


def describe(connection: sa.Connection, name: str, schema: str | None) -> Table | None:
    """The table or view, if there is one."""
    if not (columns := list(_columns(connection, name, schema))):
        return None
    under = list(_tables_under(connection, name, schema))
    transactional = not any(lacks_rollback for *_, lacks_rollback in filter(None, under))
    doubts = [_HIDDEN] * (None in under)
    plain = len(under) == 1 and under[0] is not None and under[0][0] == name
    return Table(name, schema, columns, plain, transactional, doubts=doubts)


def base_tables(connection: sa.Connection, schema: str | None) -> list[str]:
    """SQLAlchemy would leave out MariaDB's system-versioned tables."""
    return [name for (name,) in _ask(connection, _BASE_TABLES, "", schema)]


def primary_key(connection: sa.Connection, table: Table) -> list[str]:
    """Without hidden columns, such as the `row_end` of a system-versioned table."""
    parts = _ask(connection, _INDEXES, table.name, table.schema)
    return [column for index, column in parts if index == "PRIMARY" and column in table.by_name]


def attachments(connection: sa.Connection, table: Table) -> list[str]:
    """The names of its secondary indexes and its triggers."""
    found = (_ask(connection, query, table.name, table.schema) for query in (_INDEXES, _TRIGGERS))
    return sorted({row[0] for rows in found for row in rows} - {"PRIMARY"})


def referrers(connection: sa.Connection, table: Table) -> Iterator[Referrer]:
    """The tables with a foreign key to `table`, or for a view to the tables under it."""
    for name, schema, _ in filter(None, _tables_under(connection, table.name, table.schema)):
        for row in _ask(connection, _REFERRERS, name, schema):
            yield Referrer(row[0], row[1], bool(row[2]))


def foreign_keys(connection: sa.Connection, table: Table, to: Table) -> list[list[tuple[str, str]]]:
    """As `Dialect.foreign_keys`."""
    wanted = to.schema or connection.dialect.default_schema_name, to.name
    keys: dict[str, list[tuple[str, str]]] = {}
    rows = _ask(connection, _FOREIGN_KEYS, table.name, table.schema)
    for key, schema, name, own, referred in rows:
        if (schema, name) == wanted:
            keys.setdefault(key, []).append((own, referred))
    return list(keys.values())


def _columns(connection: sa.Connection, name: str, schema: str | None) -> Iterator[Column]:
    """MariaDB's JSON is text with a check on it."""
    is_mariadb = getattr(connection.dialect, "is_mariadb", False)
    checks = {row[0] for row in _ask(connection, _CHECKS, name, schema)} if is_mariadb else ()
    for own, declared, comment, *facts in _ask(connection, _COLUMNS, name, schema):
        is_json = f"json_valid(`{own.replace('`', '``')}`)" in checks
        column = column_of(own, "json" if is_json else declared)
        required, generated, stamped, restamped, nullable, has_default = map(bool, facts)
        yield replace(
            column,
            type=UTC if comment == IN_UTC and column.type == NAIVE else column.type,
            required=required,
            nullable=nullable,
            has_default=has_default,
            generated=generated,
            replaces_null=stamped,
            changes_on_update=restamped,
        )


def _tables_under(
    connection: sa.Connection, name: str, schema: str | None
) -> Iterator[tuple[str, str | None, bool] | None]:
    """Each base table's name, schema and whether it cannot roll back; None for a hidden one."""
    kind = _ask(connection, _KIND, name, schema)
    if kind and not kind[0][0]:
        yield name, schema, bool(kind[0][1])
        return
    definition = "".join(row[0] or "" for row in _ask(connection, _DEFINITION, name, schema))
    if not definition:
        yield None
    for place in dict.fromkeys(_TABLE_IN_A_VIEW.findall(definition)):
        within, table = (part.replace("``", "`") for part in place)
        yield from _tables_under(connection, table, within)


def _ask(connection: sa.Connection, query: str, name: str, schema: str | None) -> list[Any]:
    rows = connection.execute(sa.text(query), {"name": name, "schema": schema})
    # MySQL declares some of this text as bytes.
    return [[v.decode() if isinstance(v, bytes | bytearray) else v for v in row] for row in rows]
