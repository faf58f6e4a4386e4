"""Following one log, in rounds.

A round takes every table to one point between two of the source's transactions. The log is then
told of the oldest position that is saved, so it never drops what a table may still ask for.
"""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from etlrelay.diagnostics import Diagnostic, quoted
from etlrelay.session import Session
from etlrelay_arrow.changes import Changes, Log
from etlrelay_flow.api.delivering import Delivery
from etlrelay_flow.api.each_table import Board, TableOutcome, attending
from etlrelay_flow.api.subscriptions import Subscription, log_request, subscriptions_of
from etlrelay_flow.findings import blame
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.plan import Plan
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build

_FEWEST_ATTEMPTS = 4


class Rounds:
    """The subscriptions to one log. `subscribe`, then `next` as often as wanted, and `close`."""

    def __init__(
        self, source: str, loader: Loader, plan: Plan, board: Board, session: Session
    ) -> None:
        self._source, self._loader, self._plan = plan.source(source), loader, plan
        self._board, self._session = board, session
        self._tables: dict[str, list[Subscription]] = {}
        self._is_part, self._take_turns = bool(loader.request.only), False
        self._log: Log | None = None

    @property
    def caught_up(self) -> bool:
        return self._log is None or self._log.caught_up or not self._active()

    @property
    def lag_bytes(self) -> int:
        """As in `Log`."""
        return 0 if self._log is None else self._log.lag_bytes

    @property
    def left_behind(self) -> str | None:
        """As in `Log`."""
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
            outcome, self._tables[table.label] = TableOutcome(table), []
            with attending(outcome, self._loader, self._session) as (loader, session):
                plan = loader.plan()
                loader.findings.raise_if_errors(session)
                found = subscriptions_of(table, loader, plan, Store.of(loader.request))
                for one in found:
                    one.find_position(loader, session, recovers=recovers)
                self._tables[table.label] = found
            self._board.take(outcome)
            self._is_part |= outcome.has_failed  # Its position is not known.

    def foresee(self) -> None:
        """Put in the report how each table would be loaded."""
        for one, changes in self._due(reads=False).items():
            why = one.reason(changes)
            entry = {"load": "whole" if why else "log", "reason": why or "it follows the log"}
            self._board.take(TableOutcome(one.table, {"status": "ready", **entry}))

    def next(self) -> None:
        """One round. It is read again whenever a table fails, or turns out to need all its rows."""
        attempts = _FEWEST_ATTEMPTS + len(self._active())
        for left in reversed(range(attempts)):
            given = self._loader, self._board, self._session, self._take_turns
            delivery = Delivery(self._due(reads=True), *given, may_retry=left > 0)
            is_last = self._loader.request.until_caught_up and self.caught_up
            saves_all = is_last and not self._session.stopping.is_set()
            period = None if saves_all else self._plan.checkpoint_every
            if delivery.publish() and delivery.save_idle(period):
                break
        if self._log is not None and not self._is_part:
            kept = (one for own in self._tables.values() for one in own if not one.obstacle)
            with self._blaming():
                self._log.acknowledge([one.published for one in kept if one.published])

    def wait(self, seconds: float) -> None:
        if self._log is None:
            self._session.stopping.wait(seconds)
            return
        with self._blaming():
            self._log.wait(seconds)

    def close(self) -> None:
        if self._log is not None:
            self._log.close()

    def _active(self) -> dict[str, Subscription]:
        working = (one for own in self._tables.values() for one in own if not one.has_failed)
        return {one.table.label: one for one in working}

    def _due(self, *, reads: bool) -> dict[Subscription, Changes]:
        """Ask the log, and pass on what it has to say. Those that cannot go on are left out."""
        if not (active := self._active()):
            return {}
        subscribers = {n: one.subscriber(self._loader, self._session) for n, one in active.items()}
        everyone = [one for own in self._tables.values() for one in own]
        with self._blaming():
            if self._log is None:
                request = log_request(self._source, self._plan, self._loader, self._session)
                saved = [position for one in everyone for position in one.saved]
                self._log = next(iter(subscribers.values())).source.log(
                    replace(request, positions=saved)
                )
            are_all = not self._is_part and len(active) == len(everyone)
            log = self._log
            due = log.read(subscribers, are_all=are_all) if reads else log.foresee(subscribers)
        for label, own in list(self._tables.items()):
            if any(not (one.has_failed or one.table.label in due) for one in own):
                self._drop(label)
        return {
            active[n]: changes for n, changes in due.items() if self._goes_on(active[n], changes)
        }

    def _goes_on(self, one: Subscription, changes: Changes) -> bool:
        outcome, warnings = TableOutcome(one.table), [*changes.warnings]
        warnings += [f"it is read whole after any change, since {one.obstacle}"] * bool(
            one.obstacle
        )
        if warnings or changes.fault:
            with attending(outcome, self._loader, self._session) as (_, session):
                for warning in warnings:
                    one.say(warning, "warning", session)
                if changes.fault:
                    raise ValueError(changes.fault)
            self._board.take(outcome)
        one.has_failed = outcome.has_failed
        return not one.has_failed

    def _drop(self, label: str) -> None:
        del self._tables[label]
        message = f"table {quoted(label)} is no longer read; what it has loaded is kept"
        self._session.notify(Diagnostic(message, severity="notice"))

    def _blaming(self) -> AbstractContextManager[None]:
        source = self._source
        explainer = build(source, source.source, self._loader.context, self._session)
        return blame(self._session, source.place, f'dataset "{source.id}"', explainer)
