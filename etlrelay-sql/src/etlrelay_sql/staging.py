"""The sink `sql`, in flows."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeVar

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.plugins import Publication, Violation, WriteRequest
from etlrelay_sql import replacing, shaping
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.errors import explain, missing_file
from etlrelay_sql.fitting import fit
from etlrelay_sql.merging import History, Upsert
from etlrelay_sql.modes import Mode
from etlrelay_sql.pieces import Pieces, TablePiece
from etlrelay_sql.refusing import REFUSED, good_rows, load_what_fits
from etlrelay_sql.retries import is_passing, retrying
from etlrelay_sql.scan import TableScan
from etlrelay_sql.state import StateTable
from etlrelay_sql.tables import Table
from etlrelay_sql.transaction import Place, Transaction, database_of, is_marked

T = TypeVar("T")


@dataclass
class TableSink:
    """Writes to a table, which is created if it is missing."""

    engine: sa.Engine
    table_name: str
    schema: str | None
    mode: Mode
    retries: int
    told: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By pipeline, the positions that this run was told of, which no other run may change."""

    @property
    def place(self) -> Place:
        """The table's schema and name."""
        return self.schema, self.table_name

    def stage(self, publication: Publication) -> "_TableStage":
        """Join this database's transaction, starting it if need be."""
        key = database_of(self.engine)
        if key not in publication.shared:
            publication.shared[key] = Transaction(self.engine, publication, self.retries)
        return _TableStage(self, publication.shared[key], publication)

    def piece(self, publication: Publication, number: int) -> TablePiece:
        """A table that a worker fills."""
        return TablePiece(self.pieces(publication), self.mode, self.retries)

    def pieces(self, publication: Publication) -> Pieces:
        """Those of one run."""
        return Pieces(self.engine, self.schema, self.table_name, publication.id)

    def published(self, publication: Publication) -> bool:
        """Whether the marker was committed."""
        return retrying(partial(is_marked, self.engine, self.place, publication), self.retries)

    def complete(self, publication: Publication) -> None:
        """Nothing: a transaction does not outlive its process, so the runner writes again."""

    def forget(self, publication: Publication) -> None:
        """Delete the marker and any pieces. A server that is down is not waited for."""

        def remove(dialect: Dialect) -> None:
            if (state := StateTable(dialect.connection, *self.place)).exists():
                state.unmark(publication)
            self.pieces(publication).drop(dialect)

        replace(self, retries=0)._connected(remove)

    def positions(self, pipeline: str) -> dict[str, Any]:
        """Those that were committed with the rows. They go with the table, if that is dropped."""

        def stored(state: StateTable, dialect: Dialect) -> dict[str, Any]:
            exists = dialect.describe(self.table_name, self.schema)
            return state.positions(pipeline) if exists else {}

        self.told[pipeline] = self._with_state(stored) or {}
        return self.told[pipeline]

    def forget_positions(self, pipeline: str) -> None:
        """Delete those."""
        self._with_state(lambda state, _: state.forget(pipeline))

    def store_positions(self, pipeline: str, positions: Mapping[str, Any]) -> None:
        """Replace those."""

        def store(dialect: Dialect) -> None:
            (state := StateTable(dialect.connection, *self.place)).create()
            state.store(pipeline, positions)

        self._connected(store)

    def pipelines(self) -> list[str]:
        """Those that have positions for the table."""
        return self._with_state(lambda state, _: state.pipelines()) or []

    def unfinished(self) -> list[Publication]:
        """Those that were committed, and still have their marker."""
        return self._with_state(lambda state, _: state.marked()) or []

    def is_empty(self) -> bool:
        """Whether the table is missing, or sure to have no rows."""

        def has_rows(dialect: Dialect) -> bool:
            table = dialect.describe(self.table_name, self.schema)
            # A view, or row security, may hide some.
            return table is not None and (not table.plain or dialect.has_rows(table.sql))

        try:
            return not self._connected(has_rows)
        except sa.exc.DBAPIError as error:
            if is_passing(error):
                raise
            return False  # The account may insert, and not select.

    def obstructs(self, source: object) -> bool:
        """A writer keeps readers out of a SQLite file, and out of any table that it alters."""
        if not isinstance(source, TableScan) or source.engine.name != self.engine.name:
            return False
        if self.engine.name == "sqlite":
            return database_of(source.engine) == database_of(self.engine)
        return self.mode.adds_columns

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Compare the columns with those of the table, if it exists."""
        return self._connected(lambda dialect: self.objections(schema, dialect)) or []

    def objections(self, schema: pa.Schema, dialect: Dialect) -> list[str]:
        """What the database has against the columns."""
        stored = self.mode.stored(schema)
        if overlong := list(shaping.overlong([self.table_name, *stored.names], dialect)):
            return overlong
        table = dialect.describe(self.table_name, self.schema)
        return list(shaping.objections(table, stored, self.mode, dialect)) if table else []

    def explain(self, error: BaseException) -> str | None:
        """Word SQLAlchemy's errors without the statement and its values."""
        return explain(error)

    def _connected(self, work: Callable[[Dialect], T]) -> T | None:
        """Do some work that may be repeated, unless it would create a SQLite file."""

        def attempt() -> T:
            with self.engine.begin() as connection:
                return work(dialect_for(connection))

        return None if missing_file(self.engine) else retrying(attempt, self.retries)

    def _with_state(self, work: Callable[[StateTable, Dialect], T]) -> T | None:
        def if_there(dialect: Dialect) -> T | None:
            state = StateTable(dialect.connection, *self.place)
            return work(state, dialect) if state.exists() else None

        return self._connected(if_there)


