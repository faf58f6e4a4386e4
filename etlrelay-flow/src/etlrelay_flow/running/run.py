"""One run, from its lock to its record."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic
from etlrelay.hooks import Event
from etlrelay.plugins import Context
from etlrelay.progress import show_progress
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_flow.checking.backend import Mover
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.plan import WRITE, Plan
from etlrelay_flow.publishing.positions.bookmarks import Bookmarks, Identify
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.recovery import Recovery
from etlrelay_flow.publishing.retrying.retry import RestartRun
from etlrelay_flow.publishing.store import Store, new_run_id, read_records, save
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
from etlrelay_flow.running.pace import Pace
from etlrelay_flow.running.reading import Feed, Reading
from etlrelay_flow.running.rejected_keys import RejectedKeys
from etlrelay_flow.running.runner import Runner, Wiring
from etlrelay_flow.running.task import Task
from etlrelay_flow.streaming.signals import stopping_gently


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
        self.id = new_run_id()
        self._checker, self._context, self._plan = checker, context, checker.plan
        self._store, self._session, self._report = store, session, report
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._options = options or RunOptions()
        on_finished = partial(self._amend, "recovered")
        self._recovery = Recovery(self._plan, store, context, session, on_finished)
        self.tasks: Mapping[str, Task] = {}

    @property
    def plan(self) -> CheckedPlan:
        """The plan, with the columns that are known by now."""
        return CheckedPlan(self._plan, self._checker.shapes, self._context)

    @property
    def attempt(self) -> int:
        """1, and one more for each run just before this one that did not succeed."""
        records = self._store.records(self._session.notify)
        earlier = (record["status"] for record in records if record["id"] != self.id)
        failed = takewhile(lambda status: status in ("failed", "interrupted"), earlier)
        return 1 + len(list(failed))

    def execute(self) -> None:
        """Run the plan; CommandError if it fails."""
        state_folder = f"the state folder {self._store.folder}"
        with blame(self._session, Place(), state_folder), self._store.locked():
            self._tell("run_started", profile=self._plan.profile)
            try:
                self._record("running")
                self._recover()
                checkpoints = self._attempts()
            except BaseException as error:
                errors = error.diagnostics if isinstance(error, CommandError) else ()
                self._record("failed" if isinstance(error, Exception) else "interrupted", errors)
                self._tell("run_failed", diagnostics=list(map(self._session.record, errors)))
                raise
            self._record("succeeded")
            self._store.prune()
            self._tell("run_succeeded", datasets=self._report.datasets)
            if checkpoints is not None:
                checkpoints.acknowledge()

    def _recover(self) -> None:
        # No other run holds the lock, so one whose record says that it is running was killed.
        earlier = [folder.name for folder in self._store.run_folders() if folder.name != self.id]
        for run in earlier[-1:]:
            self._amend("interrupted", self._store, run, only_if="running")
        self._recovery.from_journal(self._store)

    def _amend(self, status: str, store: Store, run: str, only_if: str | None = None) -> None:
        file = store.run_folder(run) / "record.json"
        for record in read_records([file], self._session.notify):
            if only_if in (None, record["status"]):
                self._save(file, record | {"status": status})

    def _attempts(self) -> Checkpoints | None:
        """Run, and start again if a guess about a retry or the columns proves wrong.

        Nothing has been published by then.
        """
        seen: dict[str, Seen] = {}
        while True:
            try:
                return self._move_and_publish(seen)
            except (RestartRun, ColumnsGrew) as reason:
                if isinstance(reason, ColumnsGrew):
                    seen[reason.dataset] = reason.seen
                    self._checker.findings.drop_errors()
                self._checker = self._checker.anew(self._plan)

    def _move_and_publish(self, seen: Mapping[str, Seen]) -> Checkpoints | None:
        checker, session, live = self._checker, self._session, self._checker.extents.live
        with ExitStack() as stack:
            stack.enter_context(self._store.empty_scratch())
            stack.enter_context(stopping_gently(session) if live else nullcontext())
            written, store = self._plan.datasets(WRITE), self._store
            sinks = {out.id: build(out, out.sink, self._context, session) for out in written}
            self._recovery.from_elsewhere(sinks)
            ledger = Ledger(self._plan, sinks, store, session)
            feeds: dict[str, Feed] = {}
            if start_backend := self._options.start_backend:
                mover = stack.enter_context(start_backend(checker, session))
                bookmarks = self._bookmarks(ledger, mover.identify)
                read = mover.connect(bookmarks.start)
            else:
                here = partial(identify, context=self._context, session=session)
                bookmarks = self._bookmarks(ledger, here)
                options = bookmarks.start, list(sinks.values()), self._options.until_caught_up, seen
                read = feeds = connect_sources(checker, self._context, session, stack, *options)
            critical = (dataset.id for dataset in written if dataset.critical)
            check_sinks(checker, {name: sinks[name] for name in critical}, session)
            for source in feeds.values() if checker.findings.errors() else ():
                with suppress(Exception):  # The errors that are known already say more.
                    source.look_ahead()
            checker.findings.raise_if_errors(session)
            if any(feed.idle for feed in read.values()):
                self._report.datasets.update({name: {"rows_read": 0} for name in read})
                session.notify(Diagnostic("there is nothing to read yet", severity="notice"))
                for feed in (feed for feed in read.values() if feed.position is not None):
                    # The run that published it may have been cut short before it could tell.
                    acknowledge(feed.dataset, feed.source, feed.position, session)
                return None

            backend = mover.name if start_backend else ""
            checkpoints = Checkpoints(
                self.id, self.plan, sinks, read, bookmarks, store, session, self._tell, backend
            )
            stack.callback(checkpoints.close)
            stack.callback(self._count, read, checkpoints)
            rejected = RejectedKeys(checker, checkpoints.keep)
            wiring = Wiring(
                checkpoints.open_output,
                checkpoints.restore,
                rejected.take,
                self._tell,
                digest=checkpoints.digest,
                record_folder=store.run_folder(self.id),
            )
            runner = Runner(checker, self._context, session, wiring)
            self.tasks = runner.tasks
            checkpoints.open()
            with show_progress(checkpoints.counts, Pace(feeds[name] for name in live).describe):
                with closing(runner):
                    if live:
                        self._stream(runner, feeds, checkpoints)
                        return checkpoints
                    if start_backend:
                        mover.move(checkpoints, runner.tasks, self._tell)
                    else:
                        runner.run(feeds)
                    rejected.finish(runner.tasks)
                    positions = checkpoints.positions()
                checkpoints.publish(positions)
        return checkpoints

    def _bookmarks(self, ledger: Ledger, identify: Identify) -> Bookmarks:
        return Bookmarks(ledger, identify, from_start=self._options.from_start)

    def _stream(self, runner: Runner, feeds: Mapping[str, Feed], checkpoints: Checkpoints) -> None:
        """Publish a checkpoint now and then, until the sources end or the run is asked to stop."""

        def checkpoint() -> None:
            if runner.ready_for_checkpoint() and checkpoints.due:
                checkpoints.publish(checkpoints.positions())
                writes = (task for task in runner.tasks.values() if task.node.kind == WRITE)
                ended = [task.node.dataset for task in writes if task.finished]
                plan = self._options.later_plan or self._plan
                checkpoints.go_on(plan, [dataset.id for dataset in ended if dataset])
                self._count(feeds, checkpoints)
                self._record("running")

        try:
            runner.run(feeds)
        except KeyboardInterrupt:
            if self._session.stopping.is_set():
                return  # No message has been read, so there is nothing to finish.
            raise
        live = [feed for name, feed in feeds.items() if name in self._checker.extents.live]
        began = [feed.position for feed in live]
        next_one = time.monotonic() + self._plan.checkpoint_every
        for turn, _ in enumerate(runner.turns(live), 1):
            if self._session.stopping.is_set():
                break
            # A source that starts from "now" has to find the same place again after a crash.
            placed = turn == len(live) and any(
                was is None and feed.position and not feed.rows
                for was, feed in zip(began, live, strict=True)
            )
            if placed or time.monotonic() >= next_one:
                checkpoint()
                next_one = time.monotonic() + self._plan.checkpoint_every
        checkpoint()

    def _count(self, feeds: Mapping[str, Reading], checkpoints: Checkpoints) -> None:
        datasets = self._report.datasets
        datasets.update({name: {"rows_read": feed.rows} for name, feed in feeds.items()})
        for name, written in checkpoints.outcomes().items():
            datasets[name] = datasets.get(name, {}) | written
        self._report.steps.update({name: task.counts() for name, task in self.tasks.items()})

    def _record(self, status: str, errors: tuple[Diagnostic, ...] = ()) -> None:
        diagnostics = (*self._session.diagnostics, *errors)
        record = {
            "id": self.id,
            "pipeline": self._store.key,
            "name": self._plan.name,
            "profile": self._plan.profile,
            "parameters": dict(self._plan.parameters),
            "status": status,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 3),
            **vars(self._report),
            "diagnostics": list(map(self._session.record, diagnostics)),
        }
        self._save(self._store.run_folder(self.id) / "record.json", record)

    def _save(self, file: Path, record: dict[str, Any]) -> None:
        """Save a run's record. A failure is only a warning, since history never stops a load."""
        try:
            save(file, record)
        except OSError as error:
            message = f"a run's record was not saved in {file.parents[1]}: {error.strerror}"
            self._session.notify(Diagnostic(message, "io-failure", "warning"))

    def _tell(self, kind: str, **details: object) -> None:
        for node in self._plan.nodes if "dataset" in details else ():
            writes = node.kind == WRITE and node.dataset and node.dataset.id == details["dataset"]
            if writes and (edge := self._plan.made_by(node)):
                details["output"] = self._plan.identity(edge)
        event = Event(kind, self._plan.name, {"run": self.id, **details}, self.plan)
        self._session.hooks.emit(event)
