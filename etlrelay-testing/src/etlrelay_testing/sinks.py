"""The suite for sinks."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

from etlrelay.plugins import (
    Batch,
    ChecksSchema,
    KeepsPositions,
    Publication,
    Stage,
    Stages,
    WriteRequest,
)
from etlrelay_testing.leaks import assert_releases
from etlrelay_testing.rows import assert_same_rows
from etlrelay_testing.suite import FEW, MANY, Suite, UpstreamError, failing, in_batches, require


class SinkSuite(Suite):
    """Tests a sink. Define `name`, `options` and `read_back`."""

    kind = "sink"

    def read_back(self) -> pa.Table | None:
        """Read the destination's rows without using the sink. Return None if it does not exist."""
        raise NotImplementedError("define read_back(self)")

    def test_values_and_nulls_are_stored_unchanged(self) -> None:
        """Values and nulls of every type in `types` are stored unchanged."""
        self._expect(self._load(FEW))

    def test_every_batch_is_stored(self) -> None:
        """Batches of any size are stored, and an empty one does no harm."""
        rows = self.rows(MANY)
        self._write(self.build(), [Batch(rows[:1]), Batch(rows[:0]), *in_batches(rows[1:], 1000)])
        self._expect(rows)

    def test_no_rows_store_nothing(self) -> None:
        """Writing no rows stores nothing, and raises no error."""
        self._expect(self._load(range(0)))

    def test_a_second_load_does_what_its_traits_say(self) -> None:
        """A second load replaces the first if `Traits.replaces_all` is set, and else adds to it."""
        self._expect(self._after(self._load(FEW), self._load(MANY)))

    def test_it_closes_what_it_opens(self) -> None:
        """No file, socket or thread stays open after a write."""
        loads = iter([FEW, MANY])

        def write() -> object:
            self._write(sink := self.build(), [Batch(self.rows(next(loads)))])
            self._engines.close()
            return sink

        assert_releases(write)

    def test_it_lets_go_and_fails_when_its_input_does(self) -> None:
        """The sink releases everything and re-raises, so a partial load cannot look complete."""
        loads = iter([FEW, MANY])

        def fail() -> object:
            with pytest.raises(UpstreamError):
                self._write(sink := self.build(), failing([Batch(self.rows(next(loads)))]))
            self._engines.close()
            return sink

        assert_releases(fail)

    @pytest.mark.parametrize("prepared", [False, True], ids=["writing", "prepared"])
    def test_an_aborted_stage_leaves_nothing(self, prepared: bool) -> None:
        """An aborted stage leaves no rows, no files in `folder`, and no lock."""
        require(isinstance(sink := self.build(), Stages), "stage")
        old, files, publication = self._load(FEW), self._files(), _publication()
        with self._staging(sink, publication, [Batch(self.rows(MANY))]) as stage:
            if prepared:
                stage.prepare()
        if prepared:
            assert not sink.published(publication)
        sink.forget(publication)
        self._expect(old)
        assert self._files() == files
        self._expect(self._after(old, self._load(MANY)))

    def test_nothing_shows_before_the_commit(self) -> None:
        """Rows are invisible until the commit, after which a new sink reports them as published."""
        require(isinstance(sink := self.build(), Stages), "stage")
        old, new, publication = self._load(MANY), self.rows(FEW), _publication()
        with self._staging(sink, publication, [Batch(new)]) as stage:
            stage.prepare()
            self._expect(old)
            stage.commit()
        assert self.build().published(publication)
        self.build().forget(publication)
        self._expect(self._after(old, new))

    def test_a_prepared_stage_can_be_finished_by_another_run(self) -> None:
        """`complete` commits a prepared stage, and can be repeated if recovery is interrupted."""
        require(isinstance(sink := self.build(), Stages), "stage")
        old, new, publication = self._load(FEW), self.rows(MANY), _publication()
        with self._staging(sink, publication, [Batch(new)]) as stage:
            transactional = self.component().traits(self.context).transactional
            assert (stage.transaction is not None) == transactional, "its traits say otherwise"
            require(not transactional, "outlive its process")
            stage.prepare()
        for _ in range(2):
            self.build().complete(publication)
        assert self.build().published(publication)
        self._expect(self._after(old, new))

    def test_positions_commit_with_the_rows(self) -> None:
        """Positions are never stored ahead of the rows, and each pipeline has its own."""
        require(isinstance(sink := self.build(), KeepsPositions), "keep positions")
        for number, ids in enumerate([FEW, MANY]):
            publication = _publication(source=number)
            with self._staging(self.build(), publication, [Batch(self.rows(ids))]) as stage:
                stage.prepare()
                if number == 0:
                    stage.commit()
        assert (sink.positions("test"), sink.positions("other")) == ({"source": 0}, {})
        sink.forget_positions("test")
        assert sink.positions("test") == {}

    def test_asking_about_columns_writes_nothing(self) -> None:
        """`refusals` writes nothing, and accepts the columns that the sink can store."""
        require(isinstance(sink := self.build(), ChecksSchema), "check columns")
        files, none = self._files(), self.rows(range(0))
        assert not sink.refusals(none.schema)
        self._expect(none)
        assert self._files() == files

    def _load(self, ids: range) -> pa.Table:
        self._write(self.build(), [Batch(rows := self.rows(ids))])
        return rows

    def _after(self, old: pa.Table, new: pa.Table) -> pa.Table:
        replaces = self.component().traits(self.context).replaces_all
        return new if replaces else pa.concat_tables([old, new])

    def _expect(self, rows: pa.Table) -> None:
        __tracebackhide__ = True
        assert_same_rows(self.read_back(), rows, ordered=self.ordered)

    def _files(self) -> set[Path]:
        return set(self.folder.rglob("*"))

    def _write(self, sink: Any, batches: Sequence[Batch] | Iterator[Batch]) -> None:
        if not isinstance(sink, Stages):
            sink.write(iter(batches))
            return
        with self._staging(sink, publication := _publication(), batches) as stage:
            stage.prepare()
            stage.commit()
        sink.forget(publication)

    @contextmanager
    def _staging(
        self, sink: Stages, publication: Publication, batches: Sequence[Batch] | Iterator[Batch]
    ) -> Iterator[Stage]:
        with closing(sink.stage(publication)) as stage:
            stage.begin(WriteRequest(self.rows(range(0)).schema))
            for batch in batches:
                violations = stage.write(batch.table)
                refused = [bad.message for bad in violations if bad.rows.true_count]
                assert not refused, "good rows were refused"
            yield stage


def _publication(**positions: object) -> Publication:
    return Publication(f"20260101T000000000000-{secrets.token_hex(3)}", "test", positions)
