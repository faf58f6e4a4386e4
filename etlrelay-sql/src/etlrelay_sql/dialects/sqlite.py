"""SQLite, where any column may hold anything and a declared type is only a hint."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC as UTC_ZONE
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import as_array
from etlrelay.types import is_binary, is_number, is_text
from etlrelay_arrow.contracts import convert
from etlrelay_arrow.values import NAIVE, PLAIN, UTC, WIDEST_PRECISION, lost, text_of
from etlrelay_sql.decoding import by_values, decode_values
from etlrelay_sql.dialects import sqlite_altering
from etlrelay_sql.dialects.generic import Dialect, Expression, Statement, fetched
from etlrelay_sql.errors import driver_errors
from etlrelay_sql.tables import Column, Result, Table, decimal_type, split_declaration

_FLOAT_DIGITS, _INTEGER_DIGITS = 15, 18
_MAX_VARIABLES = 999
_ROWS_AT_A_TIME = 10_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC_ZONE)
_NATIVE = (pa.int64(), pa.float64(), pa.string(), pa.binary())
_DAY, _CLOCK = "????-??-??", "??:??:??.??????"
_OUR_SPELLING = {
    pa.date32(): _DAY,
    pa.time64("us"): _CLOCK,
    NAIVE: f"{_DAY} {_CLOCK}",
    UTC: f"{_DAY} {_CLOCK}Z",
}

# A name with TEXT in it keeps SQLite from making a number of whatever looks like one.
_NAMED = {
    "BOOLEAN": pa.bool_(),
    "BOOL": pa.bool_(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "TIMESTAMPTZ": UTC,
    "TIMESTAMP WITH TIME ZONE": UTC,
    "JSON_TEXT": pa.json_(),
    "JSON": pa.json_(),
}


class Sqlite(Dialect):
    """Dates and times are ISO 8601 text, and so are decimals that a float would round."""

    has_savepoints = True
    ddl_commits = False

    def describe(self, name: str, schema: str | None) -> Table | None:
        """Read the table's own declaration, since SQLAlchemy drops type names it does not know."""
        if schema is not None and schema.lower() not in map(str.lower, self.schemas()):
            return None
        query = sa.text("""
            SELECT name, type, "notnull" AND dflt_value IS NULL AND NOT pk AND NOT hidden, hidden,
                   "notnull", dflt_value IS NOT NULL
            FROM pragma_table_xinfo(:name, :schema) WHERE hidden <> 1
        """)
        rows = self.connection.execute(query, {"name": name, "schema": schema or "main"})
        columns = [
            replace(
                _column(row[0], row[1]),
                required=bool(row[2]),
                generated=bool(row[3]),
                nullable=not row[4],
                has_default=bool(row[5]),
            )
            for row in rows
        ]
        if not columns:
            return None
        # SQLite does not count the rows written to a view, so skipped rows cannot be detected.
        kinds = self.connection.exec_driver_sql(
            f"SELECT type, sql LIKE '%IGNORE%' FROM {self.quote(schema or 'main')}.sqlite_master "
            "WHERE tbl_name = ? COLLATE NOCASE AND type <> 'index'",
            (name,),
        ).all()
        is_view = any(kind == "view" for kind, _ in kinds)
        may_skip = not is_view and any(ignores or kind == "trigger" for kind, ignores in kinds)
        return Table(name, schema, columns, plain=not is_view, may_skip=may_skip)

    def base_tables(self, schema: str | None) -> list[str]:
        """Without those in which a virtual table keeps its index, where SQLite can tell them."""
        names = super().base_tables(schema)
        if sqlite3.sqlite_version_info < (3, 37):
            return names
        shadows = self.run("SELECT name FROM pragma_table_list WHERE type = 'shadow'").scalars()
        return sorted(set(names) - set(shadows))

    def primary_key(self, table: Table) -> list[str]:
        query = sa.text("SELECT name FROM pragma_table_info(:name, :schema) WHERE pk ORDER BY pk")
        place = {"name": table.name, "schema": table.schema or "main"}
        return list(self.connection.scalars(query, place))

    def unique_key(self, table: Table) -> list[str]:
        """SQLite lets most primary keys hold nulls, any number of them."""
        key = self.primary_key(table)
        nulls = sa.or_(sa.false(), *(table.c[name].is_(None) for name in key))
        return [] if self.has_rows(table.sql, nulls) else key

    def column(self, name: str, declared: str) -> Column:
        return _column(name, declared)

    def create_schema(self, name: str) -> None:
        raise ValueError("SQLite has no schemas; leave schema out")

    def can_widen(self, old: Column, new: Column) -> bool:
        """Not if the values would have to be stored in another form."""
        return super().can_widen(old, new) and _affinity(old.declared) == _affinity(new.declared)

    def can_widen_key(self, old: Column, new: Column) -> bool:
        """A decimal that is kept as text would no longer match itself, with more zeros."""
        respelt = getattr(old.type, "scale", 0) != getattr(new.type, "scale", 0)
        return self.can_widen(old, new) and not (respelt and _affinity(old.declared) == "TEXT")

    def redefine(self, table: Table, column: Column) -> None:
        sqlite_altering.redefine(self, table, column)

    def renew(self, old: Table, new: Table, key: Sequence[str]) -> None:
        sqlite_altering.renew(self, old, new, key)

    def prepare_to_read(self) -> None:
        """Register the SQL function that `ordered` calls."""
        driver = self.connection.connection.driver_connection
        assert driver is not None
        driver.create_function("etlrelay_moment", 1, _microseconds, deterministic=True)

    @contextmanager
    def select(self, statement: Statement) -> Iterator[Result]:
        """Columns that come straight from a table have its types."""
        declared = self._declared_types(statement)
        with closing(self.connection.execute(statement)) as result:
            names = list(result.keys())
            columns = list(map(_column, names, declared or [""] * len(names)))

            def tables() -> Iterator[pa.Table]:
                with driver_errors(self.connection):
                    yield from fetched(names, result.cursor.fetchmany)

            yield Result(columns, tables())

    def _declared_types(self, statement: Statement) -> list[str]:
        """The driver hides a result's declared types, but a view shows them without running it."""
        compiled = statement.compile(dialect=self.connection.dialect)
        nulls = statement.params(dict.fromkeys(compiled.binds))
        with suppress(sa.exc.SQLAlchemyError):
            options = {"literal_binds": True}
            query = nulls.compile(dialect=self.connection.dialect, compile_kwargs=options)
            self.run("PRAGMA query_only = 0")
            try:
                self.run(f"CREATE TEMPORARY VIEW _etlrelay_query AS {query}")
                return [row.type for row in self.run("PRAGMA temp.table_info(_etlrelay_query)")]
            finally:
                self.run("DROP VIEW IF EXISTS temp._etlrelay_query")
                self.run("PRAGMA query_only = 1")
        return []

    def merged(self, found: Column, known: Column) -> Column:
        return known

    def as_wanted(self, column: Column, wanted: pa.DataType) -> Column:
        """A contract also overrules a type that is only inferred from the declared type's name."""
        if column.guess is None and column.type in _NATIVE:
            return column
        dtype = pa.string() if pa.types.is_nested(wanted) else wanted
        return replace(column, type=dtype, guess=None)

    def ordered(self, value: Expression, column: Column) -> Expression:
        """Programs write one timestamp in many formats, which do not sort alike as text."""
        if pa.types.is_temporal(column.type):
            return sa.func.etlrelay_moment(value)
        if pa.types.is_decimal(column.type) and _affinity(column.declared) == "TEXT":
            return sa.cast(value, sa.Numeric(asdecimal=False))
        return super().ordered(value, column)

    def exact(self, value: Expression, column: Column) -> Expression:
        """Override NOCASE and RTRIM, and ignore the format in which a timestamp is written."""
        if pa.types.is_temporal(column.type):
            return sa.func.coalesce(self.ordered(value, column), value)
        return sa.collate(value, "BINARY")

    def as_timestamps(self, column: Column) -> Column:
        """Text is allowed, since SQLite usually keeps timestamps as text."""
        return column if is_number(column.type) else replace(column, type=UTC)

    def parameter(self, value: pa.Scalar, name: str | None = None) -> sa.BindParameter[Any]:
        """Bind the value in the form in which it would be stored."""
        values = pa.repeat(value, 1)
        if pa.types.is_decimal(value.type) and not (number := _as_number(values)).null_count:
            values = number
        return super().parameter(self.for_driver(values)[0], name)

    def begin(self) -> None:
        """Begin explicitly, or the driver would leave CREATE TABLE outside the transaction."""
        self.prepare_to_read()
        self.run("BEGIN IMMEDIATE")

    def declaration(self, dtype: pa.DataType, key_columns: int = 0) -> str:
        """A type name from which `describe` gets `dtype` back."""
        if dtype == pa.uint64():
            dtype = pa.decimal128(20, 0)
        if pa.types.is_decimal(dtype):
            exact = dtype.precision <= (_FLOAT_DIGITS if dtype.scale else _INTEGER_DIGITS)
            return f"{'DECIMAL' if exact else 'DECIMAL_TEXT'}({dtype.precision},{dtype.scale})"
        if pa.types.is_timestamp(dtype):
            return "TIMESTAMPTZ" if dtype.tz else "TIMESTAMP"
        if pa.types.is_nested(dtype) or dtype == pa.json_():
            return "JSON_TEXT"
        if pa.types.is_integer(dtype):
            return "INTEGER"
        return "UUID_TEXT" if dtype == pa.uuid() else super().declaration(dtype)

    def declaration_with_room(self, dtype: pa.DataType) -> str:
        """Whole numbers that came from a NUMERIC go back into one."""
        return "NUMERIC" if pa.types.is_integer(dtype) else super().declaration_with_room(dtype)

    def respell(self, scratch: Table, table: Table, key: Sequence[str]) -> None:
        """List the keys in other programs' time formats once, so that joins can use an index."""
        times = [name for name in key if table.by_name[name].type in _OUR_SPELLING]
        if not times:
            return

        def same(name: str, of: str) -> str:
            value = f"{of}.{self.quote(name)}"
            return f"etlrelay_moment({value})" if name in times else value

        odd, own = self.quote(f"{scratch.name}_odd"), self.quote(scratch.name)
        values = ", ".join(
            f"{same(name, 't')} AS k{n}, t.{self.quote(name)} AS s{n}" for n, name in enumerate(key)
        )
        ours = (f"{self.quote(n)} GLOB '{_OUR_SPELLING[table.by_name[n].type]}'" for n in times)
        self.run(f"""
            CREATE TEMPORARY TABLE IF NOT EXISTS {odd} AS SELECT {values}
            FROM {self.quote(table.schema, table.name)} AS t WHERE NOT ({" AND ".join(ours)})
        """)
        if self.run(f"SELECT 1 FROM {odd} LIMIT 1").first():
            index, places = self.quote(f"{scratch.name}_odd_key"), range(len(key))
            keys, spelt = (", ".join(f"{letter}{n}" for n in places) for letter in "ks")
            match = " AND ".join(f"o.k{n} = {same(key[n], own)}" for n in places)
            self.run(f"CREATE INDEX IF NOT EXISTS {index} ON {odd} ({keys})")
            found = f"SELECT {spelt} FROM {odd} AS o WHERE {match}"
            self.run(f"UPDATE {own} SET ({self.listed(key)}) = ({found}) WHERE EXISTS ({found})")

    def delete_matching(
        self, table: Table, other: Table, key: Sequence[str], *where: Expression
    ) -> int:
        """Delete with IN, since EXISTS would scan the whole table."""
        keys = sa.select(*(other.c[name] for name in key))
        matches = sa.tuple_(*(table.c[name] for name in key)).in_(keys)
        return self.connection.execute(table.sql.delete().where(matches, *where)).rowcount

    def holding(self, column: Column, dtype: pa.DataType) -> pa.DataType:
        """A column with no firm type stores each value in the nearest type that SQLite has."""
        if column.guess is None:
            return column.type
        if pa.types.is_timestamp(column.type) and not is_text(dtype):
            return UTC if getattr(dtype, "tz", None) else NAIVE
        if pa.types.is_integer(dtype) or pa.types.is_boolean(dtype):
            return pa.int64()
        if is_number(dtype):
            return pa.int64() if getattr(dtype, "scale", None) == 0 else pa.float64()
        return pa.binary() if is_binary(dtype) else pa.string()

    def altered(self, column: Column, values: pa.Array) -> Iterator[pa.Array]:
        """NaN becomes NULL; and unless a column is for text, 007 becomes 7 and digits are lost."""
        if pa.types.is_floating(values.type):
            yield pc.is_nan(values)
        if _affinity(column.declared) not in ("TEXT", "BLOB"):
            if pa.types.is_decimal(values.type):
                yield lost(values, _as_number(values))
            elif is_text(values.type) or values.type == pa.json_():
                yield convert(text_of(values), pa.float64(), PLAIN).is_valid()

    def insert(self, table: Table, rows: pa.Table) -> int:
        """Insert many rows per statement, which halves the driver's work."""
        stored = [table.by_name[name] for name in rows.column_names]
        target = f"{self.quote(table.schema, table.name)} ({self.listed(rows.column_names)})"
        row = f"({','.join('?' * len(stored))})"
        together, kept = max(1, _MAX_VARIABLES // len(stored)), 0
        for start in range(0, rows.num_rows, _ROWS_AT_A_TIME):
            part = rows.slice(start, _ROWS_AT_A_TIME)
            columns = map(self._for_column, map(as_array, part.columns), stored)
            lists = (column.to_pylist() for column in columns)
            cells = chain.from_iterable(zip(*lists, strict=True))
            whole, rest = divmod(part.num_rows, together)
            for statements, size in ((whole, together), (rest, 1)):
                if values := [tuple(islice(cells, size * len(stored))) for _ in range(statements)]:
                    sql = f"INSERT INTO {target} VALUES {','.join([row] * size)}"
                    kept += self.connection.exec_driver_sql(sql, values).rowcount
        return kept if table.may_skip else rows.num_rows

    def _for_column(self, values: pa.Array, column: Column) -> pa.Array:
        if pa.types.is_decimal(values.type) and _affinity(column.declared) != "TEXT":
            return _as_number(values)  # SQLite's own parser may be off in the last bit.
        return self.for_driver(values)

    def for_driver(self, values: pa.Array) -> pa.Array:
        """The driver takes only SQLite's storage types, so decimals and times become text."""
        spelt = pa.types.is_decimal(values.type) or pa.types.is_temporal(values.type)
        return text_of(values) if spelt else super().for_driver(values)

    def refusal(self, error: sa.exc.DBAPIError) -> str | None:
        """None if the error has ended the transaction, as ON CONFLICT ROLLBACK does."""
        driver = None if self.connection.invalidated else self.connection.connection
        going_on = isinstance(error.orig, sqlite3.Error) and getattr(driver, "in_transaction", True)
        return super().refusal(error) if going_on else None


def _as_number(decimals: pa.Array) -> pa.Array:
    return convert(decimals, pa.float64() if decimals.type.scale else pa.int64(), PLAIN)


def _affinity(declared: str) -> str:
    """The type affinity, by the rules of https://sqlite.org/datatype3.html."""
    signs = {
        "INTEGER": "INT",
        "TEXT": "CHAR|CLOB|TEXT",
        "BLOB": "BLOB|^$",
        "REAL": "REAL|FLOA|DOUB",
    }
    found = (name for name, sign in signs.items() if re.search(sign, declared.upper()))
    return next(found, "NUMERIC")


def _column(name: str, declared: str) -> Column:
    kind, numbers = split_declaration(declared)
    kind, column = kind.upper(), Column(name, declared)
    if kind in _NAMED or kind == "UUID_TEXT":
        return replace(column, type=_NAMED.get(kind, pa.uuid()))
    if kind in ("DATETIME", "TIMESTAMP"):
        return replace(column, type=NAIVE, guess=_moments)
    if kind in ("DECIMAL", "NUMERIC", "DECIMAL_TEXT") and numbers:
        precision, scale = [*numbers, 0][:2]
        if 0 <= scale <= precision <= WIDEST_PRECISION and precision:
            return replace(column, type=decimal_type(precision, scale))
    firm = {"INTEGER": pa.int64(), "REAL": pa.float64(), "TEXT": pa.string()}
    if (affinity := _affinity(declared)) in firm:
        return replace(column, type=firm[affinity])
    return replace(column, type=pa.binary() if kind == "BLOB" else pa.null(), guess=by_values)


def _moments(so_far: pa.DataType, values: pa.Array) -> pa.DataType:
    """The `Guess` for a timestamp: zoned, naive or a number, as its first valid value is."""
    if not pa.types.is_null(so_far) or values.null_count == len(values):
        return by_values(so_far, values) if is_number(so_far) and is_number(values.type) else so_far
    if is_number(values.type):
        return values.type
    for index in range(len(values)):
        for dtype in (NAIVE, UTC):
            if not decode_values(values[index : index + 1], dtype).null_count:
                return dtype
    return so_far


def _microseconds(value: object) -> object:
    """A timestamp in text as microseconds, or None if it is invalid. Other values pass through."""
    if not isinstance(value, str):
        return value
    try:
        day = "1970-01-01 " if value[2:3] == ":" else ""
        moment = datetime.fromisoformat(day + value.strip())
    except ValueError:
        return None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC_ZONE)
    return (moment - _EPOCH) // timedelta(microseconds=1)
