"""PostgreSQL, through any driver."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import list_items, list_offsets
from etlrelay.hexadecimal import to_hex
from etlrelay.types import is_binary, is_list, is_text
from etlrelay_sql.decoding import MIXED, by_values
from etlrelay_sql.dialects.generic import Dialect, Expression
from etlrelay_sql.errors import first_line
from etlrelay_sql.retries import LOCK_SECONDS
from etlrelay_sql.tables import WIDEST_PRECISION, Column, Table, decimal_type, split_declaration
from etlrelay_sql.values import NAIVE, UTC, concat, text_of

_TYPES = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "text": pa.string(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time without time zone": pa.time64("us"),
    "timestamp without time zone": NAIVE,
    "timestamp with time zone": UTC,
    "uuid": pa.uuid(),
    "jsonb": pa.json_(),
    "json": pa.json_(),
}
_SIZED_TEXT = ("character varying", "character", "bpchar")
_MOST_BYTES = {"name": 63, '"char"': 1}
_ROW_STATES = ("22", "23", "44", "P0001", "54000")
"""Bad data, constraints, a view's check option, a trigger's RAISE, and a row too big."""

# A domain counts as the type that it is based on, in an array too.
_COLUMNS = sa.text("""
    SELECT a.attname,
           (WITH RECURSIVE base (oid, modifier, brackets, depth) AS (
                SELECT a.atttypid, a.atttypmod, '', 0
                UNION ALL
                SELECT CASE b.typtype WHEN 'd' THEN b.typbasetype ELSE b.typelem END,
                       CASE b.typtype WHEN 'd' THEN b.typtypmod ELSE modifier END,
                       CASE b.typtype WHEN 'd' THEN brackets ELSE '[]' END, depth + 1
                FROM base JOIN pg_type b ON b.oid = base.oid
                WHERE b.typtype = 'd'
                   OR b.oid = (SELECT typarray FROM pg_type WHERE oid = b.typelem)
            ) SELECT format_type(oid, modifier) || brackets FROM base ORDER BY depth DESC LIMIT 1),
           a.attnotnull AND NOT a.atthasdef AND a.attidentity = '' AND t.typdefault IS NULL,
           c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity,
           a.attgenerated <> ''
    FROM pg_class c
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.oid = to_regclass(:name) ORDER BY a.attnum
""")
_REFERRERS = sa.text("""
    SELECT n.nspname, c.relname, k.confdeltype IN ('c', 'n', 'd') FROM pg_constraint k
    JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE k.confrelid = to_regclass(:name) AND k.conrelid <> k.confrelid
""")

_LOOK_UP = sa.text("""
    SELECT set_config('jit', 'off', true), set_config('enable_hashjoin', unindexed, true),
           set_config('enable_mergejoin', unindexed, true)
    FROM (SELECT (count(*) = 0)::text AS unindexed FROM pg_index i
          WHERE i.indrelid = to_regclass(:name) AND i.indisvalid AND i.indpred IS NULL
            AND CAST(:key AS text[]) <@ ARRAY(
                SELECT attname::text FROM pg_attribute WHERE attrelid = i.indrelid
                AND attnum = ANY (i.indkey[0 : cardinality(CAST(:key AS text[])) - 1]))) AS found
