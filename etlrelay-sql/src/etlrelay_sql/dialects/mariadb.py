"""MariaDB and MySQL."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from etlrelay.types import is_binary, is_text
from etlrelay_arrow.contracts import convert
from etlrelay_arrow.values import NAIVE, PLAIN, UTC, lost, without_zone
from etlrelay_sql.dialects import mariadb_catalog as catalog
from etlrelay_sql.dialects import pymysql_bulk
from etlrelay_sql.dialects.generic import Dialect, Expression, Statement, same_key
from etlrelay_sql.dialects.mariadb_types import IN_UTC, column_of, declaration
from etlrelay_sql.retries import LOCK_SECONDS
from etlrelay_sql.tables import Column, Referrer, Result, Table, decimal_type, split_declaration

logger = logging.getLogger("etlrelay.sinks.sql")

_TABLE_OPTIONS = "ENGINE = InnoDB DEFAULT CHARSET = utf8mb4"
_INDEX_PREFIX = 100
_MAX_BYTES = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1}
_ROW_ERRORS = {
    *(1048, 1263, 1364),  # Null.
    *(1062, 1169, 1586),  # Duplicates.
    *(1216, 1217, 1451, 1452),  # Foreign keys.
    *(1369, 1644, 3819, 4025),  # Checks, and a trigger's SIGNAL.
    *(1264, 1265, 1292, 1365, 1366, 1367, 1406, 1416, 1690, 3140),  # Values.
    *(1118, pymysql_bulk.TOO_LARGE),
}
_ROW_TOO_LARGE, _NO_SUCH_TABLE = 1118, 1146
_LONGEST_IDLE = 86_400


class MariaDb(Dialect):
    """Sessions run in UTC and in strict mode, whatever the server's own settings."""

    has_savepoints = True
    shortens_floats = True
    stages_pieces = True

    @property
    def _is_mariadb(self) -> bool:
        return bool(getattr(self.connection.dialect, "is_mariadb", False))

    def describe(self, name: str, schema: str | None) -> Table | None:
        """From the catalogue, which unlike DESCRIBE takes no lock that would outlast it."""
        return catalog.describe(self.connection, name, schema)

    def base_tables(self, schema: str | None) -> list[str]:
        return catalog.base_tables(self.connection, schema)

    def primary_key(self, table: Table) -> list[str]:
        return catalog.primary_key(self.connection, table)

    def column(self, name: str, declared: str) -> Column:
        column = column_of(name, _bare("tinyint(1)" if declared == "boolean" else declared))
        in_utc = declared.endswith(f"COMMENT '{IN_UTC}'")
        return replace(column, declared=declared, type=UTC if in_utc else column.type)

    def folds_names(self) -> bool:
        return bool(self.run("SELECT @@lower_case_table_names").scalar_one())

    def referrers(self, table: Table) -> Sequence[Referrer]:
        return list(catalog.referrers(self.connection, table))

    def foreign_keys(self, table: Table, to: Table) -> list[list[tuple[str, str]]]:
        return catalog.foreign_keys(self.connection, table, to)

    def hides_referrers(self, table: Table) -> bool:
        """Only an account with rights on the whole database gets the error `no such table`."""
        try:
            self.run(f"DELETE FROM {self.quote(table.schema, '_etlrelay_no_such_table')} WHERE 0")
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            return _number(error) != _NO_SUCH_TABLE or bool(table.doubts)
        return False

    def prepare_to_read(self) -> None:
        """Raise idle timeouts, or the server would drop a connection that waits for the sink."""
        idle = ["net_write_timeout", "wait_timeout"]
        if self._is_mariadb:
            idle += [f"idle_{kind}transaction_timeout" for kind in ("", "readonly_", "write_")]
        self.run("SET time_zone = '+00:00'" + "".join(f", {var} = {_LONGEST_IDLE}" for var in idle))
        self.limit_waiting()
        if self._charset in ("utf8", "utf8mb3"):  # It would send 😀 as ?.
            self.run("SET character_set_results = utf8mb4")

    def narrow_charset(self) -> str | None:
        return None if self._charset.startswith(("utf8", "binary")) else self._charset

    @property
    def _charset(self) -> str:
        return str(getattr(self.connection.connection.driver_connection, "charset", "utf8mb4"))

    def readable(self, table: Table, column: Column) -> Expression:
        """The server sends only six digits of a FLOAT, and a view's BIT in varying forms."""
        stored = table.c[column.name]
        if column.declared.startswith("bit"):
            return sa.cast(stored, mysql.BIGINT(unsigned=True)).label(column.name)
        single = column.type == pa.float32()
        return (stored + sa.literal_column("0e0")).label(column.name) if single else stored

    @contextmanager
    def select(self, statement: Statement) -> Iterator[Result]:
        """Only PyMySQL reports a result's types in enough detail."""
        if self.connection.dialect.driver == "pymysql":
            run = pymysql_bulk.select(self.connection, statement, by_row=self.reads_plainly)
        else:
            run = super().select(statement)
        with run as result:
            yield result

    def merged(self, found: Column, known: Column) -> Column:
        """A result does not tell JSON, UUID, FLOAT, BIT or UTC times from their plainer types."""
        finer = known.type in (UTC, pa.json_(), pa.uuid(), pa.float32())
        is_bit = known.declared.startswith("bit")
        return known if finer or is_bit else super().merged(found, known)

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

    def equals(self, left: Expression, right: Expression, column: Column) -> Expression:
        """The server normalises an IP address, so those are compared by value."""
        respelt = column.declared.startswith("inet")
        return left == right if respelt else super().equals(left, right, column)

    def begin(self) -> None:
        """Outside strict mode values are cut to fit, and by default an id of 0 is replaced."""
        self.connection.execution_options(isolation_level="READ COMMITTED")
        self.prepare_to_read()
        self.run("""
            SET sql_mode = CONCAT(REPLACE(@@sql_mode, 'EMPTY_STRING_IS_NULL', 'STRICT_ALL_TABLES'),
                                  ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')
        """)

    def limit_waiting(self) -> None:
        """Limit the wait for table locks. Row locks have a timeout already."""
        seconds = f"LEAST(@@lock_wait_timeout, {LOCK_SECONDS})"
        self.run(f"SET lock_wait_timeout = CAST({seconds} AS UNSIGNED)")

    def lock(self, table: Table, *, shared: bool = False) -> None:
        """Take a named lock, as LOCK TABLES would commit. It ends with the connection."""
        if shared:  # A named lock cannot be shared.
            return
        schema = table.schema or self.connection.dialect.default_schema_name
        digest = hashlib.sha256(self.quote(schema, table.name).encode()).hexdigest()
        name = f"etlrelay:{digest[:48]}"
        if not self.connection.scalar(sa.select(sa.func.get_lock(name, LOCK_SECONDS))):
            raise TimeoutError("another run is loading this table; wait for it")

    def declaration(self, dtype: pa.DataType, key_columns: int = 0) -> str:
        """Text compares byte for byte, as in the other databases."""
        return declaration(dtype, key_columns, is_mariadb=self._is_mariadb)

    def create(self, table: Table, key: Sequence[str]) -> None:
        """Create the table with transactions and full Unicode, whatever the server's defaults."""
        table = table if key else self._with_row_id(table)
        self._run_wide(f"CREATE TABLE {self.definition(table, key)} {_TABLE_OPTIONS}")

    def add_column(self, table: Table, column: Column) -> None:
        name = self.quote(table.schema, table.name)
        self._run_wide(f"ALTER TABLE {name} ADD {self.quote(column.name)} {column.declared}")

    def create_schema(self, name: str) -> None:
        self.run(f"CREATE DATABASE IF NOT EXISTS {self.quote(name)} CHARACTER SET utf8mb4")

    def redefine(self, table: Table, column: Column) -> None:
        """MODIFY drops whatever it is not told again, so the server's own definition is edited."""
        whole, old = self.quote(table.schema, table.name), table.by_name[column.name]
        shown = self.run(f"SHOW CREATE TABLE {whole}").scalars(1).one()
        name = re.escape(column.name.replace("`", "``"))
        line = re.search(rf'^  [`"]?{name}[`"]? (.*?),?$', shown, re.MULTILINE)
        assert line is not None
        definition = line[1]
        if column.declared != old.declared:
            definition = _bare(column.declared) + definition.removeprefix(old.declared)
        if column.nullable:
            definition = definition.replace(" NOT NULL", " NULL", not old.nullable)
        self._run_wide(f"ALTER TABLE {whole} MODIFY {self.quote(column.name)} {definition}")

    def swap(self, table: Table, successor: Table) -> None:
        """Views and grants go by name, and so stay."""
        lost = catalog.attachments(self.connection, table)
        names = (table.name, successor.name, f"{successor.name}_old")
        own, new, old = (self.quote(table.schema, name) for name in names)
        self.run(f"DROP TABLE IF EXISTS {old}")
        self.run(f"RENAME TABLE {own} TO {old}, {new} TO {own}")
        self.run(f"DROP TABLE {old}")
        if lost:
            message = "table %s was made anew; create its indexes and triggers again: %s"
            logger.warning(message, table.name, ", ".join(lost))

    def create_scratch(self, scratch: Table, like: Table, key: Sequence[str], unique: bool) -> None:
        """In one statement, since CREATE INDEX would commit."""
        long = [name for name in key if re.search("text|blob", like.by_name[name].declared)]
        parts = (self.quote(name) + f"({_INDEX_PREFIX})" * (name in long) for name in key)
        own = [f"{column.name} {column.declared}" for column in self._row_id()]
        own.append(f"{'UNIQUE' * (unique and not long)} INDEX ({', '.join(parts)})")
        self._run_wide(
            f"CREATE TEMPORARY TABLE {self.quote(scratch.name)} ({', '.join(own)}) "
            f"ENGINE = InnoDB {self.no_rows(like, scratch.by_name)}"
        )

    def create_piece(self, piece: Table, like: Table | None, names: Sequence[str]) -> None:
        """The columns of `like` keep their character sets."""
        piece = self._with_row_id(piece)
        own = self.definition(piece, ()) if piece.columns else self.quote(piece.schema, piece.name)
        query = self.no_rows(like, names) if like and names else ""
        self._run_wide(f"CREATE TABLE {own} {_TABLE_OPTIONS} {query}")

    def _with_row_id(self, table: Table) -> Table:
        return replace(table, columns=[*table.columns, *self._row_id()])

    def _row_id(self) -> list[Column]:
        """The column to add to a table that has no key, if the server requires one."""
        setting = "innodb_force_primary_key" if self._is_mariadb else "sql_require_primary_key"
        declared = "bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"
        return [Column(catalog.ROW_ID, declared)] * self.run(f"SELECT @@{setting}").scalar_one()

    def _run_wide(self, statement: str) -> None:
        """Run DDL. Strict InnoDB refuses some 200 text columns, even for rows that would fit."""
        try:
            self.run(statement)
            return
        except sa.exc.DBAPIError as error:
            if _number(error) != _ROW_TOO_LARGE:
                raise
        try:
            self.run("SET innodb_strict_mode = OFF")
        except sa.exc.DBAPIError:
            raise ValueError(
                "the table has more text columns than strict InnoDB allows; grant the account "
                "SESSION_VARIABLES_ADMIN, or turn innodb_strict_mode off on the server"
            ) from None
        self.run(statement)
        self.run("SET innodb_strict_mode = DEFAULT")

    def plan_joins(self, table: Table, key: Sequence[str]) -> None:
        """Where there is no index, hash rather than compare every pair of rows."""
        if self._is_mariadb:
            self.run("SET join_cache_level = 4")

    def delete_matching(
        self, table: Table, other: Table, key: Sequence[str], *where: Expression
    ) -> int:
        """Delete with a join, since a subquery would scan the whole table."""
        matching = table.sql.delete().where(*same_key(table, other, key), *where)
        return self.connection.execute(matching).rowcount

    def holding(self, column: Column, dtype: pa.DataType) -> pa.DataType:
        """A DATETIME stores a zoned timestamp as UTC, since there is no better type for one."""
        zoned = pa.types.is_timestamp(dtype) and dtype.tz
        return UTC if zoned and column.type == NAIVE else super().holding(column, dtype)

    def altered(self, column: Column, values: pa.Array) -> Iterator[pa.Array]:
        """The values that even strict mode silently changes."""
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
            labels = re.findall(r"'((?:[^']|'')*)'", column.declared)
            member = "|".join(re.escape(label.replace("''", "'")) for label in labels)
            allowed = f"^({member})$" if kind == "enum" else f"^(({member})(,({member}))*)?$"
            yield pc.invert(pc.match_substring_regex(values, allowed))
        elif kind in _MAX_BYTES:  # Spaces past the end are dropped without an error.
            too_long = pc.greater(pc.binary_length(values), _MAX_BYTES[kind])
            yield pc.and_(too_long, pc.ends_with(values, " "))
        elif kind == "binary" and is_binary(values.type):  # It would be padded.
            yield pc.not_equal(pc.binary_length(values), column.length)

    def insert(self, table: Table, rows: pa.Table) -> int:
        """With PyMySQL, send multi-row statements that Arrow builds."""
        # Only in UTF-8 is it certain that no byte of another character looks like a quote.
        if self.connection.dialect.driver == "pymysql" and self._charset == "utf8mb4":
            target = f"{self.quote(table.schema, table.name)} ({self.listed(rows.column_names)})"
            start = f"INSERT INTO {target} VALUES "
            for values in pymysql_bulk.values_clauses(self.connection, rows):
                self.run(start + values)
            return int(rows.num_rows)
        return super().insert(table, rows)

    def for_driver(self, values: pa.Array) -> pa.Array:
        """Drivers ignore a zone."""
        return super().for_driver(without_zone(values))

    def refusal(self, error: sa.exc.DBAPIError) -> str | None:
        """Decide by error number, and strip the quoted value and row number from the message."""
        if _number(error) not in _ROW_ERRORS:
            return None
        message = " ".join(str(getattr(error.orig, "args", [])[-1]).split())
        return re.sub(r"(?<=entry) '.*'(?= for key)|: '.*'| at row \d+$", "", message)


def _bare(declared: str) -> str:
    """A type from `declaration`, without its clauses."""
    return re.sub(r" (COLLATE \w+|COMMENT '\w+')$", "", declared)


def _number(error: sa.exc.DBAPIError) -> object:
    return next(iter(getattr(error.orig, "args", ())), None)
