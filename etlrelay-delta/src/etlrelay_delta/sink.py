"""The sink `delta`."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from etlrelay.plugins import Batch, Format, Publication, WriteRequest, WriterError
from etlrelay_arrow.modes import Mode
from etlrelay_arrow.tables import NeedsAllRows, SourceTable
from etlrelay_delta import columns
from etlrelay_delta.committing import Commit, persist
from etlrelay_delta.evolving import Evolution, evolution
from etlrelay_delta.folder import Folder, explain
from etlrelay_delta.parts import ENDING
from etlrelay_delta.snapshot import Snapshot
from etlrelay_delta.stage import TableStage
from etlrelay_delta.state import State, unmark


@dataclass
class TableSink:
    """It `Stages`, `StoresState`, `ChecksSchema` and `FollowsSource`."""

    folder: Folder
    mode: Mode
    partition_by: Sequence[str]
    parquet: Format
    told: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """By pipeline, the positions that this run read. It fails if another run changes them."""
    followed: SourceTable | None = None
    system: str = ""
    _known: tuple[object, State] = None, State()

    @property
    def source(self) -> SourceTable:
        return self.followed or SourceTable()

    def write(self, batches: Iterable[Batch]) -> None:
        """In version 1: one commit for all the batches. A row that does not fit fails it."""
        publication, started = Publication(uuid.uuid4().hex, ""), False
        with closing(self.stage(publication)) as stage:
            for batch in batches:
                if not started:
                    stage.begin(WriteRequest(batch.table.schema))
                started = True
                for violation in stage.write(batch.table):
                    if violation.rows.true_count:
                        raise WriterError(violation.message)
            if started:
                stage.prepare()
                stage.commit()
                self.forget(publication)

    def explain(self, error: BaseException) -> str | None:
        return explain(error)

    # Columns

    def follow(self, table: SourceTable) -> None:
        self.followed, self.mode = table, self.mode.following(table)

    def destination(self) -> str:
        return self.folder.location

    def schema_changes(self, schema: pa.Schema) -> Sequence[str] | None:
        if not self.mode.widens_columns:
            return []
        base = self._snapshot()
        if self.source.changes_only and not self.source.logged and base and not base.has_rows:
            raise NeedsAllRows("the mirror is empty")
        found = self.evolution(base, self.mode.stored(schema))
        return list(found.in_words()) if found else None

    def evolution(self, base: Snapshot | None, schema: pa.Schema) -> Evolution | None:
        """None for a new table. NeedsAllRows if only changes are coming, and are not enough."""
        found = evolution(base.schema, schema, self.mode, self.source) if base else None
        if self.source.changes_only and not found:
            raise NeedsAllRows("the mirror is missing")
        if self.source.changes_only and found and (found.gained or found.retyped):
            raise NeedsAllRows("the mirror's columns have to change")
        return found

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        return self.refusals_by(self._snapshot(), schema)

    def refusals_by(self, base: Snapshot | None, schema: pa.Schema) -> list[str]:
        """Why that version of the table cannot take these columns."""
        stored, partition_by = (
            self.mode.stored(schema),
            base.partition_by if base else self.partition_by,
        )
        found = [*self.mode.lacking_key(), *self.mode.refusals(schema)]
        found += columns.refusals(stored, partition_by)
        return found or list(self._against(base, stored) if base else self._against_new(stored))

    def _against(self, base: Snapshot, stored: pa.Schema) -> Iterator[str]:
        found = evolution(base.schema, stored, self.mode, self.source)
        yield from base.refusals(self.mode, rewrites=bool(found.widened))
        yield from self.mode.left_stale(stored, base.schema.names)
        yield from found.refusals
        if self.partition_by and list(self.partition_by) != base.partition_by:
            actual = ", ".join(base.partition_by) or "nothing"
            yield f"partition_by: the table is partitioned by {actual}; use that, or a new table"
        if found.retyped and self.mode.keeps_deleted and base.has_rows:
            due = "; ".join(found.in_words())
            yield f"it {due}, which would drop the deleted rows that it keeps; use a new table"

    def _against_new(self, stored: pa.Schema) -> Iterator[str]:
        if not stored:
            yield "a table needs a column, and a file with no records has none; give it a contract"
        for path in self.folder.names():
            if not (path.startswith(("_", ".")) or path.endswith(ENDING)):
                yield f"it is no Delta table, and has other files such as {path}; use a new folder"
                return

    # Publishing

    def stage(self, publication: Publication) -> TableStage:
        return TableStage(self, publication)

    def published(self, publication: Publication) -> bool:
        return publication.id in self.state_of(self._snapshot()).published

    def complete(self, publication: Publication) -> None:
        """Do nothing: a stage does not outlive its process, so the runner writes again."""

    def forget(self, publication: Publication) -> None:
        """The files of a stage that was killed stay, for a full vacuum to delete."""
        folder = self.folder.anew()
        if publication.id in (state := self.state_of(Snapshot.of(folder))).published:
            state.save_copy(folder)
        unmark(publication, folder)

    def unfinished(self) -> list[Publication]:
        return self.state_of(self._snapshot()).unfinished(self.folder.anew())

    def is_empty(self) -> bool:
        return not ((base := self._snapshot()) and base.has_rows)

    # Positions

    def positions(self, pipeline: str) -> Mapping[str, Any]:
        self.told[pipeline] = self.state_of(self._snapshot()).positions.get(pipeline, {})
        return self.told[pipeline]

    def pipelines(self) -> list[str]:
        return sorted(self.state_of(self._snapshot()).positions)

    def forget_positions(self, pipeline: str) -> None:
        self.store_positions(pipeline, None)

    def store_positions(self, pipeline: str, positions: Mapping[str, Any] | None) -> None:
        """A commit with no rows. A table that is missing has nowhere to keep them."""

        def attempt() -> bool:
            old = self.state_of(base := self._snapshot())
            if base is None or (state := old.storing(pipeline, positions)) == old:
                return True
            if committed := Commit(base.folder, base, base.schema, base.partition_by).attempt(
                state
            ):
                replace(state, version=base.version + 1).save_copy(base.folder)
            return committed

        persist(attempt)

    def state_of(self, snapshot: Snapshot | None) -> State:
        """The last is remembered, since finding it may take reading many commits of others."""
        which = snapshot and (snapshot.table.metadata().id, snapshot.version)
        if self._known[0] != which:
            self._known = which, State.of(snapshot)
        return self._known[1]

    def _snapshot(self) -> Snapshot | None:
        return Snapshot.of(self.folder.anew())
