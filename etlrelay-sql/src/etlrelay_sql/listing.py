"""The tables of a schema, and reading them all as of one moment."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import sqlalchemy as sa

from etlrelay.diagnostics import no_such
from etlrelay_arrow.tables import ListedTable, NeedsAllRows, SourceTable, TableRead
from etlrelay_sql.dialects import Dialect, dialect_for, verbatim_kind
from etlrelay_sql.read_only import read_only
from etlrelay_sql.retries import retrying
from etlrelay_sql.tables import Table

_OURS = "_etlrelay_"


@contextmanager
def listed(engine: sa.Engine, schema: str | None, retries: int) -> Iterator[list[ListedTable]]:
    """As `ListsTables.tables`. A connection stays open only if it holds a snapshot."""

    def attempt() -> list[ListedTable]:
        with ExitStack() as connected:
            dialect = dialect_for(connected.enter_context(read_only(engine, "")))
            snapshot = dialect.export_snapshot()
            dialect.prepare_to_read()
            require_schema(dialect, schema)
            tables = set(dialect.base_tables(schema))
            names = sorted({*tables, *dialect.table_names(schema)})
            if snapshot is not None:
                held.push(connected.pop_all())
        ours = (name for name in names if not name.startswith(_OURS))
        return [ListedTable(n, {"table_name": n}, n not in tables, snapshot) for n in ours]

    with ExitStack() as held:
        found = retrying(attempt, retries)
        try:
            yield found
        finally:
            with suppress(sa.exc.DBAPIError):  # The server may have closed it long ago.
                held.close()


def require_schema(dialect: Dialect, schema: str | None) -> None:
    """Raise NoSuchTableError if the account finds no such schema."""
    if schema is not None and schema not in (schemas := dialect.schemas()):
        raise sa.exc.NoSuchTableError(no_such("schema", schema, schemas, "this account finds no"))


def source_table(
    table: Table, key: list[str], cursor: str | None, engine: sa.Engine
) -> SourceTable:
    """What a sink may know of `table`. In PostgreSQL even a numeric with no size is one type."""
    fixed = (column for column in table.columns if verbatim_kind(engine) or not column.guess)
    declared = {c.name: [c.domain] * bool(c.domain) + [c.declared] for c in fixed}
    required = [column.name for column in table.columns if not column.nullable]
    return SourceTable(list(table.by_name), key, required, cursor, verbatim_kind(engine), declared)


def agrees(table: Table | None, how: TableRead) -> bool:
    """Whether the columns still have the types that the run was told of."""
    told = how.described.declared if how.described else {}
    columns = table.columns if table else ()
    return all(
        column.declared == told[column.name][-1] for column in columns if column.name in told
    )


@contextmanager
def in_snapshot(
    engine: sa.Engine,
    query: str,
    place: tuple[str | None, str | None],
    how: TableRead,
    warn: Callable[[str], None],
) -> Iterator[tuple[Dialect, Table | None]]:
    """A connection for reading: if it can be, in the snapshot, and then with the table in it."""
    name, schema = place
    if how.snapshot is not None and name is not None:
        with read_only(engine, query) as connection:
            dialect = dialect_for(connection)
            joined = dialect.join_snapshot(how.snapshot, name, schema)
            if joined and agrees(table := dialect.describe(name, schema), how):
                yield dialect, table
                return
        cause = "it was altered meanwhile, or their snapshot was lost"
        if how.changes is not None:  # The log would then repeat what the later moment has.
            raise NeedsAllRows("it was altered while it waited for its turn, or its snapshot lost")
        warn(f"it is read as of a later moment than the other tables: {cause}")
    with read_only(engine, query) as connection:
        yield dialect_for(connection), None
