"""One run, from its lock to its record."""

import logging
import math
import time
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic
from etlrelay.hooks import Event
from etlrelay.plugins import Context
from etlrelay.progress import show_progress
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_arrow.tables import NeedsAllRows
from etlrelay_flow.checking.backend import Mover
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.plan import WRITE, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.positions.bookmarks import Bookmarks
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.recovery import Recovery
from etlrelay_flow.publishing.retrying.retry import RestartRun, hash_version, require_whole_retry
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.reporting.checked_plan import CheckedPlan
from etlrelay_flow.running.checkpoints import Checkpoints
from etlrelay_flow.running.connecting import (
    acknowledge,
    build,
    check_sinks,
    connect_sources,
    identify,
)
from etlrelay_flow.running.drift import ColumnsGrew, Seen
from etlrelay_flow.running.expectations import Expectations
from etlrelay_flow.running.following import Following
from etlrelay_flow.running.pace import Pace
from etlrelay_flow.running.parents import Parents
from etlrelay_flow.running.reading import Feed, Reading
from etlrelay_flow.running.records import Record
from etlrelay_flow.running.rejected_keys import RejectedKeys
from etlrelay_flow.running.runner import Runner, Wiring
from etlrelay_flow.running.shortcuts import Shortcuts
from etlrelay_flow.running.task import Task
from etlrelay_flow.streaming.signals import stopping_gently

_logger = logging.getLogger("etlrelay.run")

PHASES = 4
"""Those of `Run.phases`: move and prepare, write the journal, commit, and clear up."""


@dataclass(frozen=True)
class RunOptions:
    """How a plan is run."""

    from_start: bool = False
    """Whether the sources' positions are forgotten."""
    until_caught_up: bool = False
    later_plan: Plan | None = None
    """The plan for a stream's later checkpoints, where the first one empties the outputs."""
    start_backend: Callable[[Checker, Session], AbstractContextManager[Mover]] | None = None
    """With none, the steps run in this process."""
    among_others: bool = False
    """Whether the command has more runs. Until all have succeeded, running it again is a retry."""
    show: Callable[..., AbstractContextManager[None]] = show_progress
    shared: dict[Hashable, Any] | None = None
    """The `Publication.shared` of runs that commit together. Their caller holds a lock for all."""
    command: str = "run"
    """What its record calls it."""
    accept_row_change: bool = False
    bookmarks: type[Bookmarks] = Bookmarks
    """What decides on the positions that it starts from, and stores."""


