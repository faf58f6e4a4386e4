"""The process that plans a run and publishes it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from typing import Any

import distributed

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import LATE, MAIN, REJECTED, Identity
from etlrelay.session import Session
from etlrelay_dask import tasks
from etlrelay_dask.graph import Graph
from etlrelay_dask.inputs import Awaited
from etlrelay_dask.shipping import Shipment, WorkerError
from etlrelay_dask.stages import Layout
from etlrelay_dask.waiting import Watch
from etlrelay_dask.worker import running
from etlrelay_flow.backends import (
    Checker,
    Checkpoints,
    Loader,
    Publisher,
    Reading,
    Runner,
    Task,
    Wiring,
    require_min_rows,
    write_request,
)
from etlrelay_flow.plans import READ, WRITE, Dataset, Edge, Place, blame

_STOP_SECONDS = 30
"""How long to wait for running tasks to stop."""
_PARTS_WHEN_APPENDING = 32
"""A retry is recognised by the hashes of its parts, so they must not depend on cluster size."""


@dataclass(frozen=True)
class _RemoteSource:
    acknowledge: Callable[[Any], None]


class Coordinator:
    """A `Mover`. It gets counts and receipts, and rows only for outputs that it stages itself."""

    name = "dask"

    def __init__(
        self, client: Any, worker_timeout: float, loader: Loader, checker: Checker, session: Session
    ) -> None:
        self._client, self._context = client, loader.context
        self._checker, self._session = checker, session
        self._watch = Watch(client, worker_timeout)
        self._shipment = Shipment.of(loader, checker)
        self._readings: dict[str, Reading] = {}
        self._parts: dict[str, Sequence[Any]] = {}

    def inspect_workers(self) -> None:
        """Raise a CommandError that lists whatever any worker lacks to run the plan."""
        workers = self._watch.threads()
        self._threads = sum(workers.values())
        lacking = Diagnostic("it needs etlrelay-dask, in the same version", "missing-plugin")
        # A worker without this package could not even read a task of ours.
        query = partial(self._client.run, metadata.version, "etlrelay-dask", on_error="return")
        versions = self._watch.call(query)
        ready = [w for w in workers if versions.get(w) == metadata.version("etlrelay-dask")]
        # Bound strictly to a worker that then dies, a task would wait for ever.
        ask = partial(self._client.submit, tasks.inspect, allow_other_workers=True, pure=False)
        asked = {name: ask(self._shipment, workers=[name]) for name in ready}
        faults: dict[Diagnostic, list[str]] = defaultdict(list)
        for name in workers:
            # Dask also returns a lost connection as a value. A worker that has left lacks nothing.
            if name not in versions or isinstance(versions[name], OSError):
                continue
            for fault in self._result(asked[name]) if name in asked else [lacking]:
                faults[fault].append(name)
        if faults:
            errors = (
                replace(fault, message=f"on {', '.join(names)}: {fault.message}")
                for fault, names in faults.items()
            )
            raise CommandError(ExitStatus.CONFIGURATION, *errors)

    def identify(self, dataset: Dataset) -> Identity | None:
        """Ask on a worker, since the coordinator may be unable to reach the source."""
        identity: Identity | None = self._on_a_worker(tasks.identify, dataset.id)
        return identity

    def connect(self, positions: Mapping[str, Any]) -> Mapping[str, Reading]:
        """Workers ask the sources for their columns and their parts."""
        plan, columns = self._checker.plan, {}
        appends = any(dataset.appends for dataset in plan.datasets(WRITE))
        wanted = _PARTS_WHEN_APPENDING if appends else 2 * self._threads
        survey = partial(self._client.submit, tasks.survey, self._shipment, pure=False)
        sources = plan.datasets(READ)
        surveys = {d.id: survey(d.id, positions.get(d.id), wanted) for d in sources}
        for dataset in sources:
            with self._blaming():
                found: tasks.Survey = self._result(surveys[dataset.id])
            for notice in found.notices:
                self._session.notify(notice)
            source = _RemoteSource(partial(self._acknowledge, dataset.id))
            reading = Reading(dataset, source, positions.get(dataset.id))
            self._readings[dataset.id] = reading
            reading.idle = found.columns is None
            self._parts[dataset.id] = found.parts
            if found.columns is not None and dataset.contract is None:
                columns[dataset.id] = found.columns
        for node in plan.nodes:
            if node.kind == READ and node.dataset and node.dataset.id in columns:
                self._checker.learn(node, columns[node.dataset.id])
        self._shipment = replace(self._shipment, columns=columns)
        return self._readings

    def move(
        self, checkpoints: Checkpoints, totals: Mapping[str, Task], tell: Callable[..., None]
    ) -> None:
        """Run the graph, adopt the workers' pieces, and run the remaining steps here."""
        self._digests = checkpoints.open().retry.digests
        layout, graph = self._lay_out(checkpoints.open())
        for node in layout.on_workers:
            tell("step_started", step=node.id)
        futures = self._client.compute([*graph.outcomes, *graph.awaited], optimize_graph=False)
        try:
            outcomes = self._collect(futures[: len(graph.outcomes)], totals)
            for node in layout.on_workers:
                if node.edge not in self._checker.shapes:
                    reported = (o.columns[node.id] for o in outcomes if node.id in o.columns)
                    self._checker.learn(node, next(reported))
                self._check_totals(totals[node.id], layout, tell)
            self._checker.findings.raise_if_errors(self._session)
            here = totals.keys() - {node.id for node in layout.on_workers}
            wiring = Wiring(checkpoints.open_output, checkpoints.restore, tell=tell)
            runner = Runner(self._checker, self._context, self._session, wiring, here)
            with closing(runner):
                self._fill_outputs(checkpoints, runner, graph, outcomes)
            for name, task in runner.tasks.items():
                totals[name].add(task.rows_in, task.rows_out, task.sole_rows)
        finally:
            self._stop(futures)

    def _acknowledge(self, name: str, position: Any) -> None:
        for warning in self._on_a_worker(tasks.acknowledge, name, position):
            self._session.notify(warning)

    def _on_a_worker(self, task: Callable[..., Any], *arguments: Any) -> Any:
        with self._blaming():
            return self._result(self._client.submit(task, self._shipment, *arguments, pure=False))

    def _result(self, future: Any) -> Any:
        return self._watch.call(future.result)

    def _fill_outputs(
        self, checkpoints: Checkpoints, runner: Runner, graph: Graph, outcomes: list[tasks.Outcome]
    ) -> None:
        """Begin every output, then fill them in the plan's order, which foreign keys need."""
        nodes = self._checker.plan.nodes
        writes = (node for node in nodes if node.kind == WRITE and node.id not in runner.tasks)
        staged = {node.id: node.dataset.id for node in writes if node.dataset}
        for node in nodes:
            if node.id in staged and node.dataset and (shape := self._checker.input_of(node)):
                checkpoints.open_output(node.dataset, write_request(node, shape))
        runner.run({})
        for node in nodes:
            if name := staged.get(node.id):
                pieces = [outcome.written[name] for outcome in outcomes if name in outcome.written]
                checkpoints.open().adopt(name, pieces)
            for port, rows in graph.for_coordinator:
                if port.step == node.id:
                    port.give(runner, self._pull(rows))

    def _lay_out(self, publisher: Publisher) -> tuple[Layout, Graph]:
        shared = {name: pub for name in publisher.outlets if (pub := publisher.shared(name))}
        whole = [name for name, parts in self._parts.items() if len(parts) == 1]
        layout = Layout(self._checker, whole, publisher.outlets.keys() - shared.keys())
        for node in layout.unforeseen:
            message = f"{node.title}: workers cannot stage it in this run, so the coordinator does"
            self._session.notify(node.place.diagnostic(message, None, "notice"))
        sources = {
            name: (read.position, self._parts[name]) for name, read in self._readings.items()
        }
        # A bucket is then about as large as a part.
        buckets = max(2 * self._threads, *map(len, self._parts.values()))
        hashes = {name: digest.version for name, digest in self._digests.items()}
        return layout, Graph(layout, self._shipment, sources, shared, buckets, hashes=hashes)

    def _stop(self, futures: Sequence[Any]) -> None:
        """Wait for running tasks, or they would stage files or tables that nobody removes."""
        for future in futures:
            future.release()
        run, until = self._shipment.id, time.monotonic() + _STOP_SECONDS
        # One worker that is lost must not end the wait for the others.
        ask = partial(self._client.run, on_error="ignore", callback_timeout=_STOP_SECONDS)
        with suppress(OSError):
            while self._client.status == "running" and any(ask(running, run).values()):
                if time.monotonic() > until:
                    return
                time.sleep(0.05)

    def _collect(self, futures: Sequence[Any], totals: Mapping[str, Task]) -> list[tasks.Outcome]:
        """Each task's outcome, once, however often Dask had to run it."""
        outcomes: dict[int, tasks.Outcome] = {}
        while len(outcomes) < len(futures):
            if self._session.stopping.is_set():
                raise KeyboardInterrupt
            done = [n for n, future in enumerate(futures) if n not in outcomes and future.done()]
            if not done:
                time.sleep(0.01)
                with self._blaming():
                    self._watch.check()
            for index in done:
                with self._blaming():
                    outcomes[index] = outcome = self._result(futures[index])
                for name, counts in outcome.steps.items():
                    totals[name].add(*counts)
                for name, (rows, _, _) in outcome.read.items():
                    self._readings[name].rows += rows
        ordered = [outcomes[index] for index in range(len(futures))]
        for outcome in ordered:
            for notice in outcome.notices:
                self._session.notify(notice)
            for name, (_, position, digest) in outcome.read.items():
                self._readings[name].position = position  # The last part's is the source's.
                if name in self._digests:
                    self._digests[name].merge(digest)
        return ordered

    def _check_totals(self, task: Task, layout: Layout, tell: Callable[..., None]) -> None:
        """Check the limits that apply to a step's totals over all its tasks."""
        node = task.node
        for name in (n for n in task.rows_out if layout.is_summary(Edge(node.id, n))):
            task.rows_out[name] = 1
        task.rejects.judge(task.rows_out[REJECTED] + task.rows_out[LATE], task.rows_in)
        if node.kind == READ and node.dataset:
            require_min_rows(node.dataset, task.rows_out[MAIN])
        task.announce(tell)

    def _pull(self, rows: Awaited) -> Iterator[Any]:
        with self._blaming():
            yield from rows.fetch(self._client, self._result)

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        with blame(self._session, Place(), "the Dask cluster"):
            try:
                yield
            except WorkerError as error:
                raise error.as_command_error() from None
            except distributed.KilledWorker:
                fix = "its rows may not fit in a worker's memory; use smaller files or more workers"
                raise OSError(f"one task has lost its worker several times: {fix}") from None
