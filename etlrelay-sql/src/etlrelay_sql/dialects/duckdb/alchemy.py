"""What SQLAlchemy needs for the URLs `duckdb:///FILE`."""

from pathlib import Path
from types import ModuleType
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql import compiler

from etlrelay_sql.dialects.duckdb import catalog, driver
from etlrelay_sql.dialects.duckdb.files import Settings, file_at

_LOCK_SECONDS = 5


class _Names(compiler.IdentifierPreparer):
    database = ""

    def _requires_quotes(self, value: str) -> bool:
        return True

    def quote_schema(self, schema: str, force: Any = None) -> str:
        """A schema that has the name of its file would be ambiguous by itself."""
        name = self.quote_identifier(schema)
        return f"{name}.{name}" if schema.lower() == self.database.lower() else name


class _Statements(compiler.SQLCompiler):
    def for_update_clause(self, *_: Any, **__: Any) -> str:
        """No other process can be writing."""
        return ""

    def update_from_clause(
        self, update_stmt: Any, from_table: Any, extra_froms: Any, from_hints: Any, **options: Any
    ) -> str:
        tables = (self.process(table, asfrom=True, **options) for table in extra_froms)
        return "FROM " + ", ".join(tables)


class SqlAlchemyDialect(DefaultDialect):
    """It reflects only names, and keys. `DuckDb` knows the types."""

    name, driver = "duckdb", "etlrelay"
    preparer, statement_compiler = _Names, _Statements
    supports_statement_cache = supports_native_boolean = supports_native_decimal = True
    supports_multivalues_insert = True
    postfetch_lastrowid = False

    @classmethod
    def import_dbapi(cls) -> ModuleType:
        return driver

    @classmethod
    def engine_created(cls, engine: sa.Engine) -> None:
        file = file_at(_path_of(engine.url))
        sa.event.listen(engine, "engine_disposed", lambda _: file.close_if_idle())

    def create_connect_args(self, url: sa.URL) -> tuple[list[Any], dict[str, Any]]:
        config = {key: values[-1] for key, values in url.normalized_query.items()}
        settings, file = (
            Settings(float(config.pop("timeout", _LOCK_SECONDS)), config),
            _path_of(url),
        )
        assert isinstance(self.identifier_preparer, _Names)
        self.identifier_preparer.database = file.resolve().name.split(".")[0] if file else ""
        return [file_at(file), settings], {}

    def connect(self, *arguments: Any, **_: Any) -> Any:
        return driver.Connection(*arguments)

    def _get_default_schema_name(self, connection: sa.Connection) -> str:
        return "main"

    def get_schema_names(self, connection: sa.Connection, **_: Any) -> list[str]:
        return list(connection.scalars(catalog.SCHEMAS))

    def get_table_names(
        self, connection: sa.Connection, schema: str | None = None, **_: Any
    ) -> list[str]:
        return list(catalog.ask(connection, catalog.TABLES, schema).scalars())

    def get_view_names(
        self, connection: sa.Connection, schema: str | None = None, **_: Any
    ) -> list[str]:
        return list(catalog.ask(connection, catalog.VIEWS, schema).scalars())

    def has_table(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> bool:
        return catalog.ask(connection, catalog.COLUMNS, schema, table_name).first() is not None

    def get_columns(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> list[Any]:
        if not (rows := catalog.ask(connection, catalog.COLUMNS, schema, table_name).all()):
            raise sa.exc.NoSuchTableError(table_name)
        untyped = sa.types.NullType()
        return [
            {"name": row.name, "nullable": row.nullable, "default": row.default, "type": untyped}
            for row in rows
        ]

    def get_pk_constraint(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> Any:
        found = catalog.ask(connection, catalog.CONSTRAINTS, schema, table_name)
        key: list[str] = next((row.columns for row in found.all() if row.kind == "PRIMARY KEY"), [])
        return {"constrained_columns": key}

    def get_foreign_keys(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> list[Any]:
        return [
            {
                "name": None,
                "constrained_columns": row.columns,
                "referred_schema": schema,
                "referred_table": row.parent,
                "referred_columns": row.parent_columns,
            }
            for row in catalog.ask(connection, catalog.CONSTRAINTS, schema, table_name)
            if row.kind == "FOREIGN KEY"
        ]

    def get_indexes(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> list[Any]:
        return [
            {"name": row.name, "unique": row.is_unique, "column_names": []}
            for row in catalog.ask(connection, catalog.INDEXES, schema, table_name)
        ]


def _path_of(url: sa.URL) -> Path | None:
    return None if url.database in (None, "", ":memory:") else Path(str(url.database))
