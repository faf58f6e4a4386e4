"""Some outputs that follow one table of a log: where they stand, and one run for each round."""

import time
from collections.abc import Generator, Hashable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from etlrelay.plugins import Context
from etlrelay.session import Session
from etlrelay_arrow.changes import Changes, LogRequest, Subscriber, Wants
from etlrelay_arrow.tables import FollowsSource
from etlrelay_flow.api.each_table import Show, TableOutcome, attending, entry_of
from etlrelay_flow.api.preparing import ready_to_connect
from etlrelay_flow.checking.logs import logs_of, main_outputs, split_by_kind
from etlrelay_flow.findings import Severity
from etlrelay_flow.loading.parts import ends_by_source
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.plan import WRITE, Dataset, Plan
from etlrelay_flow.publishing.owner import CHANGES
from etlrelay_flow.publishing.positions.bookmarks import Bookmarks
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.mirrored import Mirrored
from etlrelay_flow.publishing.recovery import Recovery
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build, identify, open_source
from etlrelay_flow.running.loads import needs_all_rows
from etlrelay_flow.running.run import Run, RunOptions


@dataclass(eq=False)
class Subscription:
    """The outputs of a table that append its changes, or else those that merge them."""

    table: Table
    """Its label says which, if the table has both."""
    plan: Plan
    store: Store
    takes_changes: bool
    refreshes: bool
    """Whether its next load is a full refresh."""

    saved: tuple[Any, ...] = ()
    """The positions that it had when the run began, usable or not."""
    published: Any = None
    position: Any = None
    """It is ahead of `published` while the table has had no changes."""
    why_whole: str | None = None
    obstacle: str | None = None
    """Why it can only ever be loaded whole."""
    is_new: bool = True
    has_failed: bool = False
    saved_at: float = 0
    """When this run last saved its position, by the monotonic clock."""

    @property
    def source(self) -> Dataset:
        return logs_of(self.plan)[0]

    @property
    def wants(self) -> Wants:
        if self.takes_changes or self.obstacle:
            return "changes" if self.takes_changes else "whole"
        sinks = filter(None, (output.sink for output in main_outputs(self.plan)))
        return "versions" if any(sink.traits.keeps_history for sink in sinks) else "rows"

    def subscriber(self, loader: Loader, session: Session) -> Subscriber:
        return Subscriber(
            open_source(self.source, loader.context, session), self.wants, self.position
        )

    def find_position(self, loader: Loader, session: Session, *, recovers: bool = True) -> None:
        """Ask the outputs; if it `recovers`, after finishing what an interrupted run has left."""
        context, name = loader.context, self.source.id
        ready_to_connect(self._for_load(loader), self.plan, session)
        sinks = {
            out.id: build(out, out.sink, context, session) for out in self.plan.datasets(WRITE)
        }
        with self.store.locked() if recovers else nullcontext():
            if recovers:
                recovery = Recovery(self.plan, self.store, context, session)
                recovery.from_journal(self.store)
                recovery.from_elsewhere(sinks)
            ledger = Ledger(self.plan, sinks, self.store, session)
            mirrored = Mirrored([] if self.takes_changes else [name], asks=True)
            here = partial(identify, context=context, session=session)
            bookmarks = Bookmarks(ledger, here, mirrored, from_start=self.refreshes)
        self.saved = saved_positions(ledger, name)
        self.is_new, self.position = not self.saved, bookmarks.start.get(name)
        self.published = self.position
        if not self.takes_changes:
            self.obstacle = self._obstacle(sinks)
            emptied = "the mirror is empty" if _has_lost_its_rows(ledger) else None
            asked = "a full refresh was asked for" if self.refreshes else None
            self.reload(self.obstacle or asked or mirrored.restarted.get(name) or emptied)

    def reload(self, reason: str | None) -> None:
        """If there is a reason, have the next round load the table whole."""
        if reason is not None:
            self.position, self.why_whole = None, reason

    def reason(self, changes: Changes) -> str | None:
        """Why it is loaded whole in this round, if it is."""
        if changes.why_whole and self.is_new:
            return "this is its first load"
        return changes.why_whole and (self.why_whole or self.obstacle or changes.why_whole)

    def publishing(
        self,
        changes: Changes,
        outcome: TableOutcome,
        loader: Loader,
        command: Session,
        show: Show,
        shared: dict[Hashable, Any] | None = None,
    ) -> Generator[None, None, None]:
        """As `Run.phases`. A failure ends it early, and is in `outcome`."""
        changes = replace(changes, why_whole=self.reason(changes))
        source = replace(self.source, reading=replace(self.source.reading, changes=changes))
        with attending(outcome, self._for_load(loader), command, stoppable=self.is_new) as attended:
            own, session = attended
            plan = self.plan.with_datasets({source.id: source})
            checker = ready_to_connect(own, plan, session, self.store.scratch)
            options = RunOptions(from_start=bool(changes.why_whole), show=show, shared=shared)
            run = Run(checker, own.context, self.store, session, own.request.report, options)
            yield from run.phases()
            if changes.why_whole and not (self.is_new or self.obstacle or self.refreshes):
                self._announce(changes.why_whole, session)
            outcome.entry = entry_of(plan, source.id, own.request.report)
            self.position, self.why_whole, self.saved_at = changes.position, None, time.monotonic()
            self.published, self.is_new, self.refreshes = changes.position, False, False

    def say(self, message: str, severity: Severity, session: Session) -> None:
        source = self.source
        session.notify(source.place.diagnostic(f"{source.title}: {message}", None, severity))

    def _for_load(self, loader: Loader) -> Loader:
        return replace(loader, request=replace(loader.request, full_refresh=self.refreshes))

    def _obstacle(self, sinks: dict[str, Any]) -> str | None:
        outputs = main_outputs(self.plan)
        merging = {out.id for out in outputs if isinstance(sinks[out.id], FollowsSource)}
        return next(needs_all_rows(self.plan, self.source, outputs, merging), None)

    def _announce(self, why: str, session: Session) -> None:
        self.say(f"it was read whole, since {why}", "notice", session)
        if self.why_whole and self.wants == "versions":  # Of its own reasons, the log warns itself.
            self.say("any versions since its last checkpoint are not kept", "warning", session)
        for output in main_outputs(self.plan):
            traits = output.sink.traits if output.sink else None
            if traits and not (traits.replaces_all or traits.mirrors or traits.keeps_history):
                message = f"{output.title} keeps the rows deleted meanwhile; see delete_missing"
                session.notify(output.place.diagnostic(message, None, "warning"))


