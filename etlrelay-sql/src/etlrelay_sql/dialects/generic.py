"""Any database that SQLAlchemy reaches."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import as_array
from etlrelay.types import is_binary, is_number, is_text
from etlrelay_arrow.values import NAIVE, UTC, WIDEST_PRECISION, text_of
from etlrelay_sql.decoding import as_sent, by_values, decode_values
from etlrelay_sql.errors import first_line
from etlrelay_sql.tables import Column, Referrer, Result, Table, decimal_type, widens, with_room

Expression = sa.ColumnElement[Any]
Statement = sa.TextClause | sa.Select[Any]

_MAX_ROWS, _BATCH_BYTES = 20_000, 4 * 1024 * 1024
_MAX_VALUES = 10_000
_LONGEST_KEY = 255
_COUNTED = {"preserve_rowcount": True}


class Dialect:
    """One connection, and how to read and write through it."""

    has_savepoints: ClassVar[bool] = False
    """Whether savepoints are sure to work. If not, they are used only to find refused rows."""
    ddl_commits: ClassVar[bool] = True
    """Whether creating a table may commit whatever came before it."""
    longest_name: ClassVar[int | None] = None
    """The limit on a name in bytes, if the database silently truncates longer ones."""
    shortens_floats: ClassVar[bool] = False
    """Whether a query's 32-bit floats arrive with too few digits."""
    adds_keys_later: ClassVar[bool] = False
    """Whether a new table can get its primary key after its rows, which is quicker."""
    resets_session: ClassVar[bool] = False
    """Whether every setting and lock of a load ends with its transaction."""
    speaks_arrow: ClassVar[bool] = False
    """Whether rows move as Arrow in version 1 too, since the driver has no other way for them."""
    stages_pieces: ClassVar[bool] = False
    """Whether other connections can fill tables for an open transaction to copy from."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.reads_plainly = False
        """As `ReadRequest.plain`."""

    def run(self, sql: str) -> sa.CursorResult[Any]:
        """Execute SQL that has no parameters, just as it is."""
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    def row(self, sql: str) -> Sequence[Any]:
        """The one row of a query that has no parameters."""
        return self.run(sql).one()

    def quote(self, *parts: str | None) -> str:
        """A quoted name for `run`, perhaps qualified by its schema."""
        preparer = self.connection.dialect.identifier_preparer
        names = ".".join(preparer.quote_identifier(part) for part in parts if part is not None)
        doubled = preparer.quote_identifier("%").count("%") > 1
        return names.replace("%%", "%") if doubled else names

    def listed(self, names: Iterable[str]) -> str:
        """Quoted names for `run`, separated by commas."""
        return ", ".join(map(self.quote, names))

    # The catalogue

    def describe(self, name: str, schema: str | None) -> Table | None:
        inspector = sa.inspect(self.connection)
        if not inspector.has_table(name, schema):
            return None
        columns = []
        for found in inspector.get_columns(name, schema):
            optional = found["nullable"] or found["default"] or found.get("autoincrement")
            column = _column(found["name"], found["type"])
            columns.append(replace(column, generated="computed" in found, required=not optional))
        return Table(name, schema, columns)

    def referrers(self, table: Table) -> Sequence[Referrer]:
        """The other tables with a foreign key to `table`, as far as this account sees them."""
        return []

    def hides_referrers(self, table: Table) -> bool:
        """Whether `referrers` may miss some tables, for lack of rights."""
        return False

    def rows_changed(self, referrer: Referrer) -> int | None:
        """A counter of the referrer's rows that this transaction deleted or updated, if known."""
        return None

    def foreign_keys(self, table: Table, to: Table) -> list[list[tuple[str, str]]]:
        """The enforced keys from `table` to `to`, as pairs of column and referenced column."""
        return []

    def schemas(self) -> list[str]:
        return sa.inspect(self.connection).get_schema_names()

    def table_names(self, schema: str | None) -> list[str]:
        inspector = sa.inspect(self.connection)
        return [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]

    def primary_key(self, table: Table) -> list[str]:
        found = sa.inspect(self.connection).get_pk_constraint(table.name, table.schema)
        return found["constrained_columns"]

    def base_tables(self, schema: str | None) -> list[str]:
        """The names of the tables, without views and partitions."""
        return sa.inspect(self.connection).get_table_names(schema)

    def unique_key(self, table: Table) -> list[str]:
        """The primary key, if that tells apart all the rows that a SELECT of the table gives."""
        return self.primary_key(table)

    def column(self, name: str, declared: str) -> Column:
        """A column of that type, as `describe` would give it."""
        raise ValueError(
            "mirrors and evolving tables need SQLite, DuckDB, PostgreSQL, MySQL or MariaDB"
        )

    def known_type(self, names: Sequence[str]) -> str | None:
        """The first of these types, from another database of this kind, that this one has."""
        return None

    def storage_of(self, table: Table) -> dict[str, Any]:
        """If known: the id of the `table`, that of its `file`, and its enums' `labels`."""
        return {}

    def folds_names(self) -> bool:
        """Whether the names of tables are the same in any case of letters."""
        return True

    def has_rows(self, table: sa.FromClause, *where: Expression) -> bool:
        query = sa.select(sa.text("1")).select_from(table).where(*where).limit(1)
        return self.connection.execute(query).first() is not None

    def count(self, table: sa.FromClause, *where: Expression) -> int:
        query = sa.select(sa.func.count()).select_from(table).where(*where)
        return int(self.connection.execute(query).scalar_one())

    # Reading

    def prepare_to_read(self) -> None:
        """Set the session up, so that values arrive complete and in a known format."""

    def export_snapshot(self) -> str | None:
        """Begin a transaction whose view of the data other connections can take, if they can."""
        return None

    def join_snapshot(self, snapshot: str, name: str, schema: str | None) -> bool:
        """Take that view. False if a table cannot be read in it, as after a TRUNCATE."""
        return False

    def read_verbatim(self, but: Collection[str]) -> None:
        """Have `select` give every other column as text, in the database's own spelling."""
        raise NotImplementedError

    def narrow_charset(self) -> str | None:
        """The connection's character set, if the server silently drops what that cannot hold."""
        return None

    def readable(self, table: Table, column: Column) -> Expression:
        """The expression that selects a column of `table`."""
        return table.c[column.name]

    @contextmanager
    def select(self, statement: Statement) -> Iterator[Result]:
        """Run a query, whose rows are fetched as they are wanted."""
        streaming = statement.execution_options(stream_results=True)
        with closing(self.connection.execute(streaming)) as result:
            names = list(result.keys())
            columns = [Column(name, guess=by_values) for name in names]
            yield Result(columns, fetched(names, result.fetchmany))

    def merged(self, found: Column, known: Column) -> Column:
        """Combine a result's column, `found`, with what the catalogue has for it, `known`."""
        return known if found.guess is not None and not pa.types.is_null(known.type) else found

    def as_wanted(self, column: Column, wanted: pa.DataType) -> Column:
        """`column` in a contract's type, if the database leaves that to the reader."""
        if column.guess is None or pa.types.is_nested(wanted):
            return column
        return replace(column, type=wanted, guess=None)

    def decode(self, sent: pa.Array, dtype: pa.DataType) -> pa.Array:
        """Convert values from `select` to `dtype`, with null for each that is invalid."""
        return decode_values(sent, dtype)

    def legible(self, sent: pa.Array) -> pa.Array:
        """Values from `select`, some of them invalid, in a type in which they can be shown."""
        return sent

    # Comparing

    def ordered(self, value: Expression, column: Column) -> Expression:
        """An expression that sorts as the column's values do in Arrow."""
        return self.exact(value, column) if is_text(column.type) else value

    def exact(self, value: Expression, column: Column) -> Expression:
        """An expression that is equal only for the very same values, whatever the collation."""
        return value

    def equals(self, left: Expression, right: Expression, column: Column) -> Expression:
        """Whether two values are the same once `column` holds them."""
        return self.ordered(left, column) == self.ordered(right, column)

    def differs(self, left: Expression, right: Expression, column: Column) -> Expression:
        """Whether two values are not the very same, either of which may be null."""
        return self.exact(left, column).is_distinct_from(self.exact(right, column))

    def as_timestamps(self, column: Column) -> Column:
        """Treat a cursor column as a timestamp, because its lookback is a duration."""
        if not is_text(column.type):
            return column
        raise ValueError("cursor: the column is text; CAST it to a timestamp in a query")

    def parameter(self, value: pa.Scalar, name: str | None = None) -> sa.BindParameter[Any]:
        """`value`, to be bound with no conversion of SQLAlchemy's."""
        plain = str(value.as_py()) if value.type == pa.uuid() else value.as_py()
        return sa.bindparam(name, plain, sa.types.NullType())

    # Writing

    def begin(self) -> None:
        self.limit_waiting()

    def limit_waiting(self) -> None:
        """Set a timeout on waiting for locks."""

    def lock(self, table: Table, *, shared: bool = False) -> None:
        """Keep other loads out until the transaction ends. Readers and other writers go on.

        Loads that are `shared` do not keep each other out.
        """

    def share(self, table: Table) -> None:
        """Let the other accounts that load tables in its schema use a table that we have made."""

    def usable(self, name: str, schema: str | None) -> bool | None:
        """None if a table of ours is missing; False if this account may not change its rows."""
        if (found := self.describe(name, schema)) is not None and not found.transactional:
            raise OSError(f"{name} cannot roll back; run: ALTER TABLE {name} ENGINE = InnoDB")
        return True if found else None

    def alters_separately(self, table: Table) -> bool:
        """Whether to add columns on another connection, outside the run's transaction."""
        return self.ddl_commits

    def drop_added(self, table: Table, columns: Sequence[Column]) -> None:
        """Drop columns that were added for a load that has failed, where that is safe."""

    def advance_sequences(self, table: Table, names: Sequence[str]) -> Iterator[str]:
        """Advance these columns' sequences past the loaded values. Yields warnings on failure."""
        yield from ()

    def declaration(self, dtype: pa.DataType, key_columns: int = 0) -> str:
        """The SQL type for `dtype`. For a key column, `key_columns` is the width of the key."""
        length = _LONGEST_KEY if key_columns else None
        return _portable(dtype, length).compile(self.connection.dialect)

    def declaration_with_room(self, dtype: pa.DataType) -> str:
        """As `declaration`, for numbers that may have more digits in the next run."""
        return self.declaration(with_room(dtype))

    def create(self, table: Table, key: Sequence[str]) -> None:
        self.run(f"CREATE TABLE {self.definition(table, key)}")

    def definition(self, table: Table, key: Sequence[str]) -> str:
        """The name and columns of `table`, as CREATE TABLE takes them."""
        parts = [
            f"{self.quote(column.name)} {column.declared}{' NOT NULL' * (not column.nullable)}"
            for column in table.columns
        ]
        parts += [f"PRIMARY KEY ({self.listed(key)})"] if key else []
        return f"{self.quote(table.schema, table.name)} ({', '.join(parts)})"

    def add_column(self, table: Table, column: Column) -> None:
        name = self.quote(table.schema, table.name)
        self.run(f"ALTER TABLE {name} ADD {self.quote(column.name)} {column.declared}")

    def create_schema(self, name: str) -> None:
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self.quote(name)}")

    def can_widen(self, old: Column, new: Column) -> bool:
        """Whether `redefine` can make that change, and it keeps every value."""
        return widens(new, old)

    def can_widen_key(self, old: Column, new: Column) -> bool:
        """As `can_widen`, for a column of the key."""
        return self.can_widen(old, new)

    def redefine(self, table: Table, column: Column) -> None:
        """Give a column a wider type, or let it be null. Its values and its default stay."""
        raise NotImplementedError

    def renew(self, old: Table, new: Table, key: Sequence[str]) -> None:
        """Empty a table, and give it other types or another key. Not where `ddl_commits`."""
        raise NotImplementedError

    def swap(self, table: Table, successor: Table) -> None:
        """Where `ddl_commits`: put `successor` in the place of `table`, in one step."""
        raise NotImplementedError

    def create_scratch(self, scratch: Table, like: Table, key: Sequence[str], unique: bool) -> None:
        """Make a temporary table of some of the columns of `like`, with an index on `key`."""
        name, index = self.quote(scratch.name), self.quote(f"{scratch.name}_key")
        self.run(f"CREATE TEMPORARY TABLE {name} AS {self.no_rows(like, scratch.by_name)}")
        self.run(f"CREATE {'UNIQUE' * unique} INDEX {index} ON {name} ({self.listed(key)})")

    def create_piece(self, piece: Table, like: Table | None, names: Sequence[str]) -> None:
        """Make a table with the columns of `piece`, and those of `like` that have `names`."""
        raise NotImplementedError

    def no_rows(self, table: Table, names: Iterable[str]) -> str:
        """A query that selects these columns and no rows."""
        source = self.quote(table.schema, table.name)
        return f"SELECT {self.listed(names)} FROM {source} WHERE 1 = 0"

    def plan_joins(self, table: Table, key: Sequence[str]) -> None:
        """Tune the planner, if possible, so that joining a batch does not scan all of `table`."""

    def refill(self, scratch: Table, rows: pa.Table) -> None:
        """Replace the content of a temporary table with `rows`."""
        self.connection.execute(scratch.sql.delete())
        self.insert(scratch, rows)

    def respell(self, scratch: Table, table: Table, key: Sequence[str]) -> None:
        """Spell the keys in `scratch` as `table` does, where one value has several spellings."""

    def insert_from(self, table: Table, names: Sequence[str], rows: sa.Select[Any]) -> int:
        """Add the result of a query, and count the rows that went in."""
        insert = table.sql.insert().from_select([table.c[name] for name in names], rows)
        return self.connection.execute(insert, execution_options=_COUNTED).rowcount

    def delete_matching(
        self, table: Table, other: Table, key: Sequence[str], *where: Expression
    ) -> int:
        """Delete and count the rows of `table` whose key is in `other`, which is much smaller."""
        matches = sa.exists().where(*same_key(table, other, key))
        return self.connection.execute(table.sql.delete().where(matches, *where)).rowcount

    def holding(self, column: Column, dtype: pa.DataType) -> pa.DataType:
        """The type that values of `dtype` have once they are stored in `column`."""
        if pa.types.is_null(column.type):
            return pa.string() if pa.types.is_nested(dtype) else dtype
        return dtype if column.guess is not None and is_number(dtype) else column.type

    def altered(self, column: Column, values: pa.Array) -> Iterator[pa.Array]:
        """Masks of the values that `column` would silently change, although their type fits."""
        yield from ()

    def screen(
        self, table: Table, names: Sequence[str], key: Sequence[str], *, thorough: bool = True
    ) -> Callable[[pa.Table], None]:
        """A check of rows that are to be added, or merged by `key`, that raises as loading would.

        Only a database that cannot go on after refusing a row needs one. Unless it is
        `thorough`, it makes no query.
        """
        return lambda _: None

    def insert(self, table: Table, rows: pa.Table) -> int:
        """Add rows that have been fitted to `table`, and count those that it did not skip."""
        keys, kept = [table.c[name].key for name in rows.column_names], 0
        size = max(1, _MAX_VALUES // len(keys)) if table.may_skip else _MAX_ROWS
        for start in range(0, rows.num_rows, size):
            part = rows.slice(start, size)
            columns = [self.for_driver(as_array(column)).to_pylist() for column in part.columns]
            records = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
            if table.may_skip:  # For many statements, SQLAlchemy may count the rows that it sent.
                statement = table.sql.insert().values(records)
                kept += self.connection.execute(statement, execution_options=_COUNTED).rowcount
            else:
                self.connection.execute(table.sql.insert(), records)
                kept += part.num_rows
        return kept

    def streaming(
        self, table: Table, names: Sequence[str]
    ) -> AbstractContextManager[Callable[[pa.Table], None]]:
        """Where `read_verbatim` works: insert without waiting. A refusal is raised at the end.

        The connection can do nothing else meanwhile.
        """
        raise NotImplementedError

    def for_driver(self, values: pa.Array) -> pa.Array:
        """`values` in a type whose Python objects the driver takes."""
        return text_of(values) if isinstance(values.type, pa.BaseExtensionType) else values

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Roll back the block's work if it fails."""
        if not self.has_savepoints:
            with self.connection.begin_nested():
                yield
            return
        # SQLAlchemy keeps a savepoint that it has rolled back to, so thousands would pile up.
        self.run("SAVEPOINT etlrelay")
        try:
            yield
        except sa.exc.DBAPIError as error:
            if self.refusal(error) is not None:
                self.run("ROLLBACK TO SAVEPOINT etlrelay")
                self.run("RELEASE SAVEPOINT etlrelay")
            raise
        self.run("RELEASE SAVEPOINT etlrelay")

    def refusal(self, error: sa.exc.DBAPIError) -> str | None:
        """The database's reason, if `error` is the fault of a row."""
        about_a_row = isinstance(error, sa.exc.IntegrityError | sa.exc.DataError)
        return first_line(error) if about_a_row else None

    def check_deferred(self) -> None:
        """Check deferred constraints now, so that they cannot fail the commit."""


def same_key(left: Table, right: Table, key: Sequence[str]) -> list[Expression]:
    """The conditions that join two tables."""
    return [left.c[name] == right.c[name] for name in key]


def fetched(
    names: list[str], fetch: Callable[[int], Sequence[Sequence[Any]]]
) -> Iterator[pa.Table]:
    """A cursor's rows, in batches of a few megabytes however wide they are."""
    size = 16
    while rows := fetch(size):
        table = pa.table(list(map(as_sent, zip(*rows, strict=True))), names=names)
        size = max(1, min(size * 8, _MAX_ROWS, _BATCH_BYTES * len(rows) // (table.nbytes + 1)))
        yield table


def _column(name: str, stored: sa.types.TypeEngine[Any]) -> Column:
    column = Column(name, type(stored).__name__)
    if isinstance(stored, sa.String):
        return replace(column, type=pa.string(), length=stored.length)
    if isinstance(stored, sa.DateTime):
        digits = getattr(stored, "precision", None)
        column = column if digits is None else replace(column, digits=digits)
        return replace(column, type=UTC if stored.timezone else NAIVE)
    kinds = {
        sa.Boolean: pa.bool_(),
        sa.Integer: pa.int64(),
        sa.REAL: pa.float32(),
        sa.Float: pa.float64(),
        sa.Date: pa.date32(),
        sa.Time: pa.time64("us"),
        sa.LargeBinary: pa.binary(),
    }
    for kind, dtype in kinds.items():
        if isinstance(stored, kind):
            return replace(column, type=dtype)
    if isinstance(stored, sa.Numeric) and 0 < (stored.precision or 0) <= WIDEST_PRECISION:
        return replace(column, type=decimal_type(stored.precision or 0, stored.scale or 0))
    return replace(column, guess=by_values)


def _portable(dtype: pa.DataType, length: int | None) -> sa.types.TypeEngine[Any]:
    if pa.types.is_decimal(dtype):
        return sa.Numeric(dtype.precision, dtype.scale)
    if pa.types.is_timestamp(dtype):
        return sa.DateTime(timezone=bool(dtype.tz))
    kinds: list[tuple[Callable[[pa.DataType], bool], sa.types.TypeEngine[Any]]] = [
        (pa.types.is_boolean, sa.Boolean()),
        (pa.types.is_uint64, sa.Numeric(20, 0)),
        (pa.types.is_integer, sa.BigInteger()),
        (pa.types.is_floating, sa.Double()),
        (pa.types.is_date, sa.Date()),
        (pa.types.is_time, sa.Time()),
        (is_binary, sa.LargeBinary(length)),
    ]
    text = sa.String(length) if length else sa.Text()
    return next((kind for applies, kind in kinds if applies(dtype)), text)
