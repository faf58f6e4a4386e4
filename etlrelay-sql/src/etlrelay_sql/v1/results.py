"""Results in version 1, as Arrow tables whose types do not depend on where batches are cut."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import common_type
from etlrelay.diagnostics import quoted
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.spool import Spool
from etlrelay_arrow.values import UTC
from etlrelay_sql.decoding import decode, schema_of
from etlrelay_sql.dialects import dialect_for
from etlrelay_sql.read_only import as_statement, embeddable
from etlrelay_sql.tables import Column, require_distinct_result


def to_table(names: list[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    """Type each column by its values."""
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return pa.table([_to_array(name, values) for name, values in columns], names=names)


def _to_array(name: str, values: Sequence[Any]) -> pa.Array:
    try:
        try:
            return pa.array(values)
        except OverflowError:
            return pa.array(values, pa.uint64())
    except (pa.ArrowTypeError, pa.ArrowInvalid, OverflowError) as error:
        kinds = sorted({type(value).__name__ for value in values if value is not None})
        failure = pa.ArrowTypeError if isinstance(error, TypeError) else pa.ArrowInvalid
        raise failure(_no_common_type(name, kinds)) from error


def _no_common_type(name: str, kinds: Sequence[object]) -> str:
    column = f"{quoted(name)} ({', '.join(map(str, kinds))})"
    return f"no one type holds every value of column {column}; CAST it in the query"


class TypedSpool(Spool):
    """Keeps tables until the type of each column is known.

    A column may be null for a million rows, or a decimal may gain digits, before it shows.
    """

    def __init__(self) -> None:
        super().__init__()
        self._schema: pa.Schema | None = None

    def add(self, table: pa.Table) -> None:
        """Keep `table`, and widen the common types to hold it."""
        self._schema = pa.schema(map(_wider, self._schema or table.schema, table.schema))
        super().add(table)

    def tables(self) -> Iterator[pa.Table]:
        """The tables again, all in the common types. A cast that would lose anything fails."""
        return (table.cast(self._schema) for table in self.drain())


def _wider(first: pa.Field, second: pa.Field) -> pa.Field:
    if {first.type, second.type} == {pa.int64(), pa.uint64()}:
        return first.with_type(pa.uint64())  # As the whole result in one batch would be.
    if (dtype := common_type(first.type, second.type)) is None:
        raise pa.ArrowInvalid(_no_common_type(first.name, [first.type, second.type]))
    return first.with_type(dtype)


def regrouped(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows, `size` at a time."""
    held: pa.Table | None = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while held.num_rows >= size:
            yield held.slice(0, size)
            held = held.slice(size)
    if held is not None and held.num_rows:
        yield held


@contextmanager
def in_bulk(
    connection: sa.Connection, query: str, parameters: Mapping[str, Any]
) -> Iterator[Iterator[pa.Table] | None]:
    """The result as Arrow or through COPY; None unless that gives the values the driver would."""
    plain = all(isinstance(parameter, str | int | date | None) for parameter in parameters.values())
    selects = re.match(r"(?is)(\s|--[^\n]*|/\*.*?\*/)*+(select|with)\b", query)
    copies = plain and selects and connection.dialect.driver == "psycopg"
    if not (copies or connection.dialect.driver == "etlrelay"):
        yield None
        return
    dialect, engine = dialect_for(connection), connection.engine
    statement = as_statement(embeddable(query, engine), engine, parameters)
    values = (
        sa.bindparam(name, parameters[name], sa.types.NullType())
        for name in statement.compile().params.keys() & parameters.keys()
    )
    with dialect.select(statement.bindparams(*values)) as result:
        if copies and not all(map(_is_plain, result.columns)):
            yield None
            return
        dialect.prepare_to_read()
        schema = zoned = schema_of(result.columns)
        require_distinct_result(schema.names)
        if copies:
            schema, zoned = _as_psycopg_types(schema, connection)

        def decoded(sent: pa.Table) -> pa.Table:
            chunk = decode(sent, schema, dialect.decode)
            if chunk.violations:
                raise pa.ArrowInvalid(f"{chunk.violations[0].message}; CAST it in the query")
            return chunk.table.cast(zoned)

        with closing(ordered_map(decoded, result.tables)) as tables:
            yield tables


def _as_psycopg_types(schema: pa.Schema, connection: sa.Connection) -> tuple[pa.Schema, pa.Schema]:
    """`schema` with the wide numbers of Python; and that with the session's time zone."""
    driver: Any = connection.connection.driver_connection
    moments = pa.scalar(datetime.now(driver.info.timezone)).type
    wide = {pa.int16(): pa.int64(), pa.int32(): pa.int64(), pa.float32(): pa.float64()}
    schema = pa.schema(field.with_type(wide.get(field.type, field.type)) for field in schema)
    return schema, pa.schema(f.with_type(moments) if f.type == UTC else f for f in schema)


def _is_plain(column: Column) -> bool:
    """Whether the driver returns plain values for it, not objects such as a dict for JSON."""
    made = pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType)
    return not (made or column.opaque or column.guess)
