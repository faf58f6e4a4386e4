"""Pushing rows through the graph.

Everything here happens on one thread: a table goes through every step that follows it before the
next is read. So nothing can deadlock, and a slow sink simply slows its source. The only rows held
back are those for an input whose turn has not come, such as the left side of a join, and they wait
on disk.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlrelay.cli.session import Session
from etlrelay.columns import require_distinct, schema_difference
from etlrelay.diagnostics import CommandError, ExitStatus, plural
from etlrelay.plugins import (
    LATE,
    MAIN,
    REJECTED,
    Batch,
    Context,
    Mark,
    Operator,
    Output,
    OutputError,
    Step,
    Transform,
    WatchesMarks,
    ask,
)
from etlrelay.spool import Spool
from etlrelay_flow.checker import Checker
from etlrelay_flow.findings import blame
from etlrelay_flow.plan import FROM, READ, WRITE, Edge, Node
from etlrelay_flow.running.reading import Feed
from etlrelay_flow.running.rejects import Rejects


class Task:
    """A step during a run."""

    def __init__(self, node: Node, rejects: Rejects) -> None:
        self.node, self.rejects = node, rejects
        self.operator: Operator | None = None
        """None until the shapes of its inputs are known."""
        self.waiting = list(node.inputs)
        """The ports that have not been consumed to their end. Only the first takes rows."""
        self.ended: set[str] = set()
        self.touched: set[str] = set()
        self.held: dict[str, Spool] = {}
        self.consumers: dict[str, list[tuple[Task, str]]] = defaultdict(list)
        self.rows_in = 0
        self.rows_out = Counter(dict.fromkeys(node.outputs or (), 0))
        self.sole_rows: dict[str, pa.Table] = {}
        """Of the outputs that have had just one."""

    @property
    def rows(self) -> str:
        """What it does to rows, as `Step.rows` says it."""
        if isinstance(self.node.component, Step):
            return self.node.component.rows
        return "kept" if self.node.kind in (READ, WRITE, FROM) else "reshaped"

    @property
    def unaccounted(self) -> int:
        """The rows that came in and left on no output."""
        summaries = getattr(self.node.component, "summaries", ())
        return self.rows_in - sum(n for name, n in self.rows_out.items() if name not in summaries)

    def counts(self) -> dict[str, Any]:
        """Its entry in the report."""
        filtered = {"rows_filtered": self.unaccounted} if self.rows == "filtered" else {}
        interface = self.node.interface
        named = interface and {name: interface.identity(name) for name in interface.outputs}
        return {
            "type": self.node.kind,
            "rows_in": self.rows_in,
            "rows_out": dict(self.rows_out),
            **({"identities": named} if named else {}),
            **filtered,
        }


class Runner:
    """Runs the plan of `checker`. `started` hears of each operator before it gets a row."""

    def __init__(
        self,
        checker: Checker,
        context: Context,
        session: Session,
        started: Callable[[Node, Operator], None] = lambda *_: None,
        tell: Callable[..., None] = lambda *_, **__: None,
        record_folder: Path | None = None,
    ) -> None:
        self._checker, self._context, self._session = checker, context, session
        self._started, self._tell = started, tell
        self.tasks: dict[str, Task] = {}
        for node in checker.plan.nodes:
            file = record_folder and record_folder / f"{node.id}.rejected.jsonl"
            self.tasks[node.id] = task = Task(node, Rejects(node, file))
            for port, edge in node.inputs.items():
                assert edge is not None
                self.tasks[edge.node].consumers[edge.output].append((task, port))

    def run(self, feeds: Mapping[str, Feed], *, writes: bool = True) -> None:
        """Read each feed to its end, or until nothing wants more of it."""
        self._start_those_ready()
        for name, feed in feeds.items():
            readers = [
                task
                for task in self.tasks.values()
                if task.node.kind == READ and task.node.dataset and task.node.dataset.id == name
            ]
            self._read(feed, readers, writes=writes)
            for task in readers:
                self._finish(task)
        self._heed_stop()

    def close(self) -> None:
        """Release whatever the steps hold."""
        with ExitStack() as stack:
            for task in self.tasks.values():
                for resource in (task.rejects, task.operator, *task.held.values()):
                    if resource is not None:
                        stack.callback(resource.close)

    def _read(self, feed: Feed, readers: list[Task], *, writes: bool) -> None:
        dataset, least = feed.dataset, feed.dataset.min_rows
        with self._blaming(readers[0], feed.source):
            for outputs, mark in feed:
                self._heed_stop()
                for task in readers:
                    self._emit(task, outputs)
                    task.rows_in = feed.rows
                if mark is not None:
                    self._advance_time(readers, mark)
                # Reading on past a limit could only find bad rows that nobody wants.
                if readers[0].rows_out[MAIN] >= least and all(_sated(t, writes) for t in readers):
                    break
            feed.close()
        if (rows := readers[0].rows_out[MAIN]) < least:
            message = f"{dataset.title} gave {plural(rows, 'row')}, below its min_rows of {least:,}"
            raise CommandError(
                ExitStatus.RUN, dataset.place.diagnostic(message, "contract-violation")
            )

    def _heed_stop(self) -> None:
        if self._session.stopping.is_set():
            raise KeyboardInterrupt

    def _start_those_ready(self) -> None:
        ready = [
            (task, operator)
            for task in self.tasks.values()
            if task.operator is None and (operator := self._operator(task))
        ]
        for task, operator in ready:
            task.operator = operator
            self._tell("step_started", step=task.node.id)
            with self._blaming(task):
                self._started(task.node, operator)
        for task, _ in ready:
            if task.node.inputs:
                self._catch_up(task)

    def _operator(self, task: Task) -> Operator | None:
        node = task.node
        if node.id in self._checker.operators or node.kind == READ:
            return self._checker.operators.get(node.id, Operator({}))
        if (
            isinstance(node.component, Step)
            or not node.component
            or node.inputs[MAIN] not in self._checker.shapes
        ):
            return None
        with self._blaming(task):
            processor = node.component.build(self._context)

        def apply(table: pa.Table) -> list[Output]:
            batch = processor.process(Batch(table))
            return [Output(ask(type(node.component), lambda: batch, Batch).table)]

        return Transform({}, apply)

    def _deliver(self, task: Task, port: str, table: pa.Table) -> None:
        if task.operator is not None and task.waiting[0] == port:
            self._push(task, port, table)
        else:
            with self._blaming(task):
                task.held.setdefault(port, Spool(self._checker.setting.scratch)).add(table)

    def _push(self, task: Task, port: str, table: pa.Table) -> None:
        assert task.operator is not None
        task.touched.add(port)
        with self._blaming(task):
            self._emit(task, task.operator.push(table, port))
        if port == MAIN or task.node.kind == FROM:
            task.rows_in += table.num_rows

    def _catch_up(self, task: Task) -> None:
        """Take the rows held for each port whose turn has come, and finish after the last."""
        while task.operator is not None and task.waiting:
            port = task.waiting[0]
            for table in task.held[port].drain() if port in task.held else ():
                self._push(task, port, table)
            if port not in task.ended:
                return
            if port not in task.touched and (edge := task.node.inputs[port]):
                self._push(task, port, self._checker.shapes[edge].schema.empty_table())
            del task.waiting[0]
            if not task.waiting:
                self._finish(task)

    def _finish(self, task: Task) -> None:
        assert task.operator is not None
        with self._blaming(task):
            self._emit(task, task.operator.finish())
            task.rejects.finish(task.rows_in)
            if (task.rows == "kept" and task.unaccounted) or (
                task.rows == "filtered" and task.unaccounted < 0
            ):
                left = task.rows_in - task.unaccounted
                raise RuntimeError(f"{plural(task.rows_in, 'row')} went in, and {left:,} came out")
            task.operator.close()
        for name in task.node.interface.outputs if task.node.interface else ():
            identity, rows = (
                self._checker.plan.identity(Edge(task.node.id, name)),
                task.rows_out[name],
            )
            self._tell("output_produced", step=task.node.id, output=identity, rows=rows)
        self._tell("step_finished", step=task.node.id, **task.counts())
        for consumer, port in (one for some in task.consumers.values() for one in some):
            consumer.ended.add(port)
            self._catch_up(consumer)

    def _emit(self, task: Task, outputs: Iterable[Output]) -> None:
        try:
            for output in outputs:
                self._pass_on(task, output)
        finally:
            # A failure downstream must not leave an operator's query running.
            if isinstance(outputs, Generator):
                outputs.close()

    def _pass_on(self, task: Task, output: Output) -> None:
        table, edge = output.table, Edge(task.node.id, output.name)
        if edge not in self._checker.shapes and output.name == MAIN:
            self._learn(task.node, table.schema)
        if not table.num_rows:
            return
        if output.name in (REJECTED, LATE):
            table = task.rejects.take(output, task.rows_in)
        if edge not in self._checker.shapes:
            raise ValueError(f'it gave rows to an undeclared output, "{output.name}"')
        table = _as_declared(
            table, self._checker.shapes[edge].schema, renamed=task.node.kind == READ
        )
        task.rows_out[output.name] += table.num_rows
        task.sole_rows.pop(output.name, None)
        if task.rows_out[output.name] == 1:
            task.sole_rows[output.name] = table
        for consumer, port in task.consumers.get(output.name, ()):
            self._deliver(consumer, port, table)

    def _learn(self, node: Node, schema: pa.Schema) -> None:
        require_distinct(schema.names, "its output", "give each its own")
        self._checker.learn(node, schema)
        self._checker.findings.settle(self._session)
        self._start_those_ready()

    def _advance_time(self, readers: list[Task], mark: Mark) -> None:
        reached = {task.node.id for task in readers}
        for task in self.tasks.values():
            if any(edge and edge.node in reached for edge in task.node.inputs.values()):
                reached.add(task.node.id)
                if isinstance(task.operator, WatchesMarks):
                    with self._blaming(task):
                        self._emit(task, task.operator.advance(mark))

    @contextmanager
    def _blaming(self, task: Task, component: object = None) -> Iterator[None]:
        node = task.node
        try:
            with blame(self._session, node.place, node.title, component or node.component):
                try:
                    yield
                except (OutputError, ExceptionGroup) as error:
                    raise _over_outputs(node, error) from error
        except CommandError as error:
            # It passes through every step upstream too, but only the first to see it has failed.
            if not hasattr(error, "__notes__"):
                error.add_note(f"in step {node.id}")
                self._tell("step_failed", step=node.id)
            raise


def _over_outputs(node: Node, error: OutputError | ExceptionGroup[Exception]) -> Exception:
    """The failure of a run, with a diagnostic for each output that `error` is about."""
    diagnostics = []
    for one in error.exceptions if isinstance(error, ExceptionGroup) else [error]:
        if not isinstance(one, OutputError):
            return RuntimeError(str(error))
        identity = node.interface.identity(one.output) if node.interface and one.output else None
        placed = node.place.diagnostic(f"{node.title}: {one}", one.code)
        diagnostics.append(replace(placed, output=identity))
    return CommandError(ExitStatus.RUN, *diagnostics)


def _sated(task: Task, writes: bool) -> bool:
    """Whether more rows into `task` could change no output."""
    if task.operator is not None and task.operator.done:
        return True
    consumers = [consumer for some in task.consumers.values() for consumer, _ in some]
    if not consumers or (writes and task.node.kind == WRITE):
        return False
    return all(_sated(consumer, writes) for consumer in dict.fromkeys(consumers))


def _as_declared(table: pa.Table, schema: pa.Schema, *, renamed: bool) -> pa.Table:
    """`table` under the schema that the checker predicted, which it has to fit."""
    if table.schema.equals(schema, check_metadata=True):
        return table
    names = schema.names if renamed and len(schema) == table.num_columns else table.column_names
    actual = pa.schema(zip(names, table.schema.types, strict=True))
    if difference := schema_difference(schema, actual):
        raise ValueError(f"its columns changed on the way: {difference}")
    return pa.Table.from_arrays(table.columns, schema=schema)