class Run:
    """Recovers, connects, moves the rows, publishes, and fills in `report`."""

    def __init__(
        self,
        checker: Checker,
        context: Context,
        store: Store,
        session: Session,
        report: Report,
        options: RunOptions | None = None,
    ) -> None:
        self._options = options = options or RunOptions()
        command = "full refresh" if options.from_start else options.command
        self.record = Record(checker.plan, store, session, report, command)
        self._expected = Expectations(
            checker.plan, self.record.earlier, session, is_usual=command == "run"
        )
        self.id = self.record.id
        self._checker, self._context, self._plan = checker, context, checker.plan
        self._store, self._session, self._report = store, session, report
        on_finished = partial(self.record.amend, "recovered")
        self._recovery = Recovery(self._plan, store, context, session, on_finished)
        self.tasks: Mapping[str, Task] = {}

    @property
    def plan(self) -> CheckedPlan:
        """The plan, with the columns that are known by now."""
        return CheckedPlan(self._plan, self._checker.shapes, self._context)

    def execute(self) -> None:
        """Run the plan; CommandError if it fails."""
        for _ in self.phases():
            pass

    def phases(self) -> Iterator[None]:
        """The same, with a pause between its phases."""
        state_folder = f"the state folder {self._store.folder}"
        lock = self._store.locked() if self._options.shared is None else nullcontext()
        with blame(self._session, Place(), state_folder), lock:
            self._tell("run_started", profile=self._plan.profile)
            try:
                with self.record.kept():
                    self._recovery.from_journal(self._store)
                    checkpoints = yield from self._attempts()
            except BaseException as error:
                errors = error.diagnostics if isinstance(error, CommandError) else ()
                self._tell("run_failed", diagnostics=list(map(self._session.record, errors)))
                raise
            self._tell("run_succeeded", datasets=self._report.datasets)
            if checkpoints is not None and not self._options.among_others:
                checkpoints.acknowledge()

    def _attempts(self) -> Generator[None, None, Checkpoints | None]:
        """Run, and start again if a guess about a retry, the types or a mirror proves wrong.

        Nothing has been published by then.
        """
        if self._plan.is_part:
            require_whole_retry(self._plan, State.load(self._store))
        spread = self._options.start_backend is not None
        following = Following(self._plan, self._context, self._session, spread=spread)
        if following.plan is not self._plan:
            self._plan = following.plan
            self._checker = self._checker.anew(self._plan)
        seen, shortcuts = dict[str, Seen](), Shortcuts(self._plan)
        while True:
            try:
                checkpoints = yield from self._move_and_publish(seen, following, shortcuts)
            except (RestartRun, ColumnsGrew, NeedsAllRows) as reason:
                if isinstance(reason, ColumnsGrew):
                    seen[reason.dataset] = reason.seen
                    self._checker.findings.drop_errors()
                elif isinstance(reason, NeedsAllRows):
                    following.start_over(reason)
            except Exception:
                # Whatever has failed, a wrongly guessed type may be why.
                if not shortcuts.is_unproven:
                    raise
                _logger.info("%s: starting over, with the types of all rows", self._plan.name)
                shortcuts.stop_guessing()
                self._checker.findings.drop_errors()
            else:
                following.conclude(self._report)
                return checkpoints
            self._checker = self._checker.anew(self._plan)

    def _move_and_publish(
        self, seen: Mapping[str, Seen], following: Following, shortcuts: Shortcuts
    ) -> Generator[None, None, Checkpoints | None]:
        checker, session, live = self._checker, self._session, self._checker.extents.live
        with ExitStack() as stack:
            stack.enter_context(self._store.empty_scratch())
            stack.enter_context(stopping_gently(session) if live else nullcontext())
            written, store = self._plan.datasets(WRITE), self._store
            sinks = {out.id: build(out, out.sink, self._context, session) for out in written}
            self._recovery.from_elsewhere(sinks)
            ledger = Ledger(self._plan, sinks, store, session)
            feeds: dict[str, Feed] = {}
            from_start, mirrored = self._options.from_start, following.mirrored
            bookmarks_by = partial(
                self._options.bookmarks, ledger, mirrored=mirrored, from_start=from_start
            )
            if start_backend := self._options.start_backend:
                mover = stack.enter_context(start_backend(checker, session))
                bookmarks = bookmarks_by(mover.identify)
                read = mover.connect(bookmarks.start)
            else:
                here = partial(identify, context=self._context, session=session)
                bookmarks = bookmarks_by(here)
                options = bookmarks.start, list(sinks.values()), self._options.until_caught_up, seen
                shortcuts.plain = hash_version(ledger.state) == 1
                given = checker, self._context, session, stack, *options
                read = feeds = connect_sources(*given, shortcuts=shortcuts)
            following.connect(checker, sinks, bookmarks.start)
            critical = (dataset.id for dataset in written if dataset.critical)
            check_sinks(checker, {name: sinks[name] for name in critical}, session)
            for source in feeds.values() if checker.findings.errors() else ():
                with suppress(Exception):  # The errors that are known already say more.
                    source.look_ahead()
            checker.findings.raise_if_errors(session)
            if any(feed.idle for feed in read.values()):
                self._report.datasets.update({name: {"rows_read": 0} for name in read})
                for node in self._plan.nodes:
                    if node.kind == WRITE and node.dataset:
                        entry = self._report.datasets.setdefault(node.dataset.id, {})
                        entry |= {"rows_written": 0, "status": "skipped"}
                self._expected.judge({}, accept_row_change=self._options.accept_row_change)
                session.notify(Diagnostic("there is nothing to read yet", severity="notice"))
                for feed in (feed for feed in read.values() if feed.position is not None):
                    # The run that published it may have been cut short before it could tell.
                    acknowledge(feed.dataset, feed.source, feed.position, session)
                return None

            backend = mover.name if start_backend else ""
            checkpoints = Checkpoints(
                self.id,
                self.plan,
                sinks,
                read,
                bookmarks,
                store,
                session,
                self._tell,
                backend,
                following.open_output,
                self._options.shared,
            )
            stack.callback(checkpoints.close)
            stack.callback(self._count, read, checkpoints)
            rejected = RejectedKeys(
                checker, partial(following.keep, checkpoints.keep), following.keys
            )
            wiring = Wiring(
                partial(following.writer, checkpoints.open_output),
                checkpoints.restore,
                rejected.take,
                self._tell,
                self._expected.tapping(Parents(checker, checkpoints.keep, session).taps),
                digest=checkpoints.digest,
                record_folder=store.run_folder(self.id),
                on_chunk=partial(following.hear, checkpoints.keep),
            )
            runner = Runner(checker, self._context, session, wiring)
            self.tasks = runner.tasks
            checkpoints.open()
            pace = Pace(feeds[name] for name in live)
            with self._options.show(checkpoints.counts, pace.describe):
                with closing(runner):
                    if live:
                        self._stream(runner, feeds, checkpoints)
                        return checkpoints
                    if start_backend:
                        mover.move(checkpoints, runner.tasks, self._tell)
                    else:
                        runner.run(feeds)
                        shortcuts.stop_guessing()
                    accept = self._options.accept_row_change
                    self._expected.judge(runner.tasks, accept_row_change=accept)
                    rejected.finish(runner.tasks)
                    following.settle()
                    positions = checkpoints.positions()
                yield from checkpoints.publishing(positions)
        return checkpoints

    def _stream(self, runner: Runner, feeds: Mapping[str, Feed], checkpoints: Checkpoints) -> None:
        """Publish a checkpoint now and then, until the sources end or the run is asked to stop."""

        def checkpoint() -> None:
            if is_due := runner.ready_for_checkpoint() and checkpoints.due:
                checkpoints.publish(checkpoints.positions())
                writes = (task for task in runner.tasks.values() if task.node.kind == WRITE)
                ended = [task.node.dataset for task in writes if task.finished]
                plan = self._options.later_plan or self._plan
                checkpoints.go_on(plan, [dataset.id for dataset in ended if dataset])
            self._count(feeds, checkpoints)
            self.record.checkpoint(has_moved=is_due)

        try:
            runner.run(feeds)
        except KeyboardInterrupt:
            if self._session.stopping.is_set():
                return  # No message has been read, so there is nothing to finish.
            raise
        live = [feed for name, feed in feeds.items() if name in self._checker.extents.live]
        began = [feed.position for feed in live]
        every, most_rows = self._plan.checkpoint_every, self._plan.checkpoint_rows or math.inf
        next_time, next_rows = time.monotonic() + every, most_rows
        for turn, _ in enumerate(runner.turns(live), 1):
            if self._session.stopping.is_set():
                break
            # A source that starts from "now" has to find the same place again after a crash.
            placed = turn == len(live) and any(
                was is None and feed.position and not feed.rows
                for was, feed in zip(began, live, strict=True)
            )
            rows = sum(feed.rows for feed in live)
            if placed or time.monotonic() >= next_time or rows >= next_rows:
                checkpoint()
                next_time, next_rows = time.monotonic() + every, rows + most_rows
        checkpoint()

    def _count(self, feeds: Mapping[str, Reading], checkpoints: Checkpoints) -> None:
        datasets = self._report.datasets
        datasets.update({name: {"rows_read": feed.rows} for name, feed in feeds.items()})
        for name, feed in feeds.items():
            datasets[name] |= {"excluded": sorted(feed.excluded)} if feed.excluded else {}
            datasets[name] |= {} if feed.lag is None else {"lag_rows": feed.lag}
        for name, written in checkpoints.outcomes().items():
            datasets[name] = datasets.get(name, {}) | written
        for dataset in (node.dataset for node in self._plan.nodes if node.dataset):
            if dataset.captured is not None:
                written = {"rows_written": sum(map(len, dataset.captured)), "status": "captured"}
                datasets[dataset.id] = datasets.get(dataset.id, {}) | written
        for name, newest in self._expected.newest().items():
            datasets[name]["newest"] = newest
        self._report.steps.update({name: task.counts() for name, task in self.tasks.items()})

    def _tell(self, kind: str, **details: object) -> None:
        for node in self._plan.nodes if "dataset" in details else ():
            writes = node.kind == WRITE and node.dataset and node.dataset.id == details["dataset"]
            if writes and (edge := self._plan.made_by(node)):
                details["output"] = self._plan.identity(edge)
        details |= {"table": self._plan.table} if self._plan.table is not None else {}
        event = Event(kind, self._plan.name, {"run": self.id, **details}, self.plan)
        self._session.hooks.emit(event)
