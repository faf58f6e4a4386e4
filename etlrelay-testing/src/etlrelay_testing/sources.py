"""The suite for sources."""

import json
import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlrelay.plugins import Chunk, DeclaresSchema, Extent, ReadRequest, Scans, Splits
from etlrelay_testing.leaks import assert_releases
from etlrelay_testing.reading import chunks_of, rows_of
from etlrelay_testing.rows import assert_same_rows, contract_of
from etlrelay_testing.runs import Runs
from etlrelay_testing.suite import FEW, MANY, Suite, require

_TIMEOUT_SECONDS = 30
_MOST_MARKS = 20


class SourceSuite(Suite):
    """Tests a source. Define `name`, `options` and `add`."""

    kind = "source"

    def add(self, rows: pa.Table) -> None:
        """Put `rows`, which may be empty, where the source will read them.

        A test calls it more than once only for a source that resumes.
        """
        raise NotImplementedError("define add(self, rows)")

    def test_values_and_nulls_arrive_unchanged(self) -> None:
        """Values and nulls of every type in `types` are read unchanged."""
        self._expect(self._added(FEW))

    def test_many_rows_arrive_and_reading_uses_none_up(self) -> None:
        """Reading twice gives the same rows, so that a failed run can be retried."""
        rows = self._added(MANY)
        self._expect(rows)
        self._expect(rows)

    def test_nothing_to_read_gives_no_rows(self) -> None:
        """An empty source gives no rows, and raises no error."""
        self._expect(self._added(range(0)))

    def test_it_closes_what_it_opens(self) -> None:
        """No file, socket or thread stays open after the last row."""
        due = self._added(FEW).num_rows
        self._assert_releases(lambda chunks: self._taken(chunks, due))

    def test_it_lets_go_when_closed_early(self) -> None:
        """Closing early, as after a `limit` or a failure downstream, releases everything."""
        self._added(MANY)
        self._assert_releases(
            lambda chunks: next(chunk for chunk in chunks if chunk.table.num_rows)
        )

    def test_resuming_skips_and_repeats_nothing(self) -> None:
        """Each row is read once across several runs, and when resuming from an earlier position."""
        require(self._extent is not Extent.FINITE, "resume")
        added = taken = self.rows(range(0))
        position, marks = None, []
        for ids in (FEW, MANY, range(0), range(MANY.stop, MANY.stop + 5)):
            added = pa.concat_tables([added, self._added(ids)]) if ids else added
            for chunk in self._read(self.build(), len(added) - len(taken), position):
                taken = pa.concat_tables([taken, rows_of([chunk], added.schema)])
                if chunk.mark is not None and chunk.mark.position is not None:
                    position = json.loads(json.dumps(chunk.mark.position))
                    marks.append((position, taken))
            assert_same_rows(taken, added, ordered=self.ordered)
        for position, before in marks[:: 1 + len(marks) // _MOST_MARKS]:
            later = self._read(self.build(), len(added) - len(before), position)
            both = pa.concat_tables([before, rows_of(later, added.schema)])
            assert_same_rows(both, added, ordered=self.ordered)

    def test_it_gives_positions_only_if_it_says_that_it_resumes(self) -> None:
        """Otherwise a flow would replace an output with just the new rows."""
        marks = (chunk.mark for chunk in self._read(self.build(), self._added(FEW).num_rows))
        if any(mark and mark.position is not None for mark in marks):
            assert self._extent is not Extent.FINITE, "its traits have to say Extent.PARTIAL"

    def test_real_runs_read_each_row_once(self) -> None:
        """In a flow with a contract; and if it resumes, over several runs."""
        require(self.version > 1, "work in flows")
        added = self.rows(range(0))
        runs, later = Runs(self.folder, added.schema), (range(0), range(FEW.stop, 40), range(0))
        for ids in (FEW, *(() if self._extent is Extent.FINITE else later)):
            added = pa.concat_tables([added, self._added(ids)]) if ids else added
            found = runs.read({"type": self.name, **self.options()})
            assert_same_rows(found, added, ordered=self.ordered)

    def test_the_metadata_that_it_offers_comes_with_the_rows(self) -> None:
        """Each metadata column has the type that `Traits.metadata` declares."""
        offered = self.component().traits(self.context).metadata
        require(offered and self.version > 1, "offer metadata")
        for chunk in self._read(self.build(), self._added(FEW).num_rows):
            # A flow can make `raw` itself.
            for fact in (name for name in offered if name != "raw" or name in chunk.origin):
                values = chunk.origin[fact]()
                assert (values.type, len(values)) == (offered[fact], chunk.table.num_rows), fact

    def test_the_columns_that_it_declares_are_those_of_its_rows(self) -> None:
        """`declared_schema` matches the rows, except for columns that have the null type."""
        rows = self._added(FEW)
        source = self.build()
        require(isinstance(source, DeclaresSchema), "declare its columns")
        require((declared := source.declared_schema()) is not None, "know its columns")
        for chunk in self._read(source, rows.num_rows):
            assert chunk.table.column_names == declared.names
            for field in (column for column in declared if not pa.types.is_null(column.type)):
                assert chunk.table[field.name].type == field.type, field.name

    def test_its_parts_make_up_the_whole(self) -> None:
        """The parts together give every row exactly once."""
        rows = self._added(MANY)
        require(isinstance(source := self.build(), Splits), "split into parts")
        require(self._extent is not Extent.ENDLESS, "end")
        request = ReadRequest(contract_of(rows.schema))
        parts = pickle.loads(pickle.dumps(source.parts(request, 3)))
        scans = (self.build().scan(replace(request, part=part)) for part in parts)
        chunks = [chunk for scan in scans for chunk in scan]
        assert_same_rows(rows_of(chunks, rows.schema), rows, ordered=self.ordered)

    @property
    def _extent(self) -> Extent:
        return self.component().traits(self.context).extent

    def _added(self, ids: range) -> pa.Table:
        self.add(rows := self.rows(ids))
        return rows

    def _expect(self, rows: pa.Table) -> None:
        __tracebackhide__ = True
        found = rows_of(self._read(self.build(), rows.num_rows), rows.schema)
        assert_same_rows(found, rows, ordered=self.ordered)

    def _start(self, source: Any, position: Any = None) -> Any:
        if not isinstance(source, Scans):
            return source.read()
        return source.scan(ReadRequest(contract_of(self.rows(range(0)).schema), position=position))

    def _read(self, source: Any, due: int, position: Any = None) -> list[Chunk]:
        with chunks_of(self._start(source, position)) as chunks:
            return self._taken(chunks, due)

    def _taken(self, chunks: Iterator[Chunk], due: int) -> list[Chunk]:
        return list(_until_idle(chunks, due) if self._extent is Extent.ENDLESS else chunks)

    def _assert_releases(self, take: Callable[[Iterator[Chunk]], object]) -> None:
        """Check for leaks in both `scan`, which flows use, and `read`, which version 1 uses."""
        __tracebackhide__ = True

        def work() -> object:
            with chunks_of(self._start(source := self.build())) as chunks:
                take(chunks)
            if isinstance(source, Scans) and hasattr(source, "read"):
                with chunks_of(source.read()) as chunks:
                    take(chunks)
            self._engines.close()
            return source

        assert_releases(work)


def _until_idle(chunks: Iterator[Chunk], due: int) -> Iterator[Chunk]:
    """Yield a stream's chunks until it goes idle after `due` rows, or times out."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    for chunk in chunks:
        yield chunk
        due -= chunk.table.num_rows
        if (due <= 0 and not chunk.table.num_rows) or time.monotonic() > deadline:
            return
