"""The options of the source and the sink `sql`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import sqlalchemy as sa
from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from etlrelay.diagnostics import Problem
from etlrelay.parameters import bind_in_sql
from etlrelay.plugins import (
    Component,
    Context,
    OptionsError,
    Text,
    Traits,
    VariableName,
    context_of,
)
from etlrelay.plugins.options import single_value
from etlrelay_sql.scan import TableScan
from etlrelay_sql.sink import SqlSink
from etlrelay_sql.source import SqlSource
from etlrelay_sql.staging import TableSink

_BOUND = "etlrelay_parameter_"


class SqlSourceOptions(Component):
    """Reads a table, or the result of a query. It cannot change the database."""

    only_in_version: ClassVar[Mapping[str, int]] = {"table_name": 2, "schema": 2}
    required_in_version_1 = ("query",)
    holds_sql = frozenset({"query"})

    connection_url_env: VariableName
    """The environment variable that holds the SQLAlchemy URL."""
    query: Text | None = None
    """One SQL query. `:name` stands for one of `parameters`."""
    parameters: Mapping[str, Annotated[Any, AfterValidator(single_value)]] = Field(
        default_factory=dict
    )
    """The value of each parameter. They are bound, never pasted into the query."""
    table_name: Text | None = None
    """In flows: a table to read whole, in place of a query."""
    schema_name: Text | None = Field(default=None, alias="schema")
    """The schema that the table is in, if it is not the default one."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """Rows per batch. Without it, version 1 holds the whole result in memory as one batch."""

    @field_validator("query")
    @classmethod
    def _bind(cls, query: str | None, info: ValidationInfo) -> str | None:
        context = context_of(info)
        if query is None or context.version == 1:
            return query
        return bind_in_sql(query, context.parameters, lambda name: f" :{_BOUND}{name} ")

    def traits(self, context: Context) -> Traits:
        """It needs either a query or a table."""
        if (self.query is None) == (self.table_name is None):
            raise OptionsError([Problem((), "to be read, it needs one of table_name and query")])
        return Traits(_label(self.schema_name, self.table_name) if self.table_name else "a query")

    def build(self, context: Context) -> SqlSource | TableScan:
        """Make the source."""
        engine = context.sql_engines.create(self.connection_url_env)
        if context.version == 1:
            query = str(self.query)
            return SqlSource(engine, query, parameters=self.parameters, batch_size=self.batch_size)
        if self.query is None:
            table = sa.table(str(self.table_name), schema=self.schema_name)
            return TableScan(
                engine, sa.select(sa.text("*")).select_from(table), {}, self.batch_size
            )
        bound: list[sa.BindParameter[Any]] = [
            sa.bindparam(f"{_BOUND}{name}", value.as_py())
            for name, value in context.parameters.items()
            if f":{_BOUND}{name} " in self.query
        ]
        statement = sa.text(self.query).bindparams(*bound)
        return TableScan(engine, statement, dict(self.parameters), self.batch_size)


class SqlSinkOptions(Component):
    """Appends to a table: in version 1 a batch at a time, in flows in one transaction."""

    only_in_version: ClassVar[Mapping[str, int]] = {"mode": 2}

    connection_url_env: VariableName
    """The environment variable that holds the SQLAlchemy URL."""
    table_name: Text
    """The table. Flows create it if it is missing; in version 1 it has to exist."""
    schema_name: Text | None = Field(default=None, alias="schema")
    """The schema that the table is in, if it is not the default one."""
    mode: Literal["append"] = "append"
    """In flows: how the rows join those in the table."""

    def traits(self, context: Context) -> Traits:
        """One transaction for each database."""
        label = _label(self.schema_name, self.table_name)
        return Traits(
            label,
            destination=f"{label.casefold()} in ${self.connection_url_env}",
            transactional=True,
            guarantee="one transaction with the database's other tables: wholly old or wholly new",
        )

    def build(self, context: Context) -> SqlSink | TableSink:
        """Make the sink."""
        engine = context.sql_engines.create(self.connection_url_env)
        if context.version == 1:
            return SqlSink(engine, self.table_name, schema=self.schema_name)
        return TableSink(engine, self.table_name, self.schema_name)


def _label(schema: str | None, table: str) -> str:
    return f"table {schema}.{table}" if schema else f"table {table}"
