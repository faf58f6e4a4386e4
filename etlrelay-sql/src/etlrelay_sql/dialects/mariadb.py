"""MariaDB, and what MySQL shares with it."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from etlrelay.contracts import convert
from etlrelay.types import is_binary, is_text
from etlrelay_sql.dialects import pymysql_bulk
from etlrelay_sql.dialects.generic import Dialect, Expression, Statement, same_key
from etlrelay_sql.dialects.mariadb_types import IN_UTC, column_of, declaration
from etlrelay_sql.retries import LOCK_SECONDS
from etlrelay_sql.tables import Column, Result, Table, decimal_type, split_declaration
from etlrelay_sql.values import NAIVE, PLAIN, UTC, lost, without_zone

_TABLE_OPTIONS = "ENGINE = InnoDB DEFAULT CHARSET = utf8mb4"
_INDEX_PREFIX = 100
_MOST_BYTES = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1}
_ROW_ERRORS = {
    *(1048, 1263, 1364),  # Null.
    *(1062, 1169, 1586),  # Duplicates.
    *(1216, 1217, 1451, 1452),  # Foreign keys.
    *(1369, 1644, 3819, 4025),  # Checks, and a trigger's SIGNAL.
    *(1264, 1265, 1292, 1365, 1366, 1367, 1406, 1416, 1690, 3140),  # Values.
    *(1118, pymysql_bulk.TOO_LARGE),
}
_COLUMNS = sa.text("""
    SELECT column_name, column_type, column_comment,
           is_nullable = 'NO' AND column_default IS NULL AND LENGTH(extra) = 0,
           extra LIKE '%VIRTUAL%' OR extra LIKE '%STORED%',
           is_nullable = 'NO' AND data_type = 'timestamp'
    FROM information_schema.columns
    WHERE table_schema = COALESCE(:schema, DATABASE()) AND table_name = :name
    ORDER BY ordinal_position
""")
_TRANSACTIONS = sa.text("""
    SELECT e.transactions FROM information_schema.tables t
    JOIN information_schema.engines e ON e.engine = t.engine
    WHERE t.table_schema = COALESCE(:schema, DATABASE()) AND t.table_name = :name
""")
_CHECKS = sa.text("""
    SELECT check_clause FROM information_schema.check_constraints
    WHERE constraint_schema = COALESCE(:schema, DATABASE()) AND table_name = :name
""")
_REFERRERS = sa.text("""
    SELECT constraint_schema, table_name, delete_rule IN ('CASCADE', 'SET NULL', 'SET DEFAULT')
    FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = COALESCE(:schema, DATABASE()) AND table_name <> :name
      AND referenced_table_name = :name
