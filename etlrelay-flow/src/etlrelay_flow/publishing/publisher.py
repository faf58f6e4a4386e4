"""Staging a run's outputs, and publishing them once all are whole."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural
from etlrelay.plugins import Publication, Stages, Violation, WriteRequest
from etlrelay.session import Session
from etlrelay_flow.plan import Dataset, Plan
from etlrelay_flow.publishing.journal import (
    Journal,
    State,
    any_published,
    clear,
    outlet_for,
    tolerating,
)
from etlrelay_flow.publishing.outlet import Entry, Outlet
from etlrelay_flow.publishing.positions.bookmarks import Bookmarks
from etlrelay_flow.publishing.retrying import hashes
from etlrelay_flow.publishing.retrying.retry import RestartRun, RetryCheck, hash_version
from etlrelay_flow.publishing.store import Store, publication_id
from etlrelay_flow.streaming.signals import stopping_gently


class Publisher:
    """`open`, then `begin` and `write` for each dataset, then `publishing`; and always `close`."""

    def __init__(
        self,
        run: str,
        plan: Plan,
        sinks: Sequence[tuple[Dataset, Any]],
        state: State,
        bookmarks: Bookmarks,
        store: Store,
        session: Session,
        tell: Callable[..., None],
        checkpoint: int,
        *,
        backend: str,
        live: bool,
        meeting: dict[Hashable, Any] | None = None,
    ) -> None:
        """`meeting` is the `Publication.shared`, if other runs are to commit with this one."""
        self._state, self._store, self._session, self._tell = state, store, session, tell
        self._datasets = {dataset.id: dataset for dataset, _ in sinks}
        self._bookmarks, self._publication = bookmarks, (run, checkpoint)
        self._hashes = hash_version(state)
        shared: dict[str, dict[Hashable, Any]] = {}
        if meeting is not None:
            shared[publication_id(*self._publication)] = meeting
        outlets = []
        for index, (dataset, sink) in enumerate(sinks):
            recipe = hashes.recipe(plan, dataset.id, self._hashes)
            entry = _entry(publication_id(*self._publication), index, recipe, dataset, sink, store)
            outlets.append(outlet_for(entry, sink, shared, store, session, dataset.place))
        # What is likeliest to fail goes first, while everything can still be discarded.
        outlets.sort(
            key=lambda o: (not o.entry.critical, not o.plain, o.entry.durable, not o.entry.appends)
        )
        self.outlets = {outlet.entry.dataset: outlet for outlet in outlets}
        """By dataset, in the order in which they commit."""
        self.outcomes: dict[str, str] = {}
        """By dataset: `published`, `failed`, or `skipped` if it did not need publishing."""
        self._journal = Journal(run, [outlet.entry for outlet in outlets])
        self._finished = False
        self.retry = RetryCheck(plan, self.outlets, state, bookmarks.resuming, backend, live=live)
        """Tells whether this run repeats one that was interrupted."""

    @property
    def state(self) -> State:
        """The pipeline's state, as it is stored now."""
        return self._state

    def open(self) -> None:
        """Claim the destinations."""
        self._journal.save(self._store)
        self._store.work.mkdir(exist_ok=True)
        outlets = list(self.outlets.values())
        for outlet in outlets:
            entry = outlet.entry
            with self._guard(outlet):
                # One that is not critical must not be able to spoil the others' transaction.
                if (entry.critical or entry.durable) and not self.retry.holds_back(entry.dataset):
                    outlet.open()
                stage, first = outlet.stage, outlets[0].stage
                # The transaction that commits first needs no copy: without it all is discarded.
                commits_first = stage and first and stage.transaction == first.transaction
                if not stage or outlet.plain or not (entry.durable or commits_first):
                    outlet.keep_copy()
                self._tell("output_started", dataset=entry.dataset)

    def begin(self, dataset: str, request: WriteRequest) -> None:
        """Give an output its columns."""
        self._each([self.outlets[dataset]], lambda outlet: outlet.begin(request))

    def write(self, dataset: str, table: pa.Table) -> Sequence[Violation]:
        """Give an output some rows, and learn which of them it refused."""
        if dataset not in self.outcomes:
            with self._guard(self.outlets[dataset]):
                return self.outlets[dataset].write(table)
        return ()

    def keep(self, dataset: str, keys: pa.Table | None) -> None:
        """Have an output keep the keys of rejected rows."""
        self._each([self.outlets[dataset]], lambda outlet: outlet.keep(keys))

    def shared(self, dataset: str) -> Publication | None:
        """The publication for which workers may stage this output; None if its rows are needed."""
        outlet, sink = self.outlets[dataset], self._datasets[dataset].sink
        with self._guard(outlet):
            if sink and sink.traits.pieces != "none" and outlet.takes_pieces():
                return Publication(outlet.publication.id, outlet.publication.pipeline)
        return None

    def adopt(self, dataset: str, pieces: Sequence[tuple[int, Any]]) -> None:
        """Adopt the pieces that workers have staged, each as its number of rows and its receipt."""
        self._each([self.outlets[dataset]], lambda outlet: outlet.adopt(pieces))

    def skip_if_empty_slice(self, dataset: str) -> None:
        """If this output replaces a slice and has no rows to put there, leave it as it is."""
        outlet, sink = self.outlets[dataset], self._datasets[dataset].sink
        if sink and sink.traits.replaces_slice and not (outlet.rows or dataset in self.outcomes):
            self._skip(dataset, "nothing new was read, so it was left as it is")

    def skip_if_empty(self, dataset: str) -> None:
        """If this output has no rows, leave it as it is, and say nothing."""
        if not self.outlets[dataset].rows:
            self.outcomes.setdefault(dataset, "skipped")

    def publishing(self, positions: Mapping[str, Any]) -> Iterator[None]:
        """Check and prepare every output; and only then commit them, in order.

        It pauses once they are prepared, once that is in the journal, and once they are committed.
        """
        fingerprint = self.retry.fingerprint(positions)
        self._each(self._pending(), Outlet.sync_copy)
        self._skip_delivered(fingerprint, positions)
        journal = self._journal_for(fingerprint, positions)
        for outlet in self._pending():
            self._require_min_rows(outlet)
            journal.fill(outlet, self._store)
        ahead = [out for out in self._pending() if out.entry.critical or out.entry.durable]
        self._each(ahead, self._prepare)
        for outlet in self._pending():
            self._tell("output_validated", dataset=outlet.entry.dataset, rows=outlet.rows)
        self._tell("run_validated")
        yield

        outlets = self._pending()
        self._journal = replace(journal, entries=[outlet.entry for outlet in outlets])
        with stopping_gently(self._session, "Publishing has begun and will be finished."):
            self._journal.save(self._store)
            yield
            for outlet in outlets:
                self._each([outlet], partial(self._commit, prepared=outlet in ahead))
            yield
            published = [out for out in outlets if self.outcomes[out.entry.dataset] == "published"]
            self._state = self._state.after(self._journal, published)
            self._state.save(self._store)
            self._finished = True
            self.close()
        self._tell("run_published")

    def acknowledge(self) -> None:
        """Success is about to be reported, so a run over the same input is no longer a rerun."""
        if self._state.delivered:
            self._state.with_nothing_to_retry().save(self._store)

    def close(self) -> None:
        """Release everything, and remove what was staged unless the publication is half done."""
        outlets = list(self.outlets.values())
        with ExitStack() as stack:
            for outlet in outlets:
                stack.callback(outlet.close)
        if not (self._store.journal.exists() or self._store.clearing.exists()):
            return
        if self._journal.publishing and not self._finished and not self._nothing_published():
            message = "the publication was cut short; the next run will finish or undo it first"
            self._session.notify(Diagnostic(message, "io-failure", "warning"))
        else:
            clear(outlets, self._store, self._session)

    def _journal_for(self, fingerprint: str | None, positions: Mapping[str, Any]) -> Journal:
        for outlet in self._pending():
            outlet.entry = self._bookmarks.for_output(outlet.entry, self._publication, outlet.rows)
        entries = [outlet.entry for outlet in self._pending()]
        outputs = (self._datasets[entry.dataset] for entry in entries)
        # Outputs that are replaced whole are made right by any later run.
        copied = bool(positions) or not all(output.replaces_all for output in outputs)
        stored = self._bookmarks.for_state(positions, self._publication)
        return Journal(self._journal.run, entries, True, fingerprint, stored, self._hashes, copied)

    def _nothing_published(self) -> bool:
        listed = [out for out in self.outlets.values() if out.entry in self._journal.entries]
        with suppress(CommandError):
            return not any_published(listed)
        return False

    def _require_min_rows(self, outlet: Outlet) -> None:
        dataset = self._datasets[outlet.entry.dataset]
        if outlet.rows < dataset.min_rows:
            rows = plural(outlet.rows, "row")
            message = f"{dataset.title} got {rows}, below its min_rows of {dataset.min_rows:,}"
            placed = dataset.place.diagnostic(message, "contract-violation")
            raise CommandError(ExitStatus.RUN, placed)

    def _skip_delivered(self, fingerprint: str | None, positions: Mapping[str, Any]) -> None:
        pending = [outlet.entry.dataset for outlet in self._pending()]
        try:
            delivered = self.retry.delivered(fingerprint, positions, pending)
        except RestartRun:
            State.load(self._store).with_nothing_to_retry().save(self._store)
            raise
        why = "the interrupted run has delivered the rows of this same input"
        for name in delivered:
            self._skip(name, f"{why}, so they were not written again")

    def _skip(self, dataset: str, why: str) -> None:
        outlet, self.outcomes[dataset] = self.outlets[dataset], "skipped"
        message = f"{outlet.entry.title}: {why}"
        self._session.notify(outlet.place.diagnostic(message, None, "notice"))

    def _prepare(self, outlet: Outlet) -> None:
        outlet.prepare()
        self._require_min_rows(outlet)  # Only now is it known whether the sink skipped any.

    def _commit(self, outlet: Outlet, *, prepared: bool) -> None:
        if not prepared:
            self._prepare(outlet)
        outlet.commit()
        self.outcomes[outlet.entry.dataset] = "published"
        self._tell("output_published", dataset=outlet.entry.dataset, rows=outlet.rows)

    def _pending(self) -> list[Outlet]:
        return [outlet for name, outlet in self.outlets.items() if name not in self.outcomes]

    def _each(self, outlets: Sequence[Outlet], action: Callable[[Outlet], None]) -> None:
        for outlet in outlets:
            if outlet.entry.dataset not in self.outcomes:
                with self._guard(outlet):
                    action(outlet)

    def _guard(self, outlet: Outlet) -> AbstractContextManager[None]:
        def failed() -> None:
            self.outcomes[outlet.entry.dataset] = "failed"
            self._tell("output_failed", dataset=outlet.entry.dataset)
            if not outlet.entry.critical:
                with suppress(Exception):
                    outlet.close()

        return tolerating(outlet, self._session, failed)


def _entry(run: str, index: int, recipe: str, dataset: Dataset, sink: Any, store: Store) -> Entry:
    assert dataset.sink is not None
    traits = dataset.sink.traits
    return Entry(
        dataset=dataset.id,
        title=dataset.title,
        config=dict(dataset.sink.config),
        recipe=recipe,
        folder=os.path.relpath(dataset.folder, store.project),
        publication=run if dataset.critical else f"{run}-{index}",
        critical=dataset.critical,
        appends=traits.appends,
        durable=isinstance(sink, Stages) and not traits.transactional,
    )
