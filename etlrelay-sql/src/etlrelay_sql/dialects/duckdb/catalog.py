"""Queries of DuckDB's catalogue, in which names are the same in any case of ASCII letters."""

from typing import Any

import sqlalchemy as sa

_FOLDED = "translate({}, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')"


def _same(left: str, right: str) -> str:
    return f"{_FOLDED.format(left)} = {_FOLDED.format(right)}"


_IN_SCHEMA = f"database_name = current_database() AND {_same('schema_name', ':schema')}"
_OF_TABLE = f"{_IN_SCHEMA} AND {_same('table_name', ':table')}"

SCHEMAS = sa.text(
    "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
)
TABLES = sa.text(f"SELECT table_name FROM duckdb_tables() WHERE {_IN_SCHEMA}")
VIEWS = sa.text(f"SELECT view_name FROM duckdb_views() WHERE {_IN_SCHEMA} AND NOT internal")
COLUMNS = sa.text(f"""
    SELECT column_name AS name, data_type AS declared, is_nullable AS nullable,
           column_default AS "default", column_default IS NOT NULL AS has_default,
           is_generated AS generated
    FROM duckdb_columns() WHERE {_OF_TABLE} AND NOT internal ORDER BY column_index
""")
DEFINITION = sa.text(f"SELECT sql FROM duckdb_tables() WHERE {_OF_TABLE}")
CONSTRAINTS = sa.text(f"""
    SELECT constraint_type AS kind, constraint_text AS text, constraint_column_names AS columns,
           expression, referenced_table AS parent, referenced_column_names AS parent_columns
    FROM duckdb_constraints() WHERE {_OF_TABLE} AND constraint_type <> 'NOT NULL'
""")
INDEXES = sa.text(f"""
    SELECT index_name AS name, is_unique, sql, CAST(expressions AS VARCHAR[]) AS expressions
    FROM duckdb_indexes() WHERE {_OF_TABLE}
""")
REFERRERS = sa.text(f"""
    SELECT DISTINCT table_name FROM duckdb_constraints()
    WHERE {_IN_SCHEMA} AND {_same("referenced_table", ":table")}
      AND NOT {_same("table_name", ":table")}
""")


def ask(
    connection: sa.Connection, query: sa.TextClause, schema: str | None, table: str | None = None
) -> sa.CursorResult[Any]:
    """Run one of these for a schema, or for a table."""
    return connection.execute(query, {"schema": schema or "main", "table": table})
