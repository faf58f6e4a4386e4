"""Publishing one round of a log.

The tables that have changed commit together. New ones go last, when the others are level with
their snapshot. An idle table has only its position to save, which it does now and then.
"""

import time
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from etlrelay.session import Session
from etlrelay_arrow.changes import Changes
from etlrelay_arrow.tables import NeedsAllRows
from etlrelay_flow.api.each_table import DEFAULT_JOBS, Board, TableOutcome, attending
from etlrelay_flow.api.subscriptions import Subscription
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import READ, WRITE
from etlrelay_flow.running.run import PHASES

_IDLE = {"status": "succeeded", "load": "log", "rows_read": 0, "rows_written": 0}
_IDLE_SHARE = 0.1
"""The share of a stream's time that may go to saving the positions of idle tables."""


@dataclass
class Delivery:
    """What is `due` to some subscriptions. Unless it `may_retry`, needing all rows is a failure."""

    due: Mapping[Subscription, Changes]
    loader: Loader
    board: Board
    session: Session
    take_turns: bool
    may_retry: bool
    _idle: list[Subscription] = field(default_factory=list)

    def publish(self) -> bool:
        """False if the round has to be read again."""
        new, changed = [], []
        for one, changes in self.due.items():
            if changes.why_whole and one.is_new:
                new.append(one)
            elif changes.why_whole or changes.any_rows or (changes.altered and not one.obstacle):
                changed.append(one)
            else:
                one.position = changes.position
                self.board.take(TableOutcome(one.table, _IDLE))
                self._idle += [one] * (not one.obstacle and one.position != one.published)
        if not all(map(self._together, _groups(changed))):
            return False
        self._each(new)
        return all(one.position or one.has_failed for one in new)

    def save_idle(self, period: float | None) -> bool:
        """Those that have waited twice the `period`, while there is time; or with None, all."""
        if period is None:
            self._each(self._idle)
        else:
            started = time.monotonic()
            for one in sorted(self._idle, key=lambda one: one.saved_at):
                is_late = time.monotonic() - started > max(period, 1) * _IDLE_SHARE
                if not is_late and started - one.saved_at > 2 * period:
                    self.board.take(self._alone(one))
        return all(one.position or one.has_failed for one in self._idle)

    def _together(self, group: Sequence[Subscription]) -> bool:
        """Take all through each phase in turn, so that the tables of one database commit as one.

        A table that cannot be loaded or altered is left behind. Any other failure ends the run.
        """
        shared: dict[Hashable, Any] = {}
        outcomes = {one: TableOutcome(one.table) for one in group}
        with ExitStack() as stack:
            runs = {}
            for one, outcome in outcomes.items():
                given = self.due[one], outcome, self.loader, self.session, lambda *_: nullcontext()
                runs[one] = stack.enter_context(closing(one.publishing(*given, shared)))
            turns = (one for _ in range(PHASES) for one in group)
            stuck = next((o for o in turns if not self._step(o, outcomes[o], runs[o])), None)
        for one in group if stuck is None else [stuck]:
            self.board.take(outcomes[one])
        if (
            stuck
            and stuck.has_failed
            and not (self.due[stuck].why_whole or self.due[stuck].altered)
        ):
            self.board.raise_if_failed()
        return stuck is None

    def _each(self, group: Collection[Subscription]) -> None:
        by_label = {one.table.label: one for one in group}
        jobs = 1 if self.take_turns else self.loader.request.jobs or DEFAULT_JOBS
        if group:
            self.board.work_through(
                lambda table: self._alone(by_label[table.label]),
                max(1, min(jobs, len(group))),
                [one.table for one in group],
            )

    def _alone(self, one: Subscription) -> TableOutcome:
        outcome, show = TableOutcome(one.table), partial(self.board.showing, one.table.label)
        run = one.publishing(self.due[one], outcome, self.loader, self.session, show)
        for _ in range(PHASES):
            if not self._step(one, outcome, run):
                break
        return outcome

    def _step(self, one: Subscription, outcome: TableOutcome, run: Iterator[None]) -> bool:
        """Do the next phase of `run`. False if that has ended it early."""
        try:
            next(run, None)
        except NeedsAllRows as reason:
            one.reload(str(reason))
            if self.may_retry:
                return False
            with attending(outcome, self.loader, self.session):
                raise ValueError(f"it could not be loaded, since {reason}; run again") from None
        one.has_failed = outcome.has_failed
        return not one.has_failed


def _groups(changed: Sequence[Subscription]) -> list[list[Subscription]]:
    """Apart go those that share an output, and those that another source may make start again."""
    places = {one: _destinations(one) for one in changed}
    users = Counter(place for own in places.values() for place in own)
    together, apart = [], []
    for one in changed:
        if len(one.plan.datasets(READ)) == 1 and all(users[place] == 1 for place in places[one]):
            together.append(one)
        else:
            apart.append([one])
    return [together, *apart]


def _destinations(one: Subscription) -> set[str]:
    sinks = filter(None, (output.sink for output in one.plan.datasets(WRITE)))
    return {f"{sink.traits.destination or sink.config} {sink.traits.label}" for sink in sinks}