class _TableStage:
    def __init__(self, sink: TableSink, transaction: Transaction, publication: Publication) -> None:
        self.transaction = transaction
        self._sink, self._mode, self._publication = sink, sink.mode, publication
        self._dialect = transaction.dialect
        self._merge: Upsert | None = None
        self._empty: Callable[[], int] = lambda: 0
        self._finish: Callable[[], None] = lambda: None

    def begin(self, request: WriteRequest) -> None:
        sink, mode, schema = self._sink, self._mode, request.schema
        if unfit := sink.objections(schema, self._dialect):
            raise ValueError(unfit[0])
        self._request, self._slice = request, mode.slice(schema)
        self._state = self.transaction.claim(sink.place)
        self._names = mode.stored(schema).names
        self._table = self._shaped(mode.stored(schema))
        if mode.name != "append":
            self._dialect.lock(self._table)
        if mode.merges:
            merge = History if mode.name == "scd2" else Upsert
            self._merge = merge(self.transaction, self._table, self._names, mode)
            self._finish = cache(self._delete_missing)
            self.transaction.unfinished[self.transaction.in_full(sink.place)] = self._finish
        elif mode.name == "replace":
            # Not yet: a slice is left alone if the run turns out to have read nothing new.
            self._empty = cache(
                partial(replacing.empty, self._table, self._slice, self.transaction)
            )
            if not self._slice:
                self.transaction.unemptied[self.transaction.in_full(sink.place)] = self._empty

    def _shaped(self, schema: pa.Schema) -> Table:
        """The table, once it has every column."""
        name, within, mode = self._sink.table_name, self._sink.schema, self._mode
        table = self._dialect.describe(name, within)
        if table is None:
            columns = shaping.new_columns(pa.schema([*schema, *mode.history]), mode, self._dialect)
            new = Table(name, within, columns)
            with self.transaction.altering(created=new) as dialect:
                StateTable(dialect.connection, within, name).forget()
                dialect.create(new, shaping.primary_key(mode))
        elif missing := pa.schema(one for one in schema if one.name not in table.by_name):
            with self.transaction.altering() as dialect:
                for column in shaping.new_columns(missing, mode, dialect):
                    dialect.add_column(table, column)
        else:
            return table
        table = self._dialect.describe(name, within)
        assert table is not None
        return table

    def write(self, table: pa.Table) -> Sequence[Violation]:
        if not table.num_rows:
            return ()
        self._empty()
        rows, unfit = fit(self._table, table.select(self._names), self._dialect)
        violations = [*self._mode.violations(table, self._slice), *unfit]
        if self._mode.delete_when is not None:
            rows = rows.append_column(self._mode.delete_when, table[self._mode.delete_when])
        if self._merge is not None and self._mode.delete_missing:
            # A bad row still shows that its key exists.
            keyless = [one for one in violations if one.field in self._mode.key]
            load_what_fits(
                self._merge.see, rows, good_rows(rows, keyless), self._dialect, go_on=True
            )
        load = self._merge.apply if self._merge else partial(self._dialect.insert, self._table)
        refused = load_what_fits(
            load, rows, good_rows(rows, violations), self._dialect, go_on=self._request.routes
        )
        if self._request.sensitive:  # A trigger's own message may quote anything.
            refused = [replace(one, message=REFUSED) for one in refused]
        return [*violations, *refused]

    def can_adopt(self) -> bool:
        return self._dialect.stages_pieces and self._sink.pieces(self._publication).are_allowed()

    def adopt(self, receipts: Sequence[str | None]) -> None:
        pieces = self._sink.pieces(self._publication)
        for name in filter(None, receipts):
            self._empty()
            try:
                pieces.copy(name, self._table, self._names, self._dialect)
            except sa.exc.DBAPIError as error:
                if (reason := self._dialect.refusal(error)) is None:
                    raise
                said = "" if self._request.sensitive else f": {reason}"
                fix = "to see which, send this step's rejected output somewhere"
                raise ValueError(f"the database refused a row{said}; {fix}") from None

    def prepare(self) -> None:
        self._empty()
        self._finish()
        if self._publication.positions:
            self._store_positions()
        if self._publication.journal:
            self._state.annotate(self._publication)
        self._dialect.check_deferred()

    def changes(self) -> Mapping[str, int]:
        return {"deleted": self._empty()} if self._mode.name == "replace" else {}

    def _delete_missing(self) -> None:
        """First from the tables that refer to this one."""
        if self._merge is not None and self._mode.delete_missing:
            for schema, name, _ in self._dialect.referrers(self._table):
                if finish := self.transaction.unfinished.pop((schema, name), None):
                    finish()
            self._merge.finish()

    def _store_positions(self) -> None:
        sink, pipeline = self._sink, self._publication.pipeline
        stored = self._state.positions(pipeline, lock=True)
        if sink.told.get(pipeline) not in (None, stored):
            raise ValueError("another run has loaded these rows meanwhile; run again")
        if self._mode.name == "replace" and not self._slice:
            self._state.forget()  # The rows of every other pipeline are gone.
        self._state.store(pipeline, self._publication.positions)

    def commit(self) -> None:
        self.transaction.commit()
        if (
            positions := self._publication.positions
        ):  # A stream's next checkpoint goes on from here.
            self._sink.told[self._publication.pipeline] = json.loads(json.dumps(positions))

    def close(self) -> None:
        self.transaction.close()