""")


class MariaDb(Dialect):
    """Sessions run in UTC and in strict mode, whatever the server's own settings."""

    has_savepoints = True
    shortens_floats = True
    stages_pieces = True

    @property
    def _is_mariadb(self) -> bool:
        return bool(getattr(self.connection.dialect, "is_mariadb", False))

    @property
    def _wide(self) -> str:
        """Strict InnoDB refuses hundreds of text columns, even for rows that would fit."""
        return "SET STATEMENT innodb_strict_mode = OFF FOR " * self._is_mariadb

    def describe(self, name: str, schema: str | None) -> Table | None:
        """MariaDB's JSON is text with a check on it."""

        def ask(query: sa.TextClause) -> Any:
            return self.connection.execute(query, {"name": name, "schema": schema})

        checks = set(ask(_CHECKS).scalars()) if self._is_mariadb else set()
        columns = []
        for own, declared, comment, required, generated, stamped in ask(_COLUMNS).all():
            is_json = f"json_valid(`{own.replace('`', '``')}`)" in checks
            column = column_of(own, "json" if is_json else declared)
            in_utc = comment == IN_UTC and column.type == NAIVE
            columns.append(
                replace(
                    column,
                    type=UTC if in_utc else column.type,
                    required=bool(required),
                    generated=bool(generated),
                    replaces_null=bool(stamped),
                )
            )
        transactional = ask(_TRANSACTIONS).scalar() != "NO"
        return Table(name, schema, columns, transactional=transactional) if columns else None

    def referrers(self, table: Table) -> Sequence[Any]:
        """From the catalogue."""
        place = {"name": table.name, "schema": table.schema}
        return self.connection.execute(_REFERRERS, place).all()

    def prepare_to_read(self) -> None:
        """The server would drop a reader that pauses for a minute, as one behind a join may."""
        self.run("SET time_zone = '+00:00', net_write_timeout = 86400")

    def readable(self, table: Table, column: Column) -> Expression:
        """The server sends only six digits of a FLOAT."""
        stored = table.c[column.name]
        single = column.type == pa.float32()
        return (stored + sa.literal_column("0e0")).label(column.name) if single else stored

    @contextmanager
    def select(self, statement: Statement) -> Iterator[Result]:
        """Only PyMySQL says enough of a result's types."""
        bulk = self.connection.dialect.driver == "pymysql"
        with (
            pymysql_bulk.select(self.connection, statement) if bulk else super().select(statement)
        ) as result:
            yield result

    def merged(self, found: Column, known: Column) -> Column:
        """A result does not tell JSON, UUID or times in UTC from their plain kin."""
        finer = known.type in (UTC, pa.json_(), pa.uuid(), pa.float32())
        return known if finer else super().merged(found, known)

    def as_wanted(self, column: Column, wanted: pa.DataType) -> Column:
        """A contract may say that a DATETIME is in UTC, or want a TIMESTAMP without its zone."""
        if pa.types.is_timestamp(column.type) and pa.types.is_timestamp(wanted):
            return replace(column, type=wanted)
        return super().as_wanted(column, wanted)

    def decode(self, sent: pa.Array, dtype: pa.DataType) -> pa.Array:
        """Times come without a zone."""
        if dtype == UTC:
            return super().decode(sent, NAIVE).cast(UTC)
        return super().decode(sent, dtype)

    def exact(self, value: Expression, column: Column) -> Expression:
        """The usual collations ignore case, accents and trailing spaces."""
        if is_text(column.type) or column.type == pa.json_():
            return sa.cast(sa.cast(value, mysql.CHAR(charset="utf8mb4")), sa.BINARY)
        return value

    def begin(self) -> None:
        """Outside strict mode values are cut to fit, and by default an id of 0 is replaced."""
        self.connection.execution_options(isolation_level="READ COMMITTED")
        self.prepare_to_read()
        self.limit_waiting()
        self.run("""
            SET sql_mode = CONCAT(REPLACE(@@sql_mode, 'EMPTY_STRING_IS_NULL', 'STRICT_ALL_TABLES'),
                                  ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')
        """)

    def limit_waiting(self) -> None:
        """That for a row has a limit already."""
        self.run(f"SET lock_wait_timeout = LEAST(@@lock_wait_timeout, {LOCK_SECONDS})")

    def lock(self, table: Table) -> None:
        """LOCK TABLES would commit. This lock goes with the connection."""
        schema = table.schema or self.connection.dialect.default_schema_name
        name = (
            "etlrelay:" + hashlib.sha256(self.quote(schema, table.name).encode()).hexdigest()[:48]
        )
        if not self.connection.scalar(sa.select(sa.func.get_lock(name, LOCK_SECONDS))):
            raise TimeoutError("another run is loading this table; wait for it")

    def declaration(self, dtype: pa.DataType, key_columns: int = 0) -> str:
        """Text compares byte for byte, as in the other databases."""
        return declaration(dtype, key_columns, is_mariadb=self._is_mariadb)

    def create(self, table: Table, key: Sequence[str]) -> None:
        """With transactions and all of Unicode, whatever the server's defaults."""
        self.run(f"{self._wide}CREATE TABLE {self.definition(table, key)} {_TABLE_OPTIONS}")

    def create_scratch(self, scratch: Table, like: Table, key: Sequence[str], unique: bool) -> None:
        """In one statement, since CREATE INDEX would commit."""
        long = [name for name in key if re.search("text|blob", like.by_name[name].declared)]
        parts = (self.quote(name) + f"({_INDEX_PREFIX})" * (name in long) for name in key)
        index = f"{'UNIQUE' * (unique and not long)} INDEX ({', '.join(parts)})"
        self.run(
            f"{self._wide}CREATE TEMPORARY TABLE {self.quote(scratch.name)} ({index}) "
            f"ENGINE = InnoDB {self.no_rows(like, scratch.by_name)}"
        )

    def create_piece(self, piece: Table, like: Table | None, names: Sequence[str]) -> None:
        """The columns of `like` keep their character sets."""
        own = self.definition(piece, ()) if piece.columns else self.quote(piece.schema, piece.name)
        query = self.no_rows(like, names) if like and names else ""
        self.run(f"{self._wide}CREATE TABLE {own} {_TABLE_OPTIONS} {query}")

    def plan_joins(self, table: Table, key: Sequence[str]) -> None:
        """Where there is no index, hash rather than compare every pair of rows."""
        if self._is_mariadb:
            self.run("SET join_cache_level = 4")

    def delete_matching(
        self, table: Table, other: Table, key: Sequence[str], *where: Expression
    ) -> None:
        """With a subquery it would go through the whole table."""
        self.connection.execute(table.sql.delete().where(*same_key(table, other, key), *where))

    def holding(self, column: Column, dtype: pa.DataType) -> pa.DataType:
        """A DATETIME takes a moment as UTC, there being no better type for one."""
        zoned = pa.types.is_timestamp(dtype) and dtype.tz
        return UTC if zoned and column.type == NAIVE else super().holding(column, dtype)

    def spoilt(self, column: Column, values: pa.Array) -> Iterator[pa.Array]:
        """What even strict mode lets through."""
        kind, numbers = split_declaration(column.declared)
        if pa.types.is_floating(values.type):
            yield pc.invert(pc.is_finite(values))
            if len(numbers) == 2:  # DOUBLE(6,2) rounds.
                yield lost(values, convert(values, decimal_type(65, numbers[1]), PLAIN))
        elif kind == "year":  # 24 would become 2024.
            yield pc.less(values, 1901)
        elif kind == "char" and is_text(values.type):
            yield pc.ends_with(values, " ")
        elif kind in ("enum", "set"):  # Digits would be taken for a place in the list.
            member = "|".join(
                re.escape(one.replace("''", "'"))
                for one in re.findall(r"'((?:[^']|'')*)'", column.declared)
            )
            allowed = f"^({member})$" if kind == "enum" else f"^(({member})(,({member}))*)?$"
            yield pc.invert(pc.match_substring_regex(values, allowed))
        elif kind in _MOST_BYTES:  # Spaces past the end are dropped without an error.
            yield pc.and_(
                pc.greater(pc.binary_length(values), _MOST_BYTES[kind]), pc.ends_with(values, " ")
            )
        elif kind == "binary" and is_binary(values.type):  # It would be padded.
            yield pc.not_equal(pc.binary_length(values), column.length)

    def insert(self, table: Table, rows: pa.Table) -> None:
        """Statements of many rows, written by Arrow."""
        if pymysql_bulk.can_insert(self.connection):
            target = f"{self.quote(table.schema, table.name)} ({self.listed(rows.column_names)})"
            start = f"INSERT INTO {target} VALUES "
            for values in pymysql_bulk.values_clauses(self.connection, rows):
                self.run(start + values)
        else:
            super().insert(table, rows)

    def for_driver(self, values: pa.Array) -> pa.Array:
        """Drivers ignore a zone."""
        return super().for_driver(without_zone(values))

    def refusal(self, error: sa.exc.DBAPIError) -> str | None:
        """By its number. The value that it quotes, and its place in the statement, go."""
        details = getattr(error.orig, "args", ())
        if not details or details[0] not in _ROW_ERRORS:
            return None
        message = " ".join(str(details[-1]).split())
        return re.sub(r"(?<=entry) '.*'(?= for key)|: '.*'| at row \d+$", "", message)
