"""Following one log, in rounds.

A round takes every table to one point between two of the source's transactions. The tables that
have changed are published together. An idle one saves its position only now and then, and the log
is told of the oldest that is saved.
"""

import time
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from etlrelay.diagnostics import Diagnostic, quoted
from etlrelay.session import Session
from etlrelay_arrow.changes import Changes, Log, LogRequest
from etlrelay_arrow.tables import NeedsAllRows
from etlrelay_flow.api.each_table import DEFAULT_JOBS, Board, TableOutcome, attending
from etlrelay_flow.api.subscriptions import Subscription, log_request, source_of, subscriptions_of
from etlrelay_flow.findings import blame
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build
from etlrelay_flow.running.run import PHASES

_MOST_ATTEMPTS = 4
_IDLE = {"status": "succeeded", "load": "log", "rows_read": 0, "rows_written": 0}
_IDLE_SHARE = 0.1
"""The share of a stream's time that may go to saving the positions of idle tables."""


class Rounds:
    """The subscriptions to one log. `subscribe`, then `next` as often as wanted, and `close`."""

    def __init__(
        self, source: str, loader: Loader, plan: Plan, board: Board, session: Session
    ) -> None:
        self._source, self._loader, self._plan = source_of(plan, source), loader, plan
        self._board, self._session = board, session
        self._subscriptions: dict[str, Subscription] = {}
        self._tables: dict[str, list[str]] = {}
        """By the label of each table, those of its subscriptions."""
        self._failed: set[str] = set()
        self._saved_at: dict[str, float] = {}
        self._is_part, self._take_turns = bool(loader.request.only), False
        self._log: Log | None = None

    @property
    def caught_up(self) -> bool:
        return self._log is None or self._log.caught_up

    @property
    def left_behind(self) -> str | None:
        return None if self._log is None else self._log.left_behind

    @property
    def labels(self) -> Collection[str]:
        """Those of the tables that are followed."""
        return self._tables.keys()

    def subscribe(
        self, tables: Sequence[Table], *, take_turns: bool, recovers: bool = True
    ) -> None:
        """Follow these tables, and no others."""
        self._take_turns = take_turns
        for label in self._tables.keys() - {table.label for table in tables}:
            self._drop(label)
        for table in (table for table in tables if table.label not in self._tables):
            outcome, found = TableOutcome(table), list[Subscription]()
            with attending(outcome, self._loader, self._session) as (loader, session):
                plan, store = loader.plan(), Store.of(loader.request)
                loader.findings.raise_if_errors(session)
                found = subscriptions_of(table, loader, plan, store)
                for one in found:
                    one.find_position(loader, session, recovers=recovers)
            self._board.take(outcome)
            self._is_part |= outcome.has_failed  # Its position is not known.
            self._tables[table.label] = [one.table.label for one in found]
            self._subscriptions |= {} if outcome.has_failed else {s.table.label: s for s in found}

    def foresee(self) -> None:
        """Put in the report how each table would be loaded."""
        for name, changes in self._ask(lambda log: log.foresee).items():
            one = self._subscriptions[name]
            if self._goes_on(one, changes):
                why = one.reason(changes)
                entry = {"load": "whole" if why else "log", "reason": why or "it follows the log"}
                self._board.take(TableOutcome(one.table, {"status": "ready", **entry}))

    def next(self) -> None:
        """One round. If it is the last of a run `--until-caught-up`, all positions are saved."""
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            due = self._ask(lambda log: log.read)
            for label, names in list(self._tables.items()):
                if any(n in self._subscriptions and n not in {*due, *self._failed} for n in names):
                    self._drop(label)
            due = {n: one for n, one in due.items() if self._goes_on(self._subscriptions[n], one)}
            if self._deliver(due, may_retry=attempt < _MOST_ATTEMPTS):
                break
        if self._log is not None and not self._is_part:
            kept = (one for one in self._subscriptions.values() if one.wants != "whole")
            with self._blaming():
                self._log.acknowledge([one.published for one in kept if one.published])

    def wait(self, seconds: float) -> None:
        if self._log is not None:
            with self._blaming():
                self._log.wait(seconds)

    def close(self) -> None:
        if self._log is not None:
            self._log.close()

    def _ask(self, method: Any) -> Mapping[str, Changes]:
        active = {n: one for n, one in self._subscriptions.items() if n not in self._failed}
        subscribers = {n: one.subscriber(self._loader, self._session) for n, one in active.items()}
        if not subscribers:
            return {}
        with self._blaming():
            self._log = self._log or next(iter(subscribers.values())).source.log(self._request())
            prunes = not (self._is_part or self._failed)
            found: Mapping[str, Changes] = method(self._log)(subscribers, are_all=prunes)
        return found

    def _request(self) -> LogRequest:
        request = log_request(self._source, self._plan, self._loader, self._session)
        saved = [position for one in self._subscriptions.values() for position in one.saved]
        return replace(request, positions=saved, endless=not self._loader.request.until_caught_up)

    def _goes_on(self, one: Subscription, changes: Changes) -> bool:
        """Pass on what the log has to say of it."""
        outcome = TableOutcome(one.table)
        with attending(outcome, self._loader, self._session) as (_, session):
            warnings = [*changes.warnings]
            warnings += [f"it is read whole after any change, since {one.obstacle}"] * bool(
                one.obstacle
            )
            for warning in warnings:
                message = f"{one.source.title}: {warning}"
                session.notify(one.source.place.diagnostic(message, None, "warning"))
            if changes.fault:
                raise ValueError(changes.fault)
        self._take(outcome)
        return not outcome.has_failed

    def _deliver(self, due: Mapping[str, Changes], *, may_retry: bool) -> bool:
        """False if the round has to be read again. New tables go last, as they are then level."""
        groups: dict[str, list[Subscription]] = {"together": [], "alone": [], "new": [], "idle": []}
        for name, changes in due.items():
            one = self._subscriptions[name]
            if changes.why_whole and one.is_new:
                groups["new"].append(one)
            elif changes.why_whole or changes.any_rows or (changes.altered and not one.obstacle):
                groups["together" if self._can_join(one) else "alone"].append(one)
            else:
                one.position = changes.position
                self._board.take(TableOutcome(one.table, _IDLE))
                groups["idle"] += [one] * (one.wants != "whole" and one.position != one.published)
        for group in (groups["together"], *([one] for one in groups["alone"])):
            if not self._publish(group, due, may_retry):
                return False
        is_over = self._loader.request.until_caught_up and self.caught_up
        is_over &= not self._session.stopping.is_set()
        self._publish_each([*groups["new"], *groups["idle"] * is_over], due, may_retry)
        if not is_over:
            self._save_idle(groups["idle"], due, may_retry)
        return all(one.position or name in self._failed for name, one in self._of(due).items())

    def _of(self, names: Collection[str]) -> dict[str, Subscription]:
        return {name: self._subscriptions[name] for name in names}

    def _can_join(self, one: Subscription) -> bool:
        """Not with another source, which may make it start again; nor if outputs are shared."""
        others = (other for other in self._subscriptions.values() if other is not one)
        shares = self._take_turns and any(_destinations(one) & _destinations(o) for o in others)
        return len(one.plan.datasets(READ)) == 1 and not shares

    def _publish(
        self, group: Sequence[Subscription], due: Mapping[str, Changes], may_retry: bool
    ) -> bool:
        """Take all through each phase in turn, so that tables of one database commit as one.

        A table that cannot be loaded or altered is left behind. Any other failure ends the run.
        """
        shared: dict[Hashable, Any] = {}
        outcomes = [TableOutcome(one.table) for one in group]
        with ExitStack() as stack:
            runs = []
            for one, outcome in zip(group, outcomes, strict=True):
                given = due[one.table.label], outcome, self._loader, self._session, _unseen, shared
                runs.append((one, outcome, stack.enter_context(closing(one.publishing(*given)))))  # type: ignore[type-var]
            # The last phase unwinds what the others have set up, and so goes backwards.
            for one, outcome, run in (*runs * (PHASES - 1), *reversed(runs)):
                if not self._step(one, outcome, run, may_retry):
                    break
            else:
                for outcome in outcomes:
                    self._take(outcome)
                return True
        if outcome.has_failed:
            self._take(outcome)
            if not (due[one.table.label].why_whole or due[one.table.label].altered):
                self._board.raise_if_failed()
        return False

    def _step(self, one: Subscription, outcome: TableOutcome, run: Any, may_retry: bool) -> bool:
        try:
            next(run, None)
        except NeedsAllRows as reason:
            one.reload(str(reason))
            if not may_retry:
                with attending(outcome, self._loader, self._session):
                    raise ValueError(f"it could not be loaded, since {reason}; run again") from None
            return False
        return not outcome.has_failed

    def _alone(
        self, one: Subscription, due: Mapping[str, Changes], may_retry: bool
    ) -> TableOutcome:
        outcome, label = TableOutcome(one.table), one.table.label
        show = partial(self._board.showing, label)
        run = one.publishing(due[label], outcome, self._loader, self._session, show)
        for _ in range(PHASES):
            if not self._step(one, outcome, run, may_retry):
                break
        self._note(outcome)
        return outcome

    def _publish_each(
        self, group: Sequence[Subscription], due: Mapping[str, Changes], may_retry: bool
    ) -> None:
        jobs = 1 if self._take_turns else self._loader.request.jobs or DEFAULT_JOBS
        if tables := [one.table for one in group]:
            self._board.work_through(
                lambda table: self._alone(self._subscriptions[table.label], due, may_retry),
                max(1, min(jobs, len(tables))),
                tables,
            )

    def _save_idle(
        self, idle: Sequence[Subscription], due: Mapping[str, Changes], may_retry: bool
    ) -> None:
        """Those that have waited longest, for as long as there is time."""
        period, started = self._plan.checkpoint_every, time.monotonic()
        for one in sorted(idle, key=lambda one: self._saved_at.get(one.table.label, 0)):
            if started - self._saved_at.get(one.table.label, 0) < 2 * period:
                return
            self._board.take(self._alone(one, due, may_retry))
            if time.monotonic() - started > max(period, 1) * _IDLE_SHARE:
                return

    def _take(self, outcome: TableOutcome) -> None:
        self._note(outcome)
        self._board.take(outcome)

    def _note(self, outcome: TableOutcome) -> None:
        if outcome.has_failed:
            self._failed.add(outcome.table.label)
        elif outcome.entry:
            self._saved_at[outcome.table.label] = time.monotonic()

    def _drop(self, label: str) -> None:
        for name in self._tables.pop(label):
            self._subscriptions.pop(name, None)
        message = f"table {quoted(label)} is no longer read; what it has loaded is kept"
        self._session.notify(Diagnostic(message, severity="notice"))

    def _blaming(self) -> AbstractContextManager[None]:
        source = self._source
        explainer = build(source, source.source, self._loader.context, self._session)
        return blame(self._session, source.place, f'dataset "{source.id}"', explainer)


def _destinations(one: Subscription) -> set[str]:
    sinks = filter(None, (output.sink for output in one.plan.datasets(WRITE)))
    return {sink.traits.destination or str(sink.config) for sink in sinks}


def _unseen(*_: object) -> AbstractContextManager[None]:
    return nullcontext()
