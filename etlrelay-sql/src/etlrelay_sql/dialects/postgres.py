"""PostgreSQL, through any driver."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import list_items, list_offsets
from etlrelay.diagnostics import quoted
from etlrelay.types import is_binary, is_list, is_text
from etlrelay_arrow.hexadecimal import to_hex
from etlrelay_arrow.values import NAIVE, UTC, WIDEST_PRECISION, concat, text_of
from etlrelay_sql.decoding import MIXED, by_values
from etlrelay_sql.dialects import postgres_catalog as catalog
from etlrelay_sql.dialects.generic import Dialect, Expression
from etlrelay_sql.errors import first_line
from etlrelay_sql.retries import LOCK_SECONDS
from etlrelay_sql.tables import Column, Referrer, Table, decimal_type, split_declaration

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
_MAX_BYTES = {"name": 63, '"char"': 1}
_ROW_STATES = ("22", "23", "44", "P0001", "54000")
"""Bad data, constraints, a view's check option, a trigger's RAISE, and a row too big."""

_DEPENDENCY_STATES = ("0A000", "2BP01")
_OUR_LOCKS = int.from_bytes(b"ETLR")
"""The first half of the key of each advisory lock."""
_LONGEST_IDLE_MS = 86_400_000
_LIMITED_WAIT = f"""
    CASE current_setting('lock_timeout') WHEN '0'
    THEN set_config('lock_timeout', '{LOCK_SECONDS}s', true) END"""
"""A lock timeout, unless the server already has one."""
_LONG_IDLE = f"""
    CASE WHEN current_setting('idle_in_transaction_session_timeout') <> '0'
    THEN set_config('idle_in_transaction_session_timeout', '{_LONGEST_IDLE_MS}', true) END"""
"""Raises any idle timeout, since a transaction waits for the other end of the flow."""
_ALTER_WAIT_MS, _LOCK_NOT_AVAILABLE = 250, "55P03"


class Postgres(Dialect):
    """Values go in as text, which the server parses by the column's type."""

    has_savepoints = True
    ddl_commits = False
    longest_name = 63
    stages_pieces = True
    adds_keys_later = True
    resets_session = True

    def _ask(self, query: sa.TextClause, table: Table, **more: object) -> Any:
        name = self.quote(table.schema, table.name)
        return self.connection.execute(query, {"name": name, **more})

    def describe(self, name: str, schema: str | None) -> Table | None:
        table = Table(name, schema, ())
        if not (rows := self._ask(catalog.COLUMNS, table).all()):
            return None
        may_have_domains = any(row[10] for row in rows)
        bases = dict(self._ask(catalog.BASE_TYPES, table).all()) if may_have_domains else {}
        columns = [_described(tuple(row), bases.get(row[0], row[1])) for row in rows]
        plain, may_skip, hides_rows = rows[0][3], rows[0][6], rows[0][11]
        return Table(name, schema, columns, plain, may_skip=may_skip, hides_rows=hides_rows)

    def base_tables(self, schema: str | None) -> list[str]:
        return list(self.connection.scalars(catalog.BASE_TABLES, {"schema": schema}))

    def primary_key(self, table: Table) -> list[str]:
        return list(self._ask(catalog.PRIMARY_KEY, table).scalars())

    def unique_key(self, table: Table) -> list[str]:
        return [
            name for name, _, has_heirs in self._ask(catalog.PRIMARY_KEY, table) if not has_heirs
        ]

    def column(self, name: str, declared: str) -> Column:
        return column_of(name, declared)

    def known_type(self, names: Sequence[str]) -> str | None:
        if split_declaration(names[0].removesuffix("[]"))[0] in (*_TYPES, *_SIZED_TEXT, "numeric"):
            return names[0]
        known: str | None = self.connection.scalar(catalog.KNOWN_TYPE, {"names": list(names)})
        return known

    def storage_of(self, table: Table) -> dict[str, Any]:
        number, file, labels = self._ask(catalog.STORAGE, table).one()
        return {"table": number, "file": file, "labels": labels}

    def folds_names(self) -> bool:
        return False

    def referrers(self, table: Table) -> Sequence[Referrer]:
        """In PostgreSQL, every account sees all referrers."""
        return [Referrer(*row) for row in self._ask(catalog.REFERRERS, table)]

    def foreign_keys(self, table: Table, to: Table) -> list[list[tuple[str, str]]]:
        keys = self._ask(catalog.FOREIGN_KEYS, table, to=self.quote(to.schema, to.name))
        return [list(zip(own, referred, strict=True)) for own, referred in keys]

    def rows_changed(self, referrer: Referrer) -> int | None:
        """From the server's statistics, unless those are turned off."""
        place = {"schema": referrer.schema, "name": referrer.name}
        changed: int | None = self.connection.scalar(catalog.ROWS_CHANGED, place)
        return changed

    def prepare_to_read(self) -> None:
        self.run(f"SELECT {_LIMITED_WAIT}, {_LONG_IDLE}")

    def export_snapshot(self) -> str | None:
        self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        return str(self.run("SELECT pg_export_snapshot()").scalar_one())

    def join_snapshot(self, snapshot: str, name: str, schema: str | None) -> bool:
        """A table that was truncated or rewritten since would look empty, without an error."""
        if not re.fullmatch(r"[0-9A-F-]+", snapshot):
            return False
        try:
            self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self.run(f"SET TRANSACTION SNAPSHOT '{snapshot}'")
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            return False  # The connection that exported it is gone.
        self.limit_waiting()
        self.run(f"SELECT FROM {self.quote(schema, name)} LIMIT 0")  # It takes the lock.
        return bool(self._ask(catalog.IS_IN_SNAPSHOT, Table(name, schema, ())).scalar())

    def merged(self, found: Column, known: Column) -> Column:
        """Drivers other than psycopg return objects for some types, so those are inferred."""
        made = known.opaque or known.type == pa.json_()
        return found if made or found.guess is None else known

    def exact(self, value: Expression, column: Column) -> Expression:
        """Some types, such as json, have no equality of their own."""
        if column.declared in ("jsonb", "jsonb[]"):
            return value
        if is_text(column.type) or column.opaque or column.declared.startswith("json"):
            return sa.collate(sa.cast(value, sa.Text), "C")
        return value

    def equals(self, left: Expression, right: Expression, column: Column) -> Expression:
        """The server normalises some values, such as an IP address or padded text."""
        respelt = column.opaque or split_declaration(column.declared)[0] in ("character", "bpchar")
        return left == right if respelt else super().equals(left, right, column)

    def begin(self) -> None:
        """At a stricter level, a load would not see the rows of the one that it has waited for."""
        self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        Postgres.prepare_to_read(self)

    def limit_waiting(self) -> None:
        self.run(f"SELECT {_LIMITED_WAIT}")

    def lock(self, table: Table, *, shared: bool = False) -> None:
        """Take an advisory lock, or two loads would each miss the rows that the other adds."""
        number = "CAST(CAST(to_regclass(:name) AS oid) AS int)"
        take = f"pg_advisory_xact_lock{'_shared' * shared}({_OUR_LOCKS}, {number})"
        self._ask(sa.text(f"SELECT {take}"), table)

    def share(self, table: Table) -> None:
        """Grant the rights, since only its owner may use a new table."""
        for role in self._ask(catalog.LOADERS, table).scalars().all():
            name, to = self.quote(table.schema, table.name), self.quote(role) or "PUBLIC"
            self.run(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {name} TO {to}")

    def usable(self, name: str, schema: str | None) -> bool | None:
        usable: bool | None = self._ask(catalog.MAY_USE, Table(name, schema, ())).scalar()
        return usable

    def alters_separately(self, table: Table) -> bool:
        """Yes, as ALTER blocks readers until it commits; unless it would wait for our locks."""
        return not self._ask(catalog.IS_LOCKED_HERE, table).scalar()

    def add_column(self, table: Table, column: Column) -> None:
        """Wait until no one else is using the table."""
        self._lock_exclusively(table)
        super().add_column(table, column)

    def redefine(self, table: Table, column: Column) -> None:
        old, name = table.by_name[column.name], self.quote(column.name)
        changes = [f"ALTER {name} DROP NOT NULL"] * (column.nullable and not old.nullable)
        changes += [f"ALTER {name} TYPE {column.declared}"] * (column.declared != old.declared)
        self._lock_exclusively(table)
        self._alter(table, ", ".join(changes))

    def renew(self, old: Table, new: Table, key: Sequence[str]) -> None:
        """In place, so that its grants, its indexes and the views on its other columns stay."""
        whole, before = self.quote(old.schema, old.name), self._ask(catalog.PRIMARY_KEY, old).all()
        rekeyed = {row[0] for row in before} != set(key)
        self._lock_exclusively(old)
        self.run(f"TRUNCATE {whole}")
        changes = [f"DROP CONSTRAINT {self.quote(row[1])}" for row in before[:1] if rekeyed]
        for column in new.columns:
            was, name = old.by_name.get(column.name), self.quote(column.name)
            if was is None:
                changes.append(f"ADD {name} {column.declared}")
                continue
            if column.declared not in (was.declared, was.domain):
                changes += [f"ALTER {name} DROP DEFAULT"] * was.has_default
                changes.append(f"ALTER {name} TYPE {column.declared} USING NULL")
            changes += [f"ALTER {name} DROP NOT NULL"] * (column.nullable and not was.nullable)
        changes += [f"ADD PRIMARY KEY ({self.listed(key)})"] * (rekeyed and bool(key))
        for change in changes:
            self._alter(old, change)

    def _alter(self, table: Table, change: str) -> None:
        try:
            self.run(f"ALTER TABLE {self.quote(table.schema, table.name)} {change}")
        except sa.exc.DBAPIError as error:
            if _state(error) not in _DEPENDENCY_STATES:
                raise
            detail = getattr(getattr(error.orig, "diag", None), "message_detail", None)
            cause = (detail or first_line(error)).removeprefix("rule _RETURN on ")
            fix = "drop that, run again, and create it again"
            raise ValueError(f"it cannot follow the source's change: {cause}; {fix}") from None

    def drop_added(self, table: Table, columns: Sequence[Column]) -> None:
        """Drop the columns, unless someone has put a value in them meanwhile."""
        self._lock_exclusively(table, seconds=2)
        target = self.quote(table.schema, table.name)
        for name in (column.name for column in columns if table.plain):
            if not self.has_rows(table.sql, table.c[name].is_not(None)):
                self.run(f"ALTER TABLE {target} DROP {self.quote(name)}")

    def _lock_exclusively(self, table: Table, seconds: float = LOCK_SECONDS) -> None:
        """Lock the table in short attempts, since new readers queue behind a waiting lock."""
        deadline = time.monotonic() + seconds
        before = self.run("SHOW lock_timeout").scalar_one()
        self.run(f"SET LOCAL lock_timeout = {_ALTER_WAIT_MS}")
        while True:
            try:
                with self.connection.begin_nested():
                    self.run(f"LOCK TABLE {self.quote(table.schema, table.name)}")
                break
            except sa.exc.DBAPIError as error:
                if _state(error) != _LOCK_NOT_AVAILABLE or time.monotonic() > deadline:
                    raise
            time.sleep(2 * _ALTER_WAIT_MS / 1000)
        self.run(f"SET LOCAL lock_timeout = '{before}'")

    def advance_sequences(self, table: Table, names: Sequence[str]) -> Iterator[str]:
        """Without this, the application's next insert would get a value that is taken."""
        for row in self._ask(catalog.SEQUENCES, table, columns=list(names)).all():
            name, sequence, most, may_set, last, may_read = row
            query = sa.select(sa.func.max(table.c[name]))
            greatest = self.connection.scalar(query) if may_read else None
            if may_read and (greatest is None or (last is not None and greatest <= last)):
                continue
            if greatest is not None and may_set:
                advance = sa.text("SELECT setval(:name, GREATEST(:value, nextval(:name)))")
                value = min(int(greatest), most)
                self.connection.execute(advance, {"name": sequence, "value": value})
            else:
                source = self.quote(table.schema, table.name)
                yield (
                    f"this account may not advance the sequence of {quoted(name)}, so the next row "
                    f"that takes its default may fail; grant UPDATE on the sequence, or run: "
                    f"SELECT setval('{sequence}', max({self.quote(name)})) FROM {source}"
                )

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

    def declaration_with_room(self, dtype: pa.DataType) -> str:
        return "numeric"

    def create_scratch(self, scratch: Table, like: Table, key: Sequence[str], unique: bool) -> None:
        """The table is dropped on commit, after which a pool may lend the connection to anyone."""
        name, query = self.quote(scratch.name), self.no_rows(like, scratch.by_name)
        self.run(f"CREATE TEMPORARY TABLE {name} ON COMMIT DROP AS {query}")
        self.run(f"CREATE {'UNIQUE' * unique} INDEX ON {name} ({self.listed(key)})")

    def create_piece(self, piece: Table, like: Table | None, names: Sequence[str]) -> None:
        """Unlogged: a crash would empty the table, but also end the transaction that needs it."""
        query = self.no_rows(like, names) if like else "SELECT WHERE false"
        self.run(f"CREATE UNLOGGED TABLE {self.quote(piece.schema, piece.name)} AS {query}")
        for column in piece.columns:
            super().add_column(piece, column)

    def plan_joins(self, table: Table, key: Sequence[str]) -> None:
        """Left alone, the planner hashes the whole table for each batch, though it has an index."""
        self._ask(catalog.PREFER_INDEX, table, key=list(key))

    def refill(self, scratch: Table, rows: pa.Table) -> None:
        """Nothing else vacuums a temporary table, or tells the planner its size."""
        self.run(f"TRUNCATE {self.quote(scratch.name)}")
        self.insert(scratch, rows)
        self.run(f"ANALYZE {self.quote(scratch.name)} ({self.quote(scratch.columns[0].name)})")

    def insert_from(self, table: Table, names: Sequence[str], rows: sa.Select[Any]) -> int:
        """Write identity columns too, as COPY does."""
        target = f"{self.quote(table.schema, table.name)} ({self.listed(names)})"
        query = rows.compile(dialect=self.connection.dialect)
        values: Any = query.construct_params()
        return self.connection.exec_driver_sql(
            f"INSERT INTO {target.replace('%', '%%')} OVERRIDING SYSTEM VALUE {query}",
            tuple(values[name] for name in query.positiontup or ()) if query.positional else values,
        ).rowcount

    def altered(self, column: Column, values: pa.Array) -> Iterator[pa.Array]:
        """The values that some rarer types truncate or round."""
        kind, numbers = split_declaration(column.declared.removesuffix("[]"))
        if kind in _MAX_BYTES:
            yield pc.greater(pc.binary_length(values), _MAX_BYTES[kind])
        elif kind == "money" or (numbers and kind.startswith(("interval", "time with time zone"))):
            digits = numbers[0] if numbers else 2
            yield pc.match_substring_regex(values, rf"\.\d{{{digits}}}0*[1-9]")
        elif kind == "numeric" and numbers and numbers[1] < 0:
            already_round = rf"^[^.]*(^0|0{{{-numbers[1]}}})(\.0*)?$"
            yield pc.invert(pc.match_substring_regex(text_of(values), already_round))

    def for_driver(self, values: pa.Array) -> pa.Array:
        return spelt(values)

    def refusal(self, error: sa.exc.DBAPIError) -> str | None:
        """Decide by SQLSTATE, and strip any data that the message quotes."""
        if (state := _state(error)) is None:
            return super().refusal(error)
        if state == "42501" and "row-level security" in first_line(error):
            return first_line(error)
        if not state.startswith(_ROW_STATES):
            return None
        if state == "22021" and "0x00" in first_line(error):
            return "text cannot hold a NUL character"
        quotes_data = state.startswith("22")
        return re.sub(r'(: )?".*', "", first_line(error)) if quotes_data else first_line(error)

    def check_deferred(self) -> None:
        self.run("SET CONSTRAINTS ALL IMMEDIATE")


def _state(error: sa.exc.DBAPIError) -> str | None:
    return getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None)


