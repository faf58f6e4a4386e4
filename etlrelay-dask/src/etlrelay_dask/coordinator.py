"""The process that plans a run and publishes it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from typing import Any

import distributed

from etlrelay.cli.session import Session
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import LATE, MAIN, REJECTED
from etlrelay_dask import tasks
from etlrelay_dask.graph import Graph
from etlrelay_dask.shipping import Shipment, WorkerError
from etlrelay_dask.stages import Layout
from etlrelay_flow.checker import Checker
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import READ, WRITE, Edge
from etlrelay_flow.publishing.checkpoints import Checkpoints
from etlrelay_flow.running.reading import Reading, require_min_rows
from etlrelay_flow.running.runner import Runner
from etlrelay_flow.running.task import Task

_PATIENCE = 30
"""The seconds to wait for a first worker."""


class Coordinator:
    """A `Mover`. It sees counts and receipts; and rows only for an output that it has to hold."""

    def __init__(self, client: Any, loader: Loader, checker: Checker, session: Session) -> None:
        self._client, self._context = client, loader.context
        self._checker, self._session = checker, session
        self._shipment = Shipment.of(loader, checker)
        self._readings: dict[str, Reading] = {}
        self._parts: dict[str, Sequence[Any]] = {}
        self._futures: list[Any] = []

    def inspect_workers(self) -> None:
        """CommandError with all that any of them lacks."""
        self._client.wait_for_workers(1, _PATIENCE)
        self._threads = sum(self._client.nthreads().values())
        lacking = Diagnostic("it needs etlrelay-dask, in the same version", "missing-plugin")
        workers = list(self._client.nthreads())
        # A worker without this package could not even read a task of ours.
        theirs = self._client.run(metadata.version, "etlrelay-dask", on_error="return")
        ready = [name for name in workers if theirs.get(name) == metadata.version("etlrelay-dask")]
        asked = {
            n: self._client.submit(tasks.inspect, self._shipment, workers=[n], pure=False)
            for n in ready
        }
        faults: dict[Diagnostic, list[str]] = defaultdict(list)
        for name in workers:
            for fault in asked[name].result() if name in asked else [lacking]:
                faults[fault].append(name)
        if faults:
            said = (
                replace(one, message=f"on {', '.join(names)}: {one.message}")
                for one, names in faults.items()
            )
            raise CommandError(ExitStatus.CONFIGURATION, *said)

    def connect(self, positions: Mapping[str, Any]) -> Mapping[str, Reading]:
        """Workers ask the sources for their columns and their parts."""
        plan, columns = self._checker.plan, {}
        surveys = {
            one.id: self._client.submit(
                tasks.survey,
                self._shipment,
                one.id,
                positions.get(one.id),
                2 * self._threads,
                pure=False,
            )
            for one in plan.datasets(READ)
        }
        for dataset in plan.datasets(READ):
            with self._blaming():
                found: tasks.Survey = surveys[dataset.id].result()
            for notice in found.notices:
                self._session.notify(notice)
            self._readings[dataset.id] = reading = Reading(dataset, None, positions.get(dataset.id))
            reading.idle, self._parts[dataset.id] = found.columns is None, found.parts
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
        """Run the graph; then adopt the workers' pieces, and run what is left here."""
        checker, publisher = self._checker, checkpoints.open()
        shared = {name: one for name in publisher.outlets if (one := publisher.shared(name))}
        whole = [name for name, parts in self._parts.items() if len(parts) == 1]
        layout = Layout(checker, whole, publisher.outlets.keys() - shared.keys())
        sources = {name: (one.position, self._parts[name]) for name, one in self._readings.items()}
        buckets = max(2 * self._threads, max(map(len, self._parts.values())) // 2)
        hashes = any(one.digest for one in self._readings.values())
        graph = Graph(layout, self._shipment, sources, shared, buckets, hashes=hashes)
        here = next((one for one in layout.stages if one.kind == "coordinator"), None)
        ports = [(node.id, port, edge) for node, port, edge in (here.inputs if here else ())]
        pulled = [buckets[0] for step, port, _ in ports for buckets in graph.rows[step, port]]
        remote = [one for one in checker.plan.nodes if layout.stage_of[one.id] is not here]
        for node in remote:
            tell("step_started", step=node.id)
        self._futures = self._client.compute([*graph.outcomes, *pulled], optimize_graph=False)
        outcomes = self._collect(self._futures[: len(graph.outcomes)], totals)
        for node in remote:
            if node.edge not in checker.shapes:
                checker.learn(
                    node, next(o.columns[node.id] for o in outcomes if node.id in o.columns)
                )
            self._judge(totals[node.id], layout, tell)
            if node.kind == WRITE and node.dataset:
                pieces = [
                    o.written[node.dataset.id] for o in outcomes if node.dataset.id in o.written
                ]
                checkpoints.start(node, checker.operators[node.id])
                publisher.adopt(
                    node.dataset.id, [one for _, one in pieces], sum(n for n, _ in pieces)
                )
        checker.findings.settle(self._session)
        if here is None:
            return
        only, waiting = [one.id for one in here.nodes], iter(self._futures[len(graph.outcomes) :])
        runner = Runner(checker, self._context, self._session, checkpoints.start, tell, only=only)
        with closing(runner):
            runner.run({})
            for step, port, edge in ports:
                tables = self._pull([next(waiting) for _ in graph.rows[step, port]])
                schema = checker.shapes[edge].schema
                runner.give(step, port, tasks.joined(tables, schema, layout.is_summary(edge)))
        for name, task in runner.tasks.items():
            totals[name].add(task.rows_in, task.rows_out, task.sole_rows)

    def close(self) -> None:
        """Cancel what is left."""
        with suppress(Exception):
            self._client.cancel(self._futures)

    def _collect(self, futures: Sequence[Any], totals: Mapping[str, Task]) -> list[tasks.Outcome]:
        """Each task's outcome, once, however often Dask had to run it."""
        outcomes: dict[int, tasks.Outcome] = {}
        while len(outcomes) < len(futures):
            if self._session.stopping.is_set():
                raise KeyboardInterrupt
            done = [n for n, one in enumerate(futures) if n not in outcomes and one.done()]
            time.sleep(0 if done else 0.01)
            for index in done:
                with self._blaming():
                    outcomes[index] = outcome = futures[index].result()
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
                if (hashed := self._readings[name].digest) is not None:
                    hashed.update(digest)
        return ordered

    def _judge(self, task: Task, layout: Layout, tell: Callable[..., None]) -> None:
        """What only the totals of a step can tell."""
        node = task.node
        for name in (n for n in task.rows_out if layout.is_summary(Edge(node.id, n))):
            task.rows_out[name] = 1
        task.rejects.judge(task.rows_out[REJECTED] + task.rows_out[LATE], task.rows_in)
        if node.kind == READ and node.dataset:
            require_min_rows(node.dataset, task.rows_out[MAIN])
        task.announce(tell)

    def _pull(self, futures: Sequence[Any]) -> Iterator[Any]:
        """One task's rows at a time."""
        for future in futures:
            with self._blaming():
                tables = future.result()
            yield from tables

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
