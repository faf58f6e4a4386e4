"""Getting around PyMySQL's conversion of each value, which is most of its time.

LOAD DATA LOCAL would load faster still. But it turns errors into warnings, and lets the server ask
for any file of the client's.
"""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import as_array, joined
from etlrelay.types import is_binary, is_text
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.hexadecimal import to_hex
from etlrelay_arrow.values import WIDEST_PRECISION, concat, text_of, without_zone
from etlrelay_sql.dialects import pymysql_packets as packets
from etlrelay_sql.dialects.generic import Statement, fetched
from etlrelay_sql.dialects.mariadb_types import column_of
from etlrelay_sql.dialects.pymysql_bits import with_bits
from etlrelay_sql.errors import driver_errors
from etlrelay_sql.tables import Column, Result

TOO_LARGE = 1153
_STATEMENT_BYTES = 512 * 1024
_UNSIGNED, _BINARY_CHARSET, _NO_BACKSLASH_ESCAPES = 32, 63, 512
_FIELD_TYPES = {
    1: "tinyint",
    2: "smallint",
    3: "int",
    4: "float",
    5: "double",
    7: "timestamp",
    8: "bigint",
    9: "mediumint",
    10: "date",
    11: "time",
    12: "datetime",
    13: "year",
    16: "bit",
    245: "json",
}
_DECIMALS, _NULL = (0, 246), 6


@contextmanager
def select(connection: sa.Connection, statement: Statement, *, by_row: bool) -> Iterator[Result]:
    """Stream a result with every value left as the text that the server sent.

    PyMySQL takes it apart `by_row` if that is asked for, or if the text is not UTF-8.
    """
    from pymysql.cursors import SSCursor

    driver: Any = connection.connection.driver_connection
    compiled: Any = statement.compile(dialect=connection.dialect)
    values = compiled.construct_params()
    values = [values[name] for name in compiled.positiontup] if compiled.positional else values
    packets.widen_buffer(driver)
    cursor, decoders, driver.decoders = driver.cursor(SSCursor), driver.decoders, {}
    try:
        with driver_errors(connection):
            cursor.execute(str(compiled), values)
    finally:
        driver.decoders = decoders
    # The public description has neither signs nor character sets.
    fields = cursor._result.fields if cursor.description else ()
    columns = list(map(_column, fields))

    def tables() -> Generator[pa.Table, None, None]:
        names, result = [column.name for column in columns], cursor._result
        if by_row or driver.encoding != "utf8" or not columns:
            sent = (table for table in fetched(names, cursor.fetchmany))
        else:
            are_text = [encoding is not None for encoding, _ in result.converters]
            parse = partial(packets.parse, names=names, are_text=are_text)
            sent = ordered_map(parse, packets.blocks(driver, result))
        with driver_errors(connection), closing(sent):
            yield from (with_bits(table, fields) for table in sent)

    try:
        with closing(tables()) as sent:
            yield Result(columns, sent)
    finally:
        if cursor._result.unbuffered_active:  # Closing the cursor would read all of the rest.
            cursor._result.unbuffered_active = False
            connection.invalidate()


def _column(field: Any) -> Column:
    unsigned = bool(field.flags & _UNSIGNED)
    if field.type_code == _NULL:
        return Column(field.name)
    if field.type_code in _DECIMALS:
        precision = field.length - bool(field.scale) - (not unsigned)
        declared = f"decimal({min(max(precision, field.scale, 1), WIDEST_PRECISION)},{field.scale})"
    elif field.type_code in _FIELD_TYPES:
        declared = _FIELD_TYPES[field.type_code] + " unsigned" * unsigned
    else:
        declared = "blob" if field.charsetnr == _BINARY_CHARSET else "text"
    return column_of(field.name, declared)


def values_clauses(connection: sa.Connection, rows: pa.Table) -> Iterator[str]:
    """`(...),(...)` for all of `rows`, in pieces that the server has room for."""
    if not rows.num_rows:
        return
    driver: Any = connection.connection.driver_connection
    backslashes = not driver.server_status & _NO_BACKSLASH_ESCAPES
    fields = (_literals(as_array(column), backslashes).fill_null("NULL") for column in rows.columns)
    yield from _pieces(concat("(", concat(*fields, separator=","), ")"), connection)


def _pieces(tuples: pa.Array, connection: sa.Connection) -> Iterator[str]:
    size = pc.sum(pc.binary_length(tuples)).as_py()
    if size > _STATEMENT_BYTES and len(tuples) > 1:
        yield from _pieces(tuples[: len(tuples) // 2], connection)
        yield from _pieces(tuples[len(tuples) // 2 :], connection)
        return
    # The server would drop the connection on a statement this large.
    if size > _STATEMENT_BYTES and size + _STATEMENT_BYTES // 8 > connection.scalar(
        sa.text("SELECT @@max_allowed_packet")
    ):
        cause = ValueError(TOO_LARGE, "the row is larger than the server's max_allowed_packet")
        raise sa.exc.DataError(None, None, cause)
    yield str(joined(tuples, ","), "utf-8")


def _literals(values: pa.Array, backslashes: bool) -> pa.Array:
    dtype = values.type
    if is_binary(dtype):
        return concat("x'", to_hex(values), "'")
    if pa.types.is_floating(dtype):  # With an exponent it is read as a float, not as a decimal.
        text = text_of(values.cast(pa.float64()))
        return pc.if_else(pc.match_substring(text, "e"), text, concat(text, "e0"))
    text = text_of(without_zone(values))
    if pa.types.is_integer(dtype) or pa.types.is_decimal(dtype) or pa.types.is_boolean(dtype):
        return text
    if is_text(dtype) or dtype == pa.json_():
        text = pc.replace_substring(text, "\\", "\\\\") if backslashes else text
        text = pc.replace_substring(text, "'", "''")
    return concat("'", text, "'")