@lru_cache(4096)
def _described(row: tuple[Any, ...], base: str) -> Column:
    """From a row of `catalog.COLUMNS`. A load asks for each table several times."""
    name, declared, required, _, generated, insert_only, _, not_null, has_default, number, *_ = row
    return replace(
        column_of(name, base),
        required=required,
        generated=generated,
        insert_only=insert_only,
        nullable=not not_null,
        has_default=has_default,
        number=number,
        domain=declared if base != declared else "",
    )


@lru_cache(4096)
def column_of(name: str, declared: str) -> Column:
    """A column whose type is as `format_type` gives it."""
    if declared.endswith("[]"):
        item = column_of(name, declared.removesuffix("[]"))
        # Few of Arrow's functions take a list of UUIDs or of JSON.
        items = pa.string() if item.guess or item.type in (pa.uuid(), pa.json_()) else item.type
        opaque = declared == "box[]"  # The one type whose items are separated by semicolons.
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
    """The `Guess` for a numeric with no declared size: a decimal that holds every value."""
    if not is_text(values.type):
        return by_values(so_far, values)
    parts = pc.extract_regex(values, r"^-?0*(?P<whole>\d*)\.?(?P<fraction>\d*)$")
    whole, scale = (pc.max(pc.binary_length(part)).as_py() for part in parts.flatten())
    if whole is None or so_far == MIXED:
        return so_far
    if pa.types.is_decimal(so_far):
        whole, scale = max(whole, so_far.precision - so_far.scale), max(scale, so_far.scale)
    digits = max(1, whole + scale)
    return decimal_type(digits, scale) if digits <= WIDEST_PRECISION else MIXED


def spelt(values: pa.Array) -> pa.Array:
    """Each value in PostgreSQL's text format."""
    if is_binary(values.type):
        return concat("\\x", to_hex(values))
    if not is_list(values.type):
        return text_of(values)
    items = pc.replace_substring_regex(spelt(list_items(values)), r'["\\]', r"\\\0")
    offsets = list_offsets(pc.list_value_length(values))
    items = concat('"', items, '"').fill_null("NULL")
    lists = pa.ListArray.from_arrays(offsets, items, mask=values.is_null())
    return concat("{", pc.binary_join(lists, ","), "}")
