"""The options of the source and the sink `sql`."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from etlrelay.diagnostics import Problem
from etlrelay.parameters import bind_in_sql
from etlrelay.plugins import (
    Component,
    Context,
    Extent,
    Names,
    OptionsError,
    Text,
    Traits,
    VariableName,
    context_of,
    must_be,
    single_value,
)
from etlrelay_arrow.cursors import Cursor, CursorOptions
from etlrelay_arrow.modes import Mode, ModeOptions
from etlrelay_sql.cdc.options import METADATA, CdcOptions, describe_position
from etlrelay_sql.dialects import verbatim_kind
from etlrelay_sql.retries import DEFAULT_RETRIES
from etlrelay_sql.scan import TableScan
from etlrelay_sql.staging import TableSink
from etlrelay_sql.v1.sink import SqlSink
from etlrelay_sql.v1.source import SqlSource

_BOUND = "etlrelay_parameter_"
_AS_A_NAME = re.compile(r"(?i)((?<!distinct\s)\b(?:from|join)\s+|\.)\$\{table\}")
"""Where `${table}` is the name of a table. Anywhere else it is a value."""
_TABLE_NAME = "\0table\0"
_VOLATILE = re.compile(
    r"\b(now|sysdate|curdate|curtime|rand|random|\w*uuid\w*|row_number|\w+_timestamp)\s*\(\s*\d*\s*\)"
    r"|\b(current_(timestamp|date|time)|localtime(stamp)?)\b|'now'",
    re.IGNORECASE,
)
_LINEAGE_DEFAULTS = {
    "postgresql": ("postgres", 5432, "public"),
    **dict.fromkeys(("mysql", "mariadb"), ("mysql", 3306, None)),
}

SingleValues = Mapping[str, Annotated[Any, AfterValidator(single_value)]]


def _cursor_shorthand(given: object) -> object:
    return {"column": given} if isinstance(given, str) else given


def _cdc_shorthand(given: object) -> object:
    if given is None or isinstance(given, Mapping | CdcOptions):
        return given
    if not isinstance(given, bool):
        raise ValueError(must_be("true, false, or a mapping with slot and publication", given))
    return {} if given else None


class _SqlOptions(Component):
    connection_url_env: VariableName
    """The environment variable that holds the database's URL."""
    schema_name: Text | None = Field(default=None, alias="schema")
    """The schema that the table is in, if it is not the default one."""
    key: Names = Field(default_factory=list)
    """In flows: the columns that tell one row from another."""
    retries: int = Field(default=DEFAULT_RETRIES, ge=0, le=20)
    """How often to try again after a transient error of the connection, where that is safe."""

    def lineage_name(self, context: Context) -> tuple[str, str] | None:
        """A table is named by its server, database and schema. A query has no name."""
        if (table := getattr(self, "table_name", None)) is None:
            return None
        url = context.sql_engines.create(self.connection_url_env).url
        kind = url.get_backend_name()
        if kind in ("sqlite", "duckdb"):
            return f"{kind}://{Path(url.database or '').resolve()}", table
        scheme, port, schema = _LINEAGE_DEFAULTS.get(kind, (kind, None, None))
        server = ":".join(str(part) for part in (url.host or "localhost", url.port or port) if part)
        names = [url.database, self.schema_name or schema, table]
        if scheme == "mysql":  # Its schemas are its databases.
            names = [self.schema_name or url.database, table]
        return f"{scheme}://{server}", ".".join(filter(None, names))

    def _destination(self, table: str) -> str:
        return f"{self._label(table).casefold()} in ${self.connection_url_env}"

    def _label(self, table: str) -> str:
        return f"table {self.schema_name}.{table}" if self.schema_name else f"table {table}"


