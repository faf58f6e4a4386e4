"""Finishing or undoing whatever interrupted runs have left, before a run starts.

The pipeline's own journal is the usual case. But the pipeline may have been renamed since, and its
journal be in another state folder; or that folder may be lost, as it is when a container restarts.
The outputs then hold enough to go by.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic
from etlrelay.plugins import Context
from etlrelay.session import Session
from etlrelay_flow.plan import WRITE, Dataset, Plan
from etlrelay_flow.publishing.journal import Journal, State, recover
from etlrelay_flow.publishing.leftovers import Leftovers
from etlrelay_flow.publishing.owner import Standing
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.publishing.store import Store

_MAYBE_OURS: set[Standing] = {"same", "gone", "profile"}


@dataclass(frozen=True)
class Recovery:
    """Recovers interrupted runs. The caller holds the lock on `store`."""

    plan: Plan
    store: Store
    context: Context
    session: Session
    finished: Callable[[Store, str], None] = lambda *_: None
    """Called for each run whose publication has been finished."""

    def from_journal(self, store: Store) -> None:
        """Recover the run in that store's journal, if there is one."""
        if recovered := recover(store, self.context, self.session):
            run, finished = recovered
            if finished:
                self.finished(store, run)
            self._announce(run, finished=finished)

    def from_elsewhere(self, sinks: Mapping[str, Any], *, adopting: bool = False) -> None:
        """Recover the runs that wrote to these outputs, and that our own journal did not know."""
        for store in self.store.nearby("journal.json" if self.store.state.exists() else "*.json"):
            if self._was_ours(store):
                self._take_over(store)
        ours: set[Standing] = _MAYBE_OURS if adopting else {"same"}
        found = Leftovers.find(self.plan, sinks, self.session)
        stores = [self._store_of(left) for left in found if self._is_ours(left, {*ours, "gone"})]
        for store in filter(None, stores):
            self._take_over(store)
        for left in Leftovers.find(self.plan, sinks, self.session) if any(stores) else found:
            if self._is_ours(left, ours):
                if self._store_of(left) is None:  # Or else its run is in progress.
                    self._recover(left)
            elif left.has_positions and self._is_ours(left, _MAYBE_OURS) and left.shown():
                # Its pipeline may live on elsewhere, and need what is left in order to recover. But
                # its positions have to be up to date, for us to ask whether they are ours.
                left.complete(left.outputs)

    def _is_ours(self, left: Leftovers, standings: Collection[Standing]) -> bool:
        if left.owner.name == self.store.name:
            return True
        return bool(left.journal) and self.store.owner.standing(left.owner) in standings

    def _was_ours(self, store: Store) -> bool:
        try:
            journal, state = Journal.load(store), State.load(store)
        except (CommandError, OSError):
            return False  # The damage is for its own pipeline to report.
        loads = [entry.load for entry in journal.entries] if journal else state.delivered.values()
        ours = [output.sink.config for output in self.plan.datasets(WRITE) if output.sink]
        owner = Saved(store.name, state.positions, store=store).owner
        standing = self.store.owner.standing(owner) if loads and owner.file else None
        same_outputs = (load["config"] in ours for load in loads)
        return standing == "same" or (standing == "gone" and all(same_outputs))

    def _take_over(self, store: Store) -> None:
        """Recover from another store's journal, and take over what it delivered, as its retry."""
        with ExitStack() as stack:
            try:
                stack.enter_context(store.locked())
            except BlockingIOError:
                return  # Its run is in progress.
            self.from_journal(store)
            theirs, ours = State.load(store), State.load(self.store)
            if theirs.delivered and not ours.delivered:
                state = ours.delivering(theirs.delivered, theirs.fingerprint, theirs.hashes)
                state.save(self.store)
                theirs.with_nothing_to_retry().save(store)

    def _store_of(self, left: Leftovers) -> Store | None:
        """The other store whose journal knows these leftovers, if it can be reached."""
        if left.owner.state in ("", self.store.owner.state):
            return None
        store = self.store.other(Path(left.owner.state), Path(left.owner.project))
        try:
            journal = Journal.load(store)
        except (CommandError, OSError):
            return None
        return store if journal and journal.run == left.run else None

    def _recover(self, left: Leftovers) -> None:
        shown = left.shown()
        # With the run's record here the folder was not lost, so its journal was removed on purpose.
        finishing = bool(shown) and not self.store.run_folder(left.run).exists()
        left.complete(left.outputs if finishing else shown)
        if finishing and left.journal.get("fingerprint"):
            self._note_delivery(left, shown)
        left.forget()
        if finishing or not shown:
            self._announce(left.run, finished=finishing)

    def _note_delivery(self, left: Leftovers, shown: list[Dataset]) -> None:
        """Record what was delivered, so that a retry appends only to outputs that are behind."""
        journals = (publication.journal for publication in left.by_output.values())
        loads = {journal["dataset"]: journal["load"] for journal in journals}
        hashes = left.journal["fingerprint"], left.journal["hashes"]
        State.load(self.store).delivering(loads, *hashes).save(self.store)
        behind = set(left.journal["appended"]) - {*loads, *(dataset.id for dataset in shown)}
        for output in self.plan.datasets(WRITE):
            if output.id in behind:
                message = (
                    f"{output.title} may be behind: its rows of run {left.run} were lost with the "
                    "state folder, and it gets them only from a run of the same input"
                )
                self.session.notify(output.place.diagnostic(message, "io-failure", "warning"))

    def _announce(self, run: str, *, finished: bool) -> None:
        fate = "its publication is now finished" if finished else "what it left is now cleared"
        self.session.notify(Diagnostic(f"run {run} was cut short; {fate}", severity="notice"))
