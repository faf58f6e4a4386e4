"""One output of a run, from its first row to its commit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import empty_table
from etlrelay.plugins import (
    Adopts,
    Batch,
    CountsChanges,
    KeepsKeys,
    Publication,
    Screens,
    Stage,
    Stages,
    Violation,
    WriteRequest,
    bad_rows,
)
from etlrelay.session import Session
from etlrelay.storage import sync_file
from etlrelay_arrow.spool import read_tables, write_table
from etlrelay_arrow.tables import FollowsSource
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.protocols import check_stage


@dataclass(frozen=True)
class Entry:
    """What the journal holds of an output: enough to make its sink again."""

    dataset: str
    title: str
    config: dict[str, Any]
    recipe: str
    """A hash of the steps upstream, which tells a retry from a run of an edited flow."""
    folder: str
    """Relative to the project, which may have been moved since."""
    publication: str
    critical: bool
    appends: bool
    durable: bool
    """Whether its stage outlives the process. If not, it is finished from a copy of its rows."""
    keeps: Sequence[str] | None = None
    """The keys of the run's positions that are this output's. In format version 1, all were."""
    also_keeps: Mapping[str, Any] = field(default_factory=dict)
    """Further entries of the positions, whose values are this output's own."""
    followed: Mapping[str, Any] | None = None
    """What a sink that `FollowsSource` was told."""

    def share_of(self, positions: Mapping[str, Any]) -> dict[str, Any]:
        """What its sink is given of the run's `positions`."""
        keys = positions if self.keeps is None else self.keeps
        return {**{key: positions[key] for key in keys if key in positions}, **self.also_keeps}

    @property
    def load(self) -> dict[str, Any]:
        """Equal for two runs that, given the same input, put the same rows in the same place."""
        return {"config": self.config, "recipe": self.recipe}


