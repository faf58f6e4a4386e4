"""The suite for sinks."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

from etlrelay.columns import with_column
from etlrelay.plugins import (
    Batch,
    ChecksSchema,
    KeepsPositions,
    OptionsError,
    Publication,
    Stage,
    Stages,
    Traits,
    WriteRequest,
)
from etlrelay_testing.leaks import assert_releases
from etlrelay_testing.rows import assert_same_rows
from etlrelay_testing.runs import Runs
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
            assert not sink.published(publication), "published() is true before any commit"
        sink.forget(publication)
        self._expect(old)
        assert self._files() == files, "forget() has left files behind"
        self._expect(self._after(old, self._load(MANY)))

    def test_nothing_shows_before_the_commit(self) -> None:
        """Rows are invisible until the commit, after which a new sink reports them as published."""
        require(isinstance(sink := self.build(), Stages), "stage")
        old, new, publication = self._load(MANY), self.rows(FEW), _publication()
        with self._staging(sink, publication, [Batch(new)]) as stage:
            stage.prepare()
            self._expect(old)
            stage.commit()
        assert self.build().published(publication), "published() is false after the commit"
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
        assert self.build().published(publication), "published() is false after complete()"
        self._expect(self._after(old, new))

    def test_positions_commit_with_the_rows(self) -> None:
        """Positions are never stored ahead of the rows, and each pipeline has its own."""
        require(isinstance(sink := self.build(), KeepsPositions), "keep positions")
        for number, ids in enumerate([FEW, MANY]):
            publication = _publication()
            with self._staging(self.build(), publication, [Batch(self.rows(ids))]) as stage:
                publication.positions["source"] = number  # A run knows them only now.
                stage.prepare()
                if number == 0:
                    stage.commit()
        found = sink.positions("test"), sink.positions("other")
        assert found == ({"source": 0}, {}), "take the positions in prepare(), and commit them"
        sink.forget_positions("test")
        assert sink.positions("test") == {}, "forget_positions() has left them"

    def test_asking_about_columns_writes_nothing(self) -> None:
        """`refusals` writes nothing, and accepts the columns that the sink can store."""
        require(isinstance(sink := self.build(), ChecksSchema), "check columns")
        files, none = self._files(), self.rows(range(0))
        assert not sink.refusals(none.schema), "it refuses the columns that it stores"
        self._expect(none)
        assert self._files() == files, "refusals() has made files"

    def test_its_write_stores_rows_too(self) -> None:
        """A sink that stages may also have `write`, which version 1 and `Pipeline` call."""
        require(isinstance(sink := self.build(), Stages) and hasattr(sink, "write"), "do both")
        sink.write(iter(in_batches(rows := self.rows(FEW), 5)))
        self._expect(rows)

    def test_real_runs_deliver_each_row_once(self) -> None:
        """From a source that resumes, also after a failure, and with no state folder if it can."""
        traits = self.component().traits(self.context)
        require(self.version > 1 and _takes_increments(traits), "take rows that are new")
        runs, sink = self._runs(), {"type": self.name, **self.options()}
        runs.tables.append(old := self.rows(FEW))
        runs.write(sink, resumes=True)
        runs.tables.extend([new := self.rows(range(FEW.stop, 40)), None])
        with pytest.raises(UpstreamError):
            runs.write(sink, resumes=True)
        self._expect(old)
        runs.tables.pop()
        for _ in range(2):
            runs.write(sink, resumes=True)
            self._expect(pa.concat_tables([old, new]))
            if isinstance(self.build(), KeepsPositions):
                runs.lose_state()

    @pytest.mark.parametrize("write_mode", [None, "append", "replace", "upsert"])
    def test_real_runs_write_as_the_mode_says(self, write_mode: str | None) -> None:
        """Its own options, and each of these that its option `mode` takes, do what they claim."""
        require(self.version > 1, "work in flows")
        sink = {"type": self.name, **self.options()} | self._mode_options(write_mode)
        try:
            traits = self.context.parse("sink", sink).traits(self.context)
        except OptionsError as error:
            pytest.skip(f"the component does not take that mode with these options: {error}")
        claimed = _mode_of(traits)
        assert write_mode in (None, claimed), f"its traits are not those of {write_mode}"
        require(claimed, "append, replace or upsert")
        old, new, runs = self.rows(FEW), self.rows(range(6, 20)), self._runs()
        if claimed == "upsert" and sink.get("key") in ("id", ["id"]):  # Other values, same keys.
            new = with_column(self.rows(range(7, 21)), new.schema.field("id"), new["id"])
        for rows in (old, new):
            runs.tables[:] = [rows]
            runs.write(sink, resumes=False)
        kept = {"append": old, "replace": old[:0], "upsert": old[:6]}[str(claimed)]
        self._expect(pa.concat_tables([kept, new]))
        if claimed == "append" and traits.emptying is not None:
            runs.write(sink, resumes=True, refresh=True)
            self._expect(new)

    def _mode_options(self, mode: str | None) -> dict[str, Any]:
        keys = type(self.component()).keys()
        require(mode is None or "mode" in keys, "have modes")
        lacks_key = mode == "upsert" and "key" in keys and "key" not in self.options()
        key = {"key": "id"} if lacks_key and "id" in self.rows(FEW).column_names else {}
        return {} if mode is None else {"mode": mode, **key}

    def _runs(self) -> Runs:
        return Runs(self.folder, self.rows(range(0)).schema)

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


def _takes_increments(traits: Traits) -> bool:
    return _mode_of(traits) in ("append", "upsert")


def _mode_of(traits: Traits) -> str | None:
    if traits.mirrors or traits.keeps_history or traits.replaces_slice or traits.replaces_by:
        return None
    return "replace" if traits.replaces_all else "append" if traits.appends else "upsert"


def _publication() -> Publication:
    return Publication(f"20260101T000000000000-{secrets.token_hex(3)}", "test")
