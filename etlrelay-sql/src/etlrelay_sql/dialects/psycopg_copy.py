"""PostgreSQL through psycopg, which can COPY."""

import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, cast

import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.types import is_binary, is_list
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.contracts import each_distinct
from etlrelay_arrow.hexadecimal import from_hex
from etlrelay_arrow.values import NAIVE, UTC, with_items
from etlrelay_sql.dialects import copy_formats
from etlrelay_sql.dialects.generic import Statement
from etlrelay_sql.dialects.postgres import Postgres, column_of
from etlrelay_sql.errors import driver_errors
from etlrelay_sql.tables import Column, Result, Table, as_text

_BLOCK_BYTES = 2 * 1024 * 1024
_SLICE_BYTES = 1024 * 1024
_TYPE_NAMES = """
    SELECT format_type(oid, modifier)
    FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY AS found (oid, modifier, place) ORDER BY place
"""


class PostgresWithCopy(Postgres):
    """Rows move in bulk, on the connection that holds the transaction."""

    _typed: Collection[str] | None = None
    """When reading verbatim, the columns that keep their types."""

    @property
    def driver(self) -> psycopg.Connection[Any]:
        return cast(psycopg.Connection[Any], self.connection.connection.driver_connection)

    def prepare_to_read(self) -> None:
        """Fix the output formats for this transaction. Keep the time zone, which queries use."""
        super().prepare_to_read()
        self.run("""
            SELECT set_config('DateStyle', 'ISO', true), set_config('bytea_output', 'hex', true),
                   set_config('IntervalStyle', 'iso_8601', true),
                   set_config('extra_float_digits', '3', true)
        """)

    def read_verbatim(self, but: Collection[str]) -> None:
        """With the settings that decide how times and money are spelt."""
        self._typed = but
        self.run("SELECT set_config('TimeZone', 'UTC', true), set_config('lc_monetary', 'C', true)")

    @contextmanager
    def select(self, statement: Statement) -> Iterator[Result]:
        """The query starts only once its first rows are wanted."""
        with driver_errors(self.connection), psycopg.ClientCursor(self.driver) as cursor:
            query = self._with_values(statement, cursor)
            columns = self._columns(query, cursor)
        if (typed := self._typed) is not None:
            columns = [column if column.name in typed else as_text(column) for column in columns]
        parse = partial(copy_formats.parse_csv, columns=columns)
        with (
            closing(self._blocks(self._in_utc(query, columns), len(columns))) as blocks,
            closing(ordered_map(parse, blocks)) as tables,
        ):
            yield Result(columns, tables)

    def _with_values(self, statement: Statement, cursor: psycopg.ClientCursor[Any]) -> str:
        """COPY takes no parameters, so the driver has to quote them."""
        compiled = statement.compile(dialect=self.connection.dialect)
        query, values = str(compiled), compiled.construct_params() or {}
        for name, value in values.items():
            if isinstance(value, float):  # It would be taken for a numeric.
                query = query.replace(f"%({name})s", f"(%({name})s::float8)")
        return cursor.mogrify(query, values)

    def _columns(self, query: str, cursor: psycopg.ClientCursor[Any]) -> list[Column]:
        cursor.execute(f"SELECT * FROM ({query}) AS q LIMIT 0")
        names, found = [column.name for column in cursor.description or ()], cursor.pgresult
        assert found is not None
        types = [list(map(fact, range(len(names)))) for fact in (found.ftype, found.fmod)]
        return list(map(column_of, names, (row[0] for row in cursor.execute(_TYPE_NAMES, types))))

    def _in_utc(self, query: str, columns: Sequence[Column]) -> str:
        """Select timestamps in UTC. Elsewhere old offsets have seconds, and 9999 may overflow."""
        if UTC not in (column.type for column in columns):
            return query
        parts = (self.quote(c.name) + " AT TIME ZONE 'UTC'" * (c.type == UTC) for c in columns)
        return f"SELECT {', '.join(parts)} FROM ({query}) AS q"

    def _blocks(self, query: str, width: int) -> Generator[bytearray, None, None]:
        with (
            driver_errors(self.connection),
            self.driver.cursor() as cursor,
            cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')") as rows,
        ):
            block = copy_formats.csv_header(width)
            empty = len(block)
            while self._receive(rows, block):
                if len(block) > _BLOCK_BYTES:
                    yield block
                    block = copy_formats.csv_header(width)
        if len(block) > empty:
            yield block

    def _receive(self, rows: psycopg.Copy, block: bytearray) -> bool:
        """Wait for a row, then add all that have arrived. Returns whether more may follow."""
        if not (row := rows.read()):
            return False
        # Straight from libpq's buffer, in a third of the time that `read` takes for each.
        libpq, size = self.driver.pgconn, len(row)
        take = libpq.get_copy_data
        while size > 0:
            block += row
            size, row = take(1)
        while size < 0 and (outcome := libpq.get_result()):
            if outcome.status != psycopg.pq.ExecStatus.COMMAND_OK:
                list(iter(libpq.get_result, None))
                raise psycopg.errors.error_from_result(outcome)
        return size == 0

    def merged(self, found: Column, known: Column) -> Column:
        """With psycopg, the result's own types are complete."""
        return found

    def decode(self, sent: pa.Array, dtype: pa.DataType) -> pa.Array:
        if is_list(dtype):
            lists = each_distinct(sent, pa.list_(pa.string()), self._array_parser())
            decode = super().decode if dtype.value_type == UTC else self.decode
            return with_items(lists, decode(lists.flatten(), dtype.value_type))
        if dtype == UTC:
            return self.decode(sent, NAIVE).cast(UTC)
        if is_binary(dtype):
            return from_hex(pc.utf8_slice_codeunits(sent, len(r"\x")))
        if dtype == pa.json_():
            return sent.cast(dtype)
        return super().decode(sent, dtype)

    @staticmethod
    def _array_parser() -> Callable[[str], list[str | None] | None]:
        oid = psycopg.postgres.types["text"].array_oid
        loader = psycopg.adapt.Transformer().get_loader(oid, psycopg.pq.Format.TEXT)

        def parse(text: str) -> list[str | None] | None:
            # A list has one dimension, and no lower bound of its own.
            return None if text.startswith(("{{", "[")) else loader.load(text.encode())

        return parse

    def insert(self, table: Table, rows: pa.Table) -> int:
        """Each slice is encoded while the server takes the one before."""
        if not (table.plain and rows.num_rows):
            return super().insert(table, rows)
        columns = [table.by_name[name] for name in rows.column_names]
        binary = all(map(copy_formats.has_binary_form, columns)) and self._uses_utf8
        target = f"{self.quote(table.schema, table.name)} ({self.listed(rows.column_names)})"
        options = "FORMAT binary" if binary else "ENCODING 'UTF8'"
        size = max(1, _SLICE_BYTES * rows.num_rows // (rows.nbytes + 1))
        as_binary = partial(copy_formats.binary_rows, columns=columns)
        encode = as_binary if binary else copy_formats.text_rows
        with driver_errors(self.connection), self.driver.cursor() as cursor:
            with cursor.copy(f"COPY {target} FROM STDIN ({options})") as copy:
                copy.write(copy_formats.BINARY_START * binary)
                for start in range(0, rows.num_rows, size):
                    copy.write(encode(rows.slice(start, size)))
                copy.write(copy_formats.BINARY_END * binary)
            return cursor.rowcount

    @contextmanager
    def streaming(self, table: Table, names: Sequence[str]) -> Iterator[Callable[[pa.Table], None]]:
        target = f"{self.quote(table.schema, table.name)} ({self.listed(names)})"
        with (
            driver_errors(self.connection),
            self.driver.cursor() as cursor,
            cursor.copy(f"COPY {target} FROM STDIN (ENCODING 'UTF8')") as copy,
        ):

            def send(rows: pa.Table) -> None:
                with driver_errors(self.connection):
                    copy.write(copy_formats.text_rows(rows))
                    while self.driver.pgconn.flush():  # Older psycopg would buffer without limit.
                        time.sleep(0.001)

            yield send

    @property
    def _uses_utf8(self) -> bool:
        """Text in binary rows is taken to be in the session's encoding."""
        return self.driver.info.encoding == "utf-8"
