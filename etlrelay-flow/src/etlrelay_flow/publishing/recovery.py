"""Settling whatever interrupted runs have left, before a run starts.

The pipeline's own journal is the usual case. But the pipeline may have been renamed since, and its
journal be in another state folder; or that folder may be lost, as it is when a container restarts.
The outputs then hold enough to go by.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etlrelay.cli.session import Session
from etlrelay.diagnostics import CommandError, Diagnostic
from etlrelay.plugins import Context, Publication, StoresState
from etlrelay_flow.findings import blame
from etlrelay_flow.plan import WRITE, Dataset, Plan
from etlrelay_flow.publishing.journal import Journal, State, recover
from etlrelay_flow.publishing.owner import Owner
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.publishing.store import Store

Left = Mapping[str, Publication]
"""What one publication has left, by dataset."""


@dataclass(frozen=True)
class Recovery:
    """For a run that has the lock on `store`."""

    plan: Plan
    store: Store
    context: Context
    session: Session
    finished: Callable[[Store, str], None] = lambda *_: None
    """Hears of each run whose publication is finished."""

    def from_journal(self, store: Store) -> None:
        """Settle the run in that store's journal, if there is one."""
        if recovered := recover(store, self.context, self.session):
            run, finished = recovered
            if finished:
                self.finished(store, run)
            self._announce(run, finished=finished)

    def from_elsewhere(self, sinks: Mapping[str, Any]) -> None:
        """Settle the runs that wrote to these outputs, and that our own journal did not know."""
        for store in self.store.nearby("journal.json" if self.store.state.exists() else "*.json"):
            if self._was_ours(store):
                self._take_on(store)
        unfinished = self._unfinished(sinks)
        stores = [self._store_of(next(iter(left.values()))) for left in unfinished]
        for store in filter(None, stores):
            self._take_on(store)
        for left in self._unfinished(sinks) if any(stores) else unfinished:
            if self._store_of(next(iter(left.values()))) is None:
                self._from_outputs(left, sinks)

    @property
    def _outputs(self) -> list[Dataset]:
        return [output for output in self.plan.datasets(WRITE) if output.critical]

    def _was_ours(self, store: Store) -> bool:
        try:
            journal, state = Journal.load(store), State.load(store)
        except (CommandError, OSError):
            return False  # The damage is for its own pipeline to report.
        loads = [one.load for one in journal.entries] if journal else state.delivered.values()
        ours = [output.sink.config for output in self.plan.datasets(WRITE) if output.sink]
        owner = Saved(store.name, state.positions, store=store).owner
        standing = self.store.owner.standing(owner) if loads and owner.file else None
        return standing == "same" or (
            standing == "gone" and all(load["config"] in ours for load in loads)
        )

    def _take_on(self, store: Store) -> None:
        """Settle its journal, and be its retry."""
        with ExitStack() as stack:
            try:
                stack.enter_context(store.locked())
            except BlockingIOError:
                return  # Its run is in progress.
            self.from_journal(store)
            if (theirs := State.load(store)).delivered:
                delivery = theirs.delivered, theirs.fingerprint, theirs.hashes
                State.load(self.store).delivering(*delivery).save(self.store)
                theirs.with_nothing_to_retry().save(store)

    def _unfinished(self, sinks: Mapping[str, Any]) -> list[Left]:
        found = defaultdict[str, dict[str, Publication]](dict)
        for output in self._outputs:
            if isinstance(sink := sinks.get(output.id), StoresState):
                with self._blaming(output, sink):
                    for publication in filter(self._is_for_us, sink.unfinished()):
                        found[publication.id][output.id] = publication
        return [found[name] for name in sorted(found)]

    def _is_for_us(self, publication: Publication) -> bool:
        """A pipeline that is still there settles its own."""
        if publication.pipeline == self.store.name:
            return True
        return (
            bool(publication.journal)
            and self.store.owner.standing(_owner(publication)) != "present"
        )

    def _store_of(self, publication: Publication) -> Store | None:
        """The one whose journal knows it, if that can be reached."""
        owner = _owner(publication)
        if owner.state in ("", self.store.owner.state):
            return None
        store = self.store.other(Path(owner.state), Path(owner.project))
        try:
            journal = Journal.load(store)
        except OSError:
            return None
        return store if journal and journal.run == publication.journal["run"] else None

    def _from_outputs(self, left: Left, sinks: Mapping[str, Any]) -> None:
        first = next(iter(left.values()))
        run = first.journal.get("run", first.id)
        outputs = [one for one in self._outputs if isinstance(sinks.get(one.id), StoresState)]
        shown = [one for one in outputs if self._shows(one, sinks[one.id], left)]
        # With the run's record at hand the folder was not lost, so its journal was done with.
        finishing = bool(shown) and not self.store.run_folder(run).exists()
        for output in outputs if finishing else shown:
            with self._blaming(output, sinks[output.id]):
                sinks[output.id].complete(
                    left.get(output.id, Publication(first.id, first.pipeline))
                )
        if finishing:
            self._note_delivery(left, {output.id for output in shown})
        for output in outputs:
            with self._blaming(output, sinks[output.id]):
                sinks[output.id].forget(first)
        if finishing or not shown:
            self._announce(run, finished=finishing)

    def _shows(self, output: Dataset, sink: Any, left: Left) -> bool:
        first = next(iter(left.values()))
        with self._blaming(output, sink):
            if output.id in left:
                return bool(sink.published(left[output.id]))
            # Asking a database waits for a commit that it is still carrying out.
            if output.sink and output.sink.traits.transactional and sink.published(first):
                return True
            return Saved(first.pipeline, sink.positions(first.pipeline)).publication == first.id

    def _note_delivery(self, left: Left, shown: set[str]) -> None:
        """So that a retry appends only to the outputs that are behind."""
        journals = [publication.journal for publication in left.values() if publication.journal]
        if not journals or not (first := journals[0])["fingerprint"]:
            return
        loads = {journal["dataset"]: journal["load"] for journal in journals}
        state = State.load(self.store).delivering(loads, first["fingerprint"], first["hashes"])
        state.save(self.store)
        for output in self._outputs:
            if output.id in first["appended"] and output.id not in {*loads, *shown}:
                message = (
                    f"{output.title} may be behind: its rows of run {first['run']} were lost with "
                    "the state folder, and it gets them only from a run of the same input"
                )
                self.session.notify(output.place.diagnostic(message, "io-failure", "warning"))

    def _announce(self, run: str, *, finished: bool) -> None:
        fate = "its publication is now finished" if finished else "what it left is now cleared"
        self.session.notify(Diagnostic(f"run {run} was cut short; {fate}", severity="notice"))

    def _blaming(self, output: Dataset, sink: Any) -> AbstractContextManager[None]:
        return blame(self.session, output.place, output.title, sink)


def _owner(publication: Publication) -> Owner:
    return Owner(**publication.journal.get("owner", {"name": publication.pipeline}))