class SqlSourceOptions(_SqlOptions):
    """Reads a table, or the result of a query. It cannot change the database."""

    only_in_version: ClassVar[Mapping[str, int]] = dict.fromkeys(
        ("table_name", "schema", "key", "cursor", "cdc"), 2
    )
    required_in_version_1 = ("query",)
    holds_sql = frozenset({"query"})
    any_table: ClassVar[Mapping[str, Any]] = {"table_name": "${table}"}

    query: Text | None = None
    """One SQL query. `:name` stands for one of `parameters`."""
    parameters: SingleValues = Field(default_factory=dict)
    """The value of each parameter. They are bound, never pasted into the query."""
    table_name: Text | None = None
    """In flows: a table to read, in place of a query."""
    cursor: Annotated[
        CursorOptions | None,
        BeforeValidator(_cursor_shorthand, json_schema_input_type=str | CursorOptions | None),
    ] = None
    """In flows: read only the rows that no earlier run has read, as `{column, lookback}`."""
    cdc: Annotated[
        CdcOptions | None,
        BeforeValidator(_cdc_shorthand, json_schema_input_type=bool | CdcOptions | None),
    ] = None
    """In flows, on PostgreSQL: take a snapshot, then follow the log. `cursor` is then unused."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """The most rows in a batch. Without it, version 1 holds the whole result in memory."""

    @field_validator("query")
    @classmethod
    def _bind(cls, query: str | None, info: ValidationInfo) -> str | None:
        context = context_of(info)
        if query is None or context.version == 1:
            return query
        if context.table is not None:
            query = _AS_A_NAME.sub(rf"\1{_TABLE_NAME}", query)
        return bind_in_sql(query, context.parameters, lambda name: f" :{_BOUND}{name} ")

    def traits(self, context: Context) -> Traits:
        of_each = context.table is not None and self.query is not None
        if (self.query is None) == (self.table_name is None) and not of_each:
            raise OptionsError([Problem((), "to be read, it needs one of table_name and query")])
        label = self._label(self.table_name) if self.table_name else "a query"
        extent = Extent.PARTIAL if self.cursor else Extent.FINITE
        table = self._destination(self.table_name) if self.table_name else None
        if self.cdc is not None:
            if self.query is not None:
                message = "follows tables, not a query; use table_name, and steps"
                raise OptionsError([Problem(("cdc",), message, in_key=True)])
            return Traits(label, Extent.PARTIAL, METADATA, table, follows_log=True)
        whole = {"cursor": None}
        return Traits(label, extent, destination=table, parts_keep_order=False, whole=whole)

    def describe_position(self, position: Any) -> str:
        if "slot" in position:
            return describe_position(position)
        return f"{position['column']} = {position['last']}" if "last" in position else "no rows yet"

    def build(self, context: Context) -> SqlSource | TableScan:
        engine = context.sql_engines.create(self.connection_url_env)
        if context.version == 1:
            return SqlSource(
                engine,
                str(self.query),
                parameters=self.parameters,
                batch_size=self.batch_size,
                retries=self.retries,
            )
        values = {name: pa.scalar(value) for name, value in self.parameters.items()}
        values |= {
            _BOUND + name: value
            for name, value in context.parameters.items()
            if f":{_BOUND}{name} " in (self.query or "")
        }
        query, name = self.query, None if self.query else self.table_name
        if query and context.table is not None:
            mark = engine.dialect.identifier_preparer.initial_quote
            query = query.replace(_TABLE_NAME, mark + context.table.replace(mark, mark * 2) + mark)
        if self.cdc is not None:
            return self._logged(engine, self.cdc)
        cursor, where = self._cursor(engine, values, context), (name, self.schema_name)
        scan = TableScan(
            engine, *where, query, values, cursor, self.batch_size, self.retries, self.key
        )
        return replace(
            scan, has_secrets=any(_BOUND + n in values for n in context.secret_parameters)
        )

    def _logged(self, engine: sa.Engine, cdc: CdcOptions) -> TableScan:
        if not verbatim_kind(engine):
            raise ValueError(
                "cdc needs PostgreSQL, and a URL that starts with postgresql+psycopg://"
            )
        from etlrelay_sql.cdc.source import LoggedTable

        whole = partial(LoggedTable, engine, self.table_name, self.schema_name, None, {}, None)
        return whole(self.batch_size, self.retries, self.key, names=cdc)

    def _cursor(
        self, engine: sa.Engine, values: Mapping[str, pa.Scalar], context: Context
    ) -> Cursor | None:
        if self.cursor is None:
            return None
        secret = {_BOUND + name for name in context.secret_parameters}
        plain = sorted((name, str(value)) for name, value in values.items() if name not in secret)
        facts = (PurePath(engine.url.database or "").name, self.schema_name, self.table_name, plain)
        named = [(name.removeprefix(_BOUND), text) for name, text in plain]
        wording = _digest((self.query or "").split())
        selected = re.split(r"(?i)\bwhere\b", self.query or "")[0]
        volatile = bool(_VOLATILE.search(selected))
        column, lookback = self.cursor.column, self.cursor.lookback
        return Cursor(column, lookback, self.key, _digest(facts), named, wording, volatile)


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


class _TableOptions(_SqlOptions):
    table_name: Text
    """The table. Flows create it if it is missing; in version 1 it has to exist."""


class SqlSinkOptions(ModeOptions, _TableOptions):
    """Writes to a table: in version 1 a batch at a time, in flows in one transaction."""

    only_in_version: ClassVar[Mapping[str, int]] = dict.fromkeys(
        (*ModeOptions.model_fields, "cascade"), 2
    )

    cascade: bool = False
    """With `replace` or `delete_missing`: let a foreign key's `ON DELETE` change other rows."""

    def write_mode(self) -> Mode:
        return replace(super().write_mode(), cascade=self.cascade)

    def traits(self, context: Context) -> Traits:
        mode = self.write_mode()
        return replace(
            super().traits(context),
            label=self._label(self.table_name),
            destination=self._destination(self.table_name),
            pieces="none" if mode.merges or mode.widens_columns or mode.replace_by else "many",
            guarantee="one transaction with the database's other tables: wholly old or wholly new",
        )

    def build(self, context: Context) -> SqlSink | TableSink:
        engine = context.sql_engines.create(self.connection_url_env)
        if context.version == 1:
            return SqlSink(engine, self.table_name, schema=self.schema_name, retries=self.retries)
        return TableSink(engine, self.table_name, self.schema_name, self.write_mode(), self.retries)