def subscriptions_of(table: Table, loader: Loader, plan: Plan, store: Store) -> list[Subscription]:
    """Given the plan of `table`. A full refresh leaves its changes be, unless it may replace."""
    parts, request, found = split_by_kind(plan), loader.request, []
    for takes_changes, part in parts.items():
        is_second = takes_changes and len(parts) > 1
        own = replace(table, label=table.label + CHANGES * is_second)
        refreshes = request.full_refresh and (request.replace or not is_second)
        place = store.for_table(table.label + CHANGES * takes_changes)
        found.append(Subscription(own, part, place, takes_changes, refreshes))
    return found


def saved_positions(ledger: Ledger, source: str) -> tuple[Any, ...]:
    """Those in the outputs. The state folder's may be for other outputs, under the same names."""
    places = ledger.kept.values() or [ledger.local]
    return tuple(filter(None, (saved.position(source) for saved in places)))


def orphaned_positions(ledger: Ledger, source: str) -> list[Any]:
    """Those that the outputs hold for pipelines that are gone, as after a rename."""
    others = (saved for output in ledger.outputs_of[source] for saved in ledger.others(output))
    gone = (saved for saved in others if ledger.store.owner.standing(saved.owner) == "gone")
    return list(filter(None, (saved.position(source) for saved in gone)))


def log_request(source: Dataset, plan: Plan, loader: Loader, session: Session) -> LogRequest:
    """For the log of `source`, a dataset of the whole `plan`."""

    def say(message: str, severity: Severity) -> None:
        session.notify(source.place.diagnostic(f'dataset "{source.id}": {message}', None, severity))

    outputs = plan.only(ends_by_source(plan)[source.id]).datasets(WRITE)
    places = sorted(_place_of(output, loader.context) for output in outputs)
    return LogRequest(
        [f"{Store.of(loader.request).name} {source.id}", *places],
        endless=not loader.request.until_caught_up,
        notify=partial(say, severity="notice"),
        warn=partial(say, severity="warning"),
        stopping=session.stopping.is_set,
    )


def _place_of(output: Dataset, context: Context) -> str:
    assert output.sink is not None
    named = output.sink.component.lineage_name(replace(context, folder=output.folder))
    return output.sink.pattern or " ".join(named or [output.sink.traits.destination or output.id])


def _has_lost_its_rows(ledger: Ledger) -> bool:
    mirrors = (output for output in ledger.plan.datasets(WRITE) if output.mirrors)
    filled = (out for out in mirrors if out.id in ledger.kept and ledger.kept[out.id].is_filled)
    return any(ledger.is_empty(output) for output in filled)
