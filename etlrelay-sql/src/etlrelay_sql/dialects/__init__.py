"""What differs between databases. `Dialect` itself needs only what SQLAlchemy offers for all."""

import sqlalchemy as sa

from etlrelay_sql.dialects.generic import Dialect

__all__ = ["Dialect", "dialect_for", "verbatim_kind"]


def dialect_for(connection: sa.Connection) -> Dialect:
    """The most specific dialect for `connection`."""
    match connection.dialect.name:
        case "sqlite":
            from etlrelay_sql.dialects.sqlite import Sqlite

            return Sqlite(connection)
        case "duckdb" if connection.dialect.driver == "etlrelay":
            from etlrelay_sql.dialects.duckdb.dialect import DuckDb

            return DuckDb(connection)
        case "postgresql" if connection.dialect.driver == "psycopg":
            from etlrelay_sql.dialects.psycopg_copy import PostgresWithCopy

            return PostgresWithCopy(connection)
        case "postgresql":
            from etlrelay_sql.dialects.postgres import Postgres

            return Postgres(connection)
        case "mysql" | "mariadb":
            from etlrelay_sql.dialects.mariadb import MariaDb

            return MariaDb(connection)
    return Dialect(connection)


def verbatim_kind(engine: sa.Engine) -> str:
    """As `SourceTable.system`. Only through psycopg can every value be read as it is spelt."""
    return "postgresql" if engine.dialect.driver == "psycopg" else ""