""")


class Postgres(Dialect):
    """Values go in as text, which the server parses by the column's type."""

    has_savepoints = True
    ddl_commits = False
    longest_name = 63
    stages_pieces = True

    def describe(self, name: str, schema: str | None) -> Table | None:
        """From the catalogue, in one query."""
        rows = self.connection.execute(_COLUMNS, {"name": self.quote(schema, name)}).all()
        columns = [
            replace(column_of(row[0], row[1]), required=row[2], generated=row[4]) for row in rows
        ]
        return Table(name, schema, columns, plain=rows[0][3]) if rows else None

    def referrers(self, table: Table) -> Sequence[Any]:
        """From the catalogue."""
        name = self.quote(table.schema, table.name)
        return self.connection.execute(_REFERRERS, {"name": name}).all()

    def merged(self, found: Column, known: Column) -> Column:
        """Other drivers make objects of some types, which then go by their values."""
        made = known.opaque or known.type == pa.json_()
        return found if made or found.guess is None else known

    def exact(self, value: Expression, column: Column) -> Expression:
        """Some types, such as json, have no equality of their own."""
        if column.declared in ("jsonb", "jsonb[]"):
            return value
        if is_text(column.type) or column.opaque or column.declared.startswith("json"):
            return sa.collate(sa.cast(value, sa.Text), "C")
        return value

    def limit_waiting(self) -> None:
        """Unless the server already has a limit."""
        self.run(f"""
            SELECT set_config('lock_timeout', '{LOCK_SECONDS}s', true)
            WHERE current_setting('lock_timeout') = '0'
        """)

    def lock(self, table: Table) -> None:
        """Without it, two loads would each miss the rows that the other adds."""
        self.run(f"LOCK TABLE {self.quote(table.schema, table.name)} IN SHARE ROW EXCLUSIVE MODE")

    def declaration(self, dtype: pa.DataType, key_columns: int = 0) -> str:
        """A list of plain values is an array. Anything else that is nested is JSON."""
        if is_list(dtype) and not pa.types.is_nested(dtype.value_type):
            return f"{self.declaration(dtype.value_type)}[]"
        if pa.types.is_nested(dtype):
            return "jsonb"
        if pa.types.is_interval(dtype):
            return "interval"
        dtype = {pa.int8(): pa.int16(), pa.uint8(): pa.int16()}.get(dtype, dtype)
        named = (name for name, known in _TYPES.items() if known == dtype)
        return next(named, None) or super().declaration(dtype)

    def create_piece(self, piece: Table, like: Table | None, names: Sequence[str]) -> None:
        """Unlogged: a crash would empty it, but would also end the transaction that wants it."""
        query = self.no_rows(like, names) if like else "SELECT WHERE false"
        self.run(f"CREATE UNLOGGED TABLE {self.quote(piece.schema, piece.name)} AS {query}")
        for column in piece.columns:
            self.add_column(piece, column)

    def plan_joins(self, table: Table, key: Sequence[str]) -> None:
        """Left alone, the planner hashes the whole table for each batch, though it has an index."""
        name = self.quote(table.schema, table.name)
        self.connection.execute(_LOOK_UP, {"name": name, "key": list(key)})

    def refill(self, scratch: Table, rows: pa.Table) -> None:
        """Nothing else vacuums a temporary table, or tells the planner its size."""
        self.run(f"TRUNCATE {self.quote(scratch.name)}")
        self.insert(scratch, rows)
        self.run(f"ANALYZE {self.quote(scratch.name)} ({self.quote(scratch.columns[0].name)})")

    def insert_from(self, table: Table, names: Sequence[str], rows: sa.Select[Any]) -> None:
        """Into an identity column too, as COPY does."""
        target = f"{self.quote(table.schema, table.name)} ({self.listed(names)})"
        query = rows.compile(dialect=self.connection.dialect)
        values: Any = query.construct_params()
        self.connection.exec_driver_sql(
            f"INSERT INTO {target.replace('%', '%%')} OVERRIDING SYSTEM VALUE {query}",
            tuple(values[name] for name in query.positiontup or ()) if query.positional else values,
        )

    def spoilt(self, column: Column, values: pa.Array) -> Iterator[pa.Array]:
        """Of the rarer types, those that cut or round."""
        kind, numbers = split_declaration(column.declared.removesuffix("[]"))
        if kind in _MOST_BYTES:
            yield pc.greater(pc.binary_length(values), _MOST_BYTES[kind])
        elif kind == "money" or (numbers and kind.startswith(("interval", "time with time zone"))):
            yield pc.match_substring_regex(
                values, rf"\.\d{{{numbers[0] if numbers else 2}}}0*[1-9]"
            )
        elif kind == "numeric" and numbers and numbers[1] < 0:
            yield pc.invert(
                pc.match_substring_regex(text_of(values), rf"^[^.]*(^0|0{{{-numbers[1]}}})(\.0*)?$")
            )

    def for_driver(self, values: pa.Array) -> pa.Array:
        """As PostgreSQL spells them."""
        return spelt(values)

    def refusal(self, error: sa.exc.DBAPIError) -> str | None:
        """By SQLSTATE. Messages about bad data quote it, so that is taken out."""
        state = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None)
        if state is None:
            return super().refusal(error)
        if not state.startswith(_ROW_STATES):
            return None
        if state == "22021" and "0x00" in first_line(error):
            return "text cannot hold a NUL character"
        quotes_data = state.startswith("22")
        return re.sub(r'(: )?".*', "", first_line(error)) if quotes_data else first_line(error)

    def check_deferred(self) -> None:
        """Constraints that are declared DEFERRABLE."""
        self.run("SET CONSTRAINTS ALL IMMEDIATE")


def column_of(name: str, declared: str) -> Column:
    """A column whose type is as `format_type` gives it."""
    if declared.endswith("[]"):
        item = column_of(name, declared.removesuffix("[]"))
        # Few of Arrow's functions take a list of UUIDs or of JSON.
        items = pa.string() if item.guess or item.type in (pa.uuid(), pa.json_()) else item.type
        opaque = declared == "box[]"  # The one type whose items are parted by semicolons.
        dtype = pa.string() if opaque else pa.list_(items)
        return replace(item, declared=declared, type=dtype, guess=None, opaque=opaque)
    kind, numbers = split_declaration(declared)
    column = Column(name, declared)
    if kind in _SIZED_TEXT:
        return replace(column, type=pa.string(), length=numbers[0] if numbers else None)
    if kind in _TYPES:
        return replace(column, type=_TYPES[kind], digits=numbers[0] if numbers else column.digits)
    if kind != "numeric":
        return replace(column, type=pa.string(), opaque=True)
    if numbers and max(numbers) <= WIDEST_PRECISION and numbers[1] >= 0:
        return replace(column, type=decimal_type(max(numbers), numbers[1]))
    return replace(column, type=pa.decimal128(38, 9), guess=_by_digits)


def _by_digits(so_far: pa.DataType, values: pa.Array) -> pa.DataType:
    """The guess for a numeric with no declared size."""
    if not is_text(values.type):
        return by_values(so_far, values)
    parts = pc.extract_regex(values, r"^-?0*(?P<whole>\d*)\.?(?P<fraction>\d*)$")
    whole, scale = (pc.max(pc.binary_length(one)).as_py() for one in parts.flatten())
    if whole is None or so_far == MIXED:
        return so_far
    if pa.types.is_decimal(so_far):
        whole, scale = max(whole, so_far.precision - so_far.scale), max(scale, so_far.scale)
    digits = max(1, whole + scale)
    return decimal_type(digits, scale) if digits <= WIDEST_PRECISION else MIXED


def spelt(values: pa.Array) -> pa.Array:
    """Each value as the text that PostgreSQL reads it from."""
    if is_binary(values.type):
        return concat("\\x", to_hex(values))
    if not is_list(values.type):
        return text_of(values)
    items = pc.replace_substring_regex(spelt(list_items(values)), r'["\\]', r"\\\0")
    offsets = list_offsets(pc.list_value_length(values))
    quoted = concat('"', items, '"').fill_null("NULL")
    lists = pa.ListArray.from_arrays(offsets, quoted, mask=values.is_null())
    return concat("{", pc.binary_join(lists, ","), "}")