class Outlet:
    """Feeds a sink's stage, a copy on disk, or both."""

    def __init__(
        self,
        entry: Entry,
        sink: Any,
        publication: Publication,
        copy: Path,
        session: Session,
        place: Place,
    ) -> None:
        self.entry, self.publication, self.place = entry, publication, place
        self.plain = not isinstance(sink, Stages)
        self.sink: Stages = _Unstaged(sink, copy) if self.plain else sink
        self.stage: Stage | None = None
        self.request: WriteRequest | None = None
        self.rows = 0
        self.changes: Mapping[str, int] = {}
        self._session, self._component, self._copy_path = session, sink, copy
        self._copy: BinaryIO | None = None
        self._kept: BinaryIO | None = None
        self._kept_path = copy.with_suffix(".kept")

    def blaming(self) -> AbstractContextManager[None]:
        return blame(self._session, self.place, self.entry.title, self._component)

    def published(self) -> bool:
        """Whether its commit got as far as the destination."""
        with self.blaming():
            return self.sink.published(self.publication)

    def open(self) -> None:
        stage = self.sink.stage(self.publication)
        try:
            check_stage(stage, self.sink)
        except ValueError:
            getattr(stage, "close", lambda: None)()
            raise
        self.stage = stage

    def keep_copy(self) -> None:
        """Also put the rows on disk, from where they can be staged later."""
        self._copy = self._copy_path.open("wb")

    def begin(self, request: WriteRequest) -> None:
        self.request = request
        if isinstance(self.sink, FollowsSource) and self.sink.followed:
            self.entry = replace(self.entry, followed=asdict(self.sink.followed))
        if self.stage is not None:
            self.stage.begin(request)
        if self._copy is not None:
            write_table(self._copy, empty_table(request.schema))

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Write the rows. Gives the violations of any rows that the sink refused."""
        refused = () if self.stage is None else self.stage.write(table)
        if (bad := bad_rows(refused)) is not None:
            table = table.filter(pc.invert(bad))
        if self._copy is not None:
            write_table(self._copy, table)
        self.rows += table.num_rows
        return refused

    def keep(self, keys: pa.Table | None) -> None:
        """As `KeepsKeys.keep`. In the copy on disk, None is stored as a table with no columns."""
        if isinstance(self.stage, KeepsKeys):
            self.stage.keep(keys)
        if self._copy is not None:
            self._kept = self._kept or self._kept_path.open("wb")
            write_table(self._kept, pa.table({}) if keys is None else keys)

    def takes_pieces(self) -> bool:
        """Whether workers can stage it, which they cannot if a copy of the rows is needed."""
        return self._copy is None and isinstance(self.stage, Adopts) and self.stage.can_adopt()

    def adopt(self, pieces: Sequence[tuple[int, Any]]) -> None:
        """Adopt pieces that workers have staged. A receipt that is an exception is raised."""
        assert isinstance(self.stage, Adopts)
        for failure in (receipt for _, receipt in pieces if isinstance(receipt, Exception)):
            raise failure
        self.stage.adopt([receipt for _, receipt in pieces])
        self.rows += sum(rows for rows, _ in pieces)

    def sync_copy(self) -> None:
        for file in filter(None, (self._copy, self._kept)):
            sync_file(file)

    def prepare(self) -> None:
        """Get ready to commit, staging the copy first if nothing has been staged."""
        if self.stage is None:
            self.open()
            assert self.stage is not None
            tables = _tables(self._copy_path)
            # In recovery nothing is known of the columns' secrecy, so the worst is assumed.
            sensitive = self.request is None or self.request.sensitive
            self.stage.begin(WriteRequest(next(tables).schema, sensitive=sensitive))
            for table in tables:
                violations = self.stage.write(table)
                if refused := [found for found in violations if found.rows.true_count]:
                    raise ValueError(refused[0].message)
            if isinstance(self.stage, KeepsKeys) and self._kept_path.exists():
                for keys in _tables(self._kept_path):
                    self.stage.keep(keys if keys.num_columns else None)
        self.stage.prepare()
        if isinstance(self.stage, CountsChanges):
            self.changes = self.stage.changes()
            self.rows -= self.changes.get("skipped", 0)

    def commit(self) -> None:
        assert self.stage is not None
        self.stage.commit()

    def close(self) -> None:
        """Release the stage and the files. Whatever was not prepared is dropped."""
        stage, files = self.stage, (self._copy, self._kept)
        self.stage = self._copy = self._kept = None
        try:
            if stage is not None:
                stage.close()
        finally:
            for file in filter(None, files):
                with suppress(OSError):  # On a full disk the last flush fails again.
                    file.close()


def _tables(file: Path) -> Iterator[pa.Table]:
    with file.open("rb") as stream:
        yield from read_tables(stream)


class _Unstaged:
    """Makes a sink that has only `write()` look like one that stages. Its stage is the copy."""

    def __init__(self, sink: Any, copy: Path) -> None:
        self._sink, self._copy, self._written = sink, copy, copy.with_suffix(".written")
        self.transaction = self

    def stage(self, publication: Publication) -> "_Unstaged":
        return self

    def published(self, publication: Publication) -> bool:
        return self._written.exists()

    def complete(self, publication: Publication) -> None:
        """Nothing to do: recovery writes the copy to the sink again."""

    def forget(self, publication: Publication) -> None:
        """Nothing to do: the copy is removed with the work folder."""

    def begin(self, request: WriteRequest) -> None:
        """Nothing to do: the copy starts with the columns."""

    def write(self, table: pa.Table) -> Sequence[Violation]:
        return self._sink.screen(table) if isinstance(self._sink, Screens) else ()

    def prepare(self) -> None:
        """Nothing to do: such a sink cannot prepare a commit."""

    def commit(self) -> None:
        self._sink.write(self._batches())
        with self._written.open("wb") as mark:
            sync_file(mark)

    def close(self) -> None:
        """Nothing to release."""

    def _batches(self) -> Iterator[Batch]:
        """The rows; or if there are none, one batch with the columns."""
        tables = _tables(self._copy)
        empty = next(tables)
        yield Batch(next(tables, empty))
        yield from map(Batch, tables)
