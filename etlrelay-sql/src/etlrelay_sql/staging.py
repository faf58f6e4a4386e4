"""The sink `sql`, in flows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.plugins import Publication
from etlrelay_arrow.modes import Mode
from etlrelay_arrow.tables import NeedsAllRows, SourceTable
from etlrelay_sql import shaping
from etlrelay_sql.dialects import Dialect, dialect_for, verbatim_kind
from etlrelay_sql.errors import explain, is_embedded, missing_file
from etlrelay_sql.evolving import Changes, Wanted
from etlrelay_sql.identity import location_of
from etlrelay_sql.mirroring import MirrorStage, require_enough
from etlrelay_sql.pieces import Pieces, TablePiece
from etlrelay_sql.retries import is_transient, retrying
from etlrelay_sql.scan import TableScan
from etlrelay_sql.stage import TableStage
from etlrelay_sql.state import StateTable
from etlrelay_sql.transaction import Place, Transaction, database_of, is_marked, locking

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
    """By pipeline, the positions that this run read. It fails if another run changes them."""
    followed: SourceTable | None = None
    system: str = field(init=False)

    def __post_init__(self) -> None:
        self.system = verbatim_kind(self.engine)

    @property
    def place(self) -> Place:
        return self.schema, self.table_name

    def stage(self, publication: Publication) -> TableStage:
        """Join this database's transaction, starting it if need be."""
        key = database_of(self.engine)
        if key not in publication.shared:
            publication.shared[key] = Transaction(self.engine, self.retries)
        stage = MirrorStage if self.mode.name == "mirror" else TableStage
        return stage(self, publication.shared[key], publication)

    def follow(self, table: SourceTable) -> None:
        self.followed, self.mode = table, self.mode.following(table)

    def schema_changes(self, schema: pa.Schema) -> Sequence[str] | None:
        source, stored = self.followed or SourceTable(), self.mode.stored(schema)

        def compare(dialect: Dialect) -> Changes | None:
            if self.mode.name == "mirror" and source.location == location_of(dialect, *self.place):
                raise ValueError("this is the table that it mirrors; check its URL and its schema")
            if (table := dialect.describe(self.table_name, self.schema)) is None:
                return None
            if source.changes_only and not source.logged and not dialect.has_rows(table.sql):
                raise NeedsAllRows("the mirror is empty")
            return Wanted(stored, source, self.mode, dialect).changes(table)

        if not self.mode.widens_columns:
            return []
        require_enough(source, self.mode, changes := self._connected(compare))
        return list(changes.in_words()) if changes else None

    def destination(self) -> str:
        located = self._connected(lambda dialect: location_of(dialect, *self.place))
        return located or self.table_name.lower()  # In a file that is yet to be made.

    def piece(self, publication: Publication, number: int) -> TablePiece:
        return TablePiece(self.pieces(publication), self.mode, self.retries)

    def pieces(self, publication: Publication) -> Pieces:
        return Pieces(self.engine, self.schema, self.table_name, publication.id)

    def published(self, publication: Publication) -> bool:
        """Whether the marker was committed."""
        return retrying(partial(is_marked, self.engine, self.place, publication), self.retries)

    def complete(self, publication: Publication) -> None:
        """Do nothing: a transaction does not outlive its process, so the runner writes again."""

    def forget(self, publication: Publication) -> None:
        """Delete the marker and any pieces. A server that is down is not waited for."""

        def remove(dialect: Dialect) -> None:
            if (state := StateTable(dialect.connection, *self.place)).exists():
                state.unmark(publication)
            if not (self.mode.merges or self.mode.widens_columns):
                self.pieces(publication).drop(dialect)

        replace(self, retries=0)._connected(remove)

    def positions(self, pipeline: str) -> dict[str, Any]:
        """The positions committed with the rows. There are none once the table is dropped."""

        def stored(state: StateTable, dialect: Dialect) -> dict[str, Any]:
            exists = dialect.describe(self.table_name, self.schema)
            return state.positions(pipeline) if exists else {}

        self.told[pipeline] = self._with_state(stored) or {}
        return self.told[pipeline]

    def forget_positions(self, pipeline: str) -> None:
        self._with_state(lambda state, _: state.forget(pipeline))

    def store_positions(self, pipeline: str, positions: Mapping[str, Any]) -> None:
        def store(dialect: Dialect) -> None:
            (state := StateTable(dialect.connection, *self.place)).create()
            state.store(pipeline, positions)

        self._connected(store)

    def pipelines(self) -> list[str]:
        """The pipelines that have positions for the table."""
        return self._with_state(lambda state, _: state.pipelines()) or []

    def unfinished(self) -> list[Publication]:
        """The publications that were committed and still have their marker."""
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
            if is_transient(error):
                raise
            return False  # The account may insert, and not select.

    def obstructs(self, source: object) -> bool:
        """A writer locks readers out of a file, and ALTER TABLE waits for readers."""
        if not isinstance(source, TableScan | TableSink) or source.engine.name != self.engine.name:
            return False
        if is_embedded(self.engine):
            return database_of(source.engine) == database_of(self.engine)
        if isinstance(source, TableSink):
            return False
        if self.mode.widens_columns:  # Holding back every table of a database would be slow.
            same = source.engine.url.database == self.engine.url.database
            schemas = {source.schema, self.schema}
            same = same and (len(schemas) == 1 or None in schemas)
            return same and source.table_name in (None, self.table_name)
        return self.mode.adds_columns

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Compare the columns with those of the table, if it exists."""
        return self._connected(lambda dialect: self.refusals_by(schema, dialect)) or []

    def refusals_by(self, schema: pa.Schema, dialect: Dialect) -> list[str]:
        """Why this database cannot take the columns."""
        stored = self.mode.stored(schema)
        if overlong := list(shaping.overlong([self.table_name, *stored.names], dialect)):
            return overlong
        if keyless := self.mode.lacking_key():
            return keyless
        mirrors = self.mode.name == "mirror"  # Then the table follows the columns.
        table = None if mirrors else dialect.describe(self.table_name, self.schema)
        if table is not None:
            return list(shaping.refusals(table, stored, self.mode, dialect))
        if not stored:
            reason = "a table needs a column, and a file with no records has none"
            return [f"{reason}; give it a contract"]
        if twins := list(shaping.case_twins(stored.names, dialect)):
            return twins
        if mirrors:  # It makes its schema, and takes any name as it is.
            return []
        return list(shaping.refusals_of_new_table(self.table_name, self.schema, dialect))

    def explain(self, error: BaseException) -> str | None:
        if isinstance(error, sa.exc.IntegrityError) and self.engine.name == "duckdb":
            return f"{explain(error)}. To see the rows, send this step's rejected output somewhere"
        return explain(error)

    def _connected(self, work: Callable[[Dialect], T]) -> T | None:
        """Run `work` in a transaction, with retries. None if the database's file is missing."""

        def attempt() -> T:
            with self.engine.begin() as connection:
                (dialect := dialect_for(connection)).limit_waiting()
                return work(dialect)

        if (dialect := locking(self.engine)) is not None:
            return work(dialect)
        return None if missing_file(self.engine) else retrying(attempt, self.retries)

    def _with_state(self, work: Callable[[StateTable, Dialect], T]) -> T | None:
        def if_there(dialect: Dialect) -> T | None:
            state = StateTable(dialect.connection, *self.place)
            return work(state, dialect) if state.exists() else None

        return self._connected(if_there)
