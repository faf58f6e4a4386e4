"""One run, from its lock to its record."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from typing import Any

from etlrelay.cli.progress import show_progress
from etlrelay.cli.session import Session
from etlrelay.diagnostics import CommandError, Diagnostic
from etlrelay.hooks import Event
from etlrelay.plugins import REJECTED, Context, KeepsState, Operator, WriteRequest
from etlrelay.report import Report
from etlrelay_flow.checked import CheckedPlan
from etlrelay_flow.checker import Checker
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.plan import WRITE, Node
from etlrelay_flow.publishing.journal import State, recover
from etlrelay_flow.publishing.positions import kept_by_sinks, reconcile
from etlrelay_flow.publishing.publisher import NoRetryError, Publisher
from etlrelay_flow.publishing.store import Store, load, new_run_id, save
from etlrelay_flow.running.connecting import build, check_sinks, connect_sources
from etlrelay_flow.running.reading import Feed
from etlrelay_flow.running.runner import Runner, Task
from etlrelay_flow.running.writing import Writing


class Run:
    """Recovers, connects, moves the rows, publishes, and fills in `report`."""

    def __init__(
        self, checker: Checker, context: Context, store: Store, session: Session, report: Report
    ) -> None:
        self.id = new_run_id()
        self._checker, self._context, self._plan = checker, context, checker.plan
        self._store, self._session, self._report = store, session, report
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self.tasks: Mapping[str, Task] = {}

    @property
    def plan(self) -> CheckedPlan:
        """With the columns that are known by now."""
        return CheckedPlan(self._plan, self._checker.shapes, self._context)

    @property
    def attempt(self) -> int:
        """1, and one more for each run just before this one that did not succeed."""
        earlier = (one["status"] for one in self._store.records() if one["id"] != self.id)
        return 1 + len(list(takewhile(lambda one: one in ("failed", "interrupted"), earlier)))

    def execute(self, *, from_start: bool = False) -> None:
        """Run the plan, with the sources resuming unless `from_start`; CommandError if it fails."""
        state_folder = f"the state folder {self._store.folder}"
        with blame(self._session, Place(), state_folder), self._store.locked():
            self._tell("run_started", profile=self._plan.profile)
            try:
                self._record("running")
                self._recover()
                try:
                    publisher = self._move_and_publish(from_start)
                except NoRetryError:
                    self._checker = self._checker.anew(self._plan)
                    publisher = self._move_and_publish(from_start)
            except BaseException as error:
                errors = error.diagnostics if isinstance(error, CommandError) else ()
                with suppress(OSError):  # As on a full disk, which is then the error to report.
                    self._record(
                        "failed" if isinstance(error, Exception) else "interrupted", errors
                    )
                self._tell("run_failed", diagnostics=list(map(self._session.record, errors)))
                raise
            self._record("succeeded")
            self._store.prune()
            self._tell("run_succeeded", datasets=self._report.datasets)
            if publisher is not None:
                publisher.acknowledge()

    def _recover(self) -> None:
        # No other run holds the lock, so one whose record says that it is running was killed.
        for folder in self._store.run_folders()[-2:-1]:
            self._amend(folder.name, "interrupted", only_if="running")
        if recovered := recover(self._store, self._context, self._session):
            run, finished = recovered
            if finished:
                self._amend(run, "recovered")
            fate = "its publication is now finished" if finished else "what it left is now cleared"
            self._session.notify(Diagnostic(f"run {run} was cut short; {fate}", severity="notice"))

    def _amend(self, run: str, status: str, only_if: str | None = None) -> None:
        file = self._store.run_folder(run) / "record.json"
        if (record := load(file)) and only_if in (None, record["status"]):
            save(file, record | {"status": status})

    def _move_and_publish(self, from_start: bool) -> Publisher | None:
        checker, session, state = self._checker, self._session, State.load(self._store)
        with ExitStack() as stack:
            sinks = [
                (one, build(one, one.sink, self._context, session))
                for one in self._plan.datasets(WRITE)
            ]
            built = {one.id: sink for one, sink in sinks}
            if from_start:
                state = replace(state, positions={})
            else:
                kept = kept_by_sinks(self._plan, built, self._store.name, session)
                state = replace(
                    state, positions=reconcile(self._plan, state.positions, kept, session)
                )
            feeds = connect_sources(
                checker, self._context, session, stack, state.positions, list(built.values())
            )
            check_sinks(checker, {one.id: sink for one, sink in sinks if one.critical}, session)
            checker.findings.settle(session)
            if any(feed.idle for feed in feeds.values()):
                self._report.datasets.update({name: {"rows_read": 0} for name in feeds})
                session.notify(Diagnostic("there is nothing to read yet", severity="notice"))
                return None

            publisher = Publisher(
                self.id, self._plan, sinks, state, self._store, session, self._tell
            )
            stack.callback(publisher.close)
            started = partial(self._start, publisher, state)
            folder = self._store.run_folder(self.id)
            runner = Runner(checker, self._context, session, started, self._tell, folder)
            self.tasks = runner.tasks
            stack.callback(self._count, feeds, runner, publisher)
            publisher.open()
            digest = hashlib.sha256(json.dumps(self._plan.parameters, sort_keys=True).encode())
            for feed in feeds.values() if publisher.appends else ():
                feed.digest = digest
            counted: list[tuple[str, Any]] = [(f"from {name}", one) for name, one in feeds.items()]
            counted += [(f"to {name}", outlet) for name, outlet in publisher.outlets.items()]
            with show_progress(lambda: [(label, one.rows) for label, one in counted]):
                with closing(runner):
                    runner.run(feeds)
                    positions = _positions(feeds, runner)
                self._spare_where_nothing_is_new(feeds, publisher)
                digest.update(json.dumps(positions, sort_keys=True).encode())
                publisher.publish(digest.hexdigest() if publisher.appends else None, positions)
        return publisher

    def _spare_where_nothing_is_new(self, feeds: Mapping[str, Feed], publisher: Publisher) -> None:
        """Otherwise a rerun would empty the slice that the run before it had filled."""
        quiet = {
            name for name, feed in feeds.items() if feed.position is not None and not feed.rows
        }
        for name in publisher.outlets:
            if quiet & self._plan.sources_of(name):
                publisher.spare(name)

    def _start(self, publisher: Publisher, state: State, node: Node, operator: Operator) -> None:
        if isinstance(operator, Writing):
            operator.write = partial(publisher.write, operator.dataset.id)
            request = WriteRequest(operator.schema, REJECTED in node.consumed, operator.sensitive)
            publisher.begin(operator.dataset.id, request)
        if isinstance(operator, KeepsState) and _state_key(node) in state.positions:
            operator.restore(state.positions[_state_key(node)])

    def _count(self, feeds: Mapping[str, Feed], runner: Runner, publisher: Publisher) -> None:
        datasets = self._report.datasets
        datasets.update({name: {"rows_read": feed.rows} for name, feed in feeds.items()})
        for name, outlet in publisher.outlets.items():
            status = publisher.outcomes.get(name, "not published")
            written = {
                "rows_written": outlet.rows if status == "published" else 0,
                "status": status,
            }
            datasets[name] = datasets.get(name, {}) | written
        self._report.steps.update({name: task.counts() for name, task in runner.tasks.items()})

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
        save(self._store.run_folder(self.id) / "record.json", record)

    def _tell(self, kind: str, **details: object) -> None:
        for node in self._plan.nodes if "dataset" in details else ():
            writes = node.kind == WRITE and node.dataset and node.dataset.id == details["dataset"]
            if writes and (edge := self._plan.made_by(node)):
                details["output"] = self._plan.identity(edge)
        event = Event(kind, self._plan.name, {"run": self.id, **details}, self.plan)
        self._session.hooks.emit(event)


def _state_key(node: Node) -> str:
    return f"step={node.id}"  # No dataset's id has an "=".


def _positions(feeds: Mapping[str, Feed], runner: Runner) -> dict[str, Any]:
    positions = {name: feed.position for name, feed in feeds.items() if feed.position is not None}
    for task in runner.tasks.values():
        if isinstance(task.operator, KeepsState):
            positions[_state_key(task.node)] = task.operator.snapshot()
    return positions
