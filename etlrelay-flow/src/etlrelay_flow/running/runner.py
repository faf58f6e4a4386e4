"""Pushing rows through the graph.

Everything here happens on one thread: a table goes through every step that follows it before the
next is read. So nothing can deadlock, and a slow sink simply slows its source. The only rows held
back are those for an input whose turn has not come, such as the left side of a join, and they wait
on disk.
"""

import sys
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from etlrelay.columns import empty_table, require_distinct, schema_difference
from etlrelay.diagnostics import CommandError, ExitStatus
from etlrelay.plugins import (
    LATE,
    MAIN,
    REJECTED,
    Batch,
    Chunk,
    Context,
    HoldsWindows,
    Mark,
    Operator,
    Output,
    OutputError,
    Shape,
    Step,
    Transform,
    WatchesMarks,
    ask,
)
from etlrelay.session import Session
from etlrelay_arrow.spool import Spool
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.findings import blame
from etlrelay_flow.plan import FROM, READ, WRITE, Edge, Node
from etlrelay_flow.publishing.retrying.digest import Digest
from etlrelay_flow.running.reading import Feed, require_min_rows
from etlrelay_flow.running.rejects import Rejects
from etlrelay_flow.running.task import Task
from etlrelay_flow.running.writing import OpenOutput, Write, Writing, WritingLatest, write_request
from etlrelay_flow.streaming.progress import StreamMarks
from etlrelay_flow.streaming.watermark import closed_until

# A table is pushed through the steps after it by nested calls, which Python limits.
_USUAL_FRAMES, _FRAMES_A_STEP = 500, 10
_DECLARE = "give every batch the same columns, or declare them in a contract"


@dataclass(frozen=True)
class Wiring:
    """The callbacks by which a runner reaches outside its steps. By default they do nothing."""

    open_output: OpenOutput | None = None
    """Opens an output. With None, as in a preview, written rows are dropped."""
    started: Callable[[Node, Operator], None] = lambda *_: None
    """Called with each operator before it gets a row."""
    on_rejected: Callable[[Node, Output], None] = lambda *_: None
    """Called with each batch of rejected or late rows."""
    tell: Callable[..., None] = lambda *_, **__: None
    """Emits an event."""
    taps: Mapping[Edge, Callable[[pa.Table], None]] = field(default_factory=dict)
    """By edge, a function that is called with each batch on that edge."""
    digest: Callable[[str], Digest | None] = lambda _: None
    """Gives the running hash, if any, for the rows of a dataset."""
    on_chunk: Callable[[str, Chunk], None] = lambda *_: None
    """Hears, with a dataset's id, of each chunk before its rows go through the steps."""
    record_folder: Path | None = None
    """The folder for the rejected rows that an error about `max_rejected` points to."""


class Runner:
    """Runs the plan of `checker`. A back end runs `only` some steps, and `give`s them inputs."""

    def __init__(
        self,
        checker: Checker,
        context: Context,
        session: Session,
        wiring: Wiring,
        only: Collection[str] | None = None,
    ) -> None:
        self._checker, self._context, self._session = checker, context, session
        self._wiring, self._tell = wiring, wiring.tell
        self._marks = StreamMarks()
        steps = (node.component for node in checker.plan.nodes)
        self._stops_early = any(isinstance(step, Step) and step.stops_early for step in steps)
        frames = _USUAL_FRAMES + _FRAMES_A_STEP * len(checker.plan.nodes)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), frames))
        self.tasks: dict[str, Task] = {}
        """By the id of each step."""
        for node in (step for step in checker.plan.nodes if only is None or step.id in only):
            file = wiring.record_folder and wiring.record_folder / f"{node.id}.rejected.jsonl"
            rejects = Rejects(node, file, whole=only is None)
            self.tasks[node.id] = task = Task(node, rejects, checker.extents.endless_ports(node))
            for port, edge in node.inputs.items():
                if edge is not None and edge.node in self.tasks:
                    self.tasks[edge.node].consumers[edge.output].append((task, port))

    def columns(self, step: str, port: str) -> pa.Schema:
        """The columns of a step's input at `port`."""
        edge = self.tasks[step].node.inputs[port]
        assert edge is not None
        return self._checker.shapes[edge].schema

    def give(self, step: str, port: str, tables: Iterable[pa.Table]) -> None:
        """After `run`: feed all of an input whose own step runs elsewhere."""
        task = self.tasks[step]
        for table in tables:
            self._raise_if_stopping()
            self._deliver(task, port, table)
        task.ended.add(port)
        self._catch_up(task)

    def run(self, feeds: Mapping[str, Feed]) -> None:
        """Read each feed but the live ones to its end, or until nothing wants more of it."""
        self._start_those_ready()
        extents = self._checker.extents
        finite = [[feed] for name, feed in feeds.items() if name not in extents.endless]
        for together in (*finite, [feeds[name] for name in feeds if name in extents.snapshots]):
            for _ in self.turns(together):
                self._raise_if_stopping()
            for feed in together:
                self._end(feed)
        self._raise_if_stopping()

    def turns(self, feeds: Iterable[Feed]) -> Iterator[None]:
        """Read a chunk from each feed in turn, and yield once it has gone through every step."""
        digest, on_chunk = self._wiring.digest, self._wiring.on_chunk
        reading = deque(
            (feed, feed.read(digest(feed.dataset.id), on_chunk), self._readers(feed))
            for feed in feeds
        )
        while reading:
            feed, chunks, readers = turn = reading.popleft()
            with self._blaming(readers[0], feed.source):
                if (chunk := next(chunks, None)) is None:
                    continue
                for task in readers:
                    self._emit(task, chunk[0])
                    task.rows_in = feed.rows
                self._advance_time(feed.dataset.id, readers, chunk[1])
            yield
            # Reading on past a limit could only find bad rows that nobody wants.
            if not all(map(self._has_enough, readers)):
                reading.append(turn)

    def ready_for_checkpoint(self) -> bool:
        """Flush the rows that wait in steps. False if some step's columns are still unknown."""
        if any(task.operator is None for task in self.tasks.values()):
            return False
        for task in (task for task in self.tasks.values() if not task.finished):
            assert task.operator is not None
            with self._blaming(task):
                self._emit(task, task.operator.flush(True))
                task.rejects.checkpoint(task.rows_in)
                task.require_balance()
        return True

    def close(self) -> None:
        """Release whatever the steps hold."""
        with ExitStack() as stack:
            for task in self.tasks.values():
                for resource in (task.rejects, task.operator, *task.held.values()):
                    if resource is not None:
                        stack.callback(resource.close)

    def _readers(self, feed: Feed) -> list[Task]:
        reads = (task for task in self.tasks.values() if task.node.kind == READ)
        return [
            task for task in reads if task.node.dataset and task.node.dataset.id == feed.dataset.id
        ]

    def _end(self, feed: Feed) -> None:
        readers = self._readers(feed)
        with self._blaming(readers[0], feed.source):
            feed.close()
        require_min_rows(feed.dataset, readers[0].rows_out[MAIN])
        for task in readers:
            self._finish(task)

    def _raise_if_stopping(self) -> None:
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
                if isinstance(operator, Writing):
                    operator.begin()
                self._wiring.started(task.node, operator)
        for task, _ in ready:
            if task.node.inputs:
                self._catch_up(task)

    def _operator(self, task: Task) -> Operator | None:
        node = task.node
        if node.kind == WRITE and node.dataset and (shape := self._checker.input_of(node)):
            changes = any(source.gives_changes for source in self._checker.plan.datasets(READ))
            opening = partial(self._open_output, node, shape)
            if node.dataset.latest_window:
                return WritingLatest(node.dataset, shape, opening, self._checker.setting.scratch)
            return Writing(node.dataset, shape, opening, may_repeat=changes)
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

    def _open_output(self, node: Node, shape: Shape) -> Write:
        if node.dataset is None or self._wiring.open_output is None:
            return lambda _: ()
        if (captured := node.dataset.captured) is not None:
            captured[:] = [empty_table(write_request(node, shape).schema)]
            return partial(_capture, captured)
        return self._wiring.open_output(node.dataset, write_request(node, shape))

    def _deliver(self, task: Task, port: str, table: pa.Table) -> None:
        if port in task.open_ports:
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
        while ports := task.open_ports:
            for port in ports:
                for table in task.held[port].drain() if port in task.held else ():
                    self._push(task, port, table)
            if (port := ports[0]) not in task.ended:
                return
            if port not in task.touched and (edge := task.node.inputs[port]):
                self._push(task, port, empty_table(self._checker.shapes[edge].schema))
            del task.waiting[0]
            if not task.waiting:
                self._finish(task)

    def _finish(self, task: Task) -> None:
        assert task.operator is not None
        with self._blaming(task):
            self._emit(task, task.operator.finish())
            task.rejects.finish(task.rows_in)
            task.require_balance()
            task.operator.close()
        task.finished = True
        task.announce(self._tell)
        for consumer, port in chain.from_iterable(task.consumers.values()):
            consumer.ended.add(port)
            self._catch_up(consumer)

    def _emit(self, task: Task, outputs: Iterable[Output]) -> None:
        try:
            pending = iter(outputs)
            for output in pending:
                stops = output.name == REJECTED and REJECTED not in task.node.consumed
                if stops and self._stops_early and self._ends_before(task, output, pending):
                    return
                self._pass_on(task, output)
        finally:
            # A failure downstream must not leave an operator's query running.
            if isinstance(outputs, Generator):
                outputs.close()

    def _ends_before(self, task: Task, bad: Output, rest: Iterator[Output]) -> bool:
        """Pass on the rows before the first bad one. True if no step wants any more after them."""
        for output in rest if task.rows == "kept" else ():
            if output.name == MAIN:
                self._pass_on(task, Output(output.table[: bad.first]))
                break
        task.cut_short = self._has_enough(task)
        return task.cut_short

    def _has_enough(self, task: Task) -> bool:
        """Whether more rows into `task` could change no output."""
        node = task.node
        if task.operator is not None and task.operator.done:
            return True
        if node.kind == READ and node.dataset and task.rows_out[MAIN] < node.dataset.min_rows:
            return False
        consumers = [consumer for pairs in task.consumers.values() for consumer, _ in pairs]
        tapped = any(edge.node == node.id for edge in self._wiring.taps)
        if not consumers or tapped or (self._wiring.open_output and node.kind == WRITE):
            return False
        return all(map(self._has_enough, dict.fromkeys(consumers)))

    def _pass_on(self, task: Task, output: Output) -> None:
        table, edge = output.table, Edge(task.node.id, output.name)
        if edge not in self._checker.shapes and output.name == MAIN:
            self._learn(task.node, table.schema)
        if not table.num_rows:
            return
        if output.name in (REJECTED, LATE):
            table = task.rejects.take(output, task.rows_in)
            self._wiring.on_rejected(task.node, output)
        if edge not in self._checker.shapes:
            raise ValueError(f'it gave rows to an undeclared output, "{output.name}"')
        schema = self._checker.shapes[edge].schema
        table = _as_declared(table, schema, renamed=task.node.kind == READ)
        task.rows_out[output.name] += table.num_rows
        task.sole_rows.pop(output.name, None)
        if task.rows_out[output.name] == 1:
            task.sole_rows[output.name] = table
        if tap := self._wiring.taps.get(edge):
            tap(table)
        for consumer, port in task.consumers.get(output.name, ()):
            self._deliver(consumer, port, table)

    def _learn(self, node: Node, schema: pa.Schema) -> None:
        require_distinct(schema.names, "its output", "give each its own")
        self._checker.learn(node, schema)
        self._checker.findings.raise_if_errors(self._session)
        self._start_those_ready()

    def _advance_time(self, source: str, readers: list[Task], mark: Mark | None) -> None:
        """Tell the steps after `readers` of `mark`. In a stream, then release closed windows."""
        endless = source in self._checker.extents.endless
        if endless:
            self._marks.note(source, mark)
        after = self._after(readers) if endless or mark else []
        for task, operator in ((task, task.operator) for task in after if task.operator):
            with self._blaming(task):
                if isinstance(operator, HoldsWindows) and isinstance(operator, WatchesMarks):
                    sources = self._checker.extents.of(task.node.edge).sources
                    if source in sources:
                        self._emit(task, operator.advance(self._marks.over(sources)))
                elif isinstance(operator, WatchesMarks) and mark is not None:
                    self._emit(task, operator.advance(mark))
                if endless and task.endless:
                    self._emit(task, operator.flush(False))
        for group in self._checker.extents.closing_together if endless else ():
            self._release([self.tasks[name] for name in group])

    def _release(self, windows: list[Task]) -> None:
        operators: list[object] = [task.operator for task in windows]
        holders = [operator for operator in operators if isinstance(operator, HoldsWindows)]
        if len(holders) < len(windows) or (until := closed_until(holders)) is None:
            return
        for task, holder in zip(windows, holders, strict=True):
            with self._blaming(task):
                self._emit(task, holder.release(until))
        for task in self._after(windows):
            if task.operator is not None and task.endless:
                with self._blaming(task):
                    self._emit(task, task.operator.flush(False))

    def _after(self, tasks: list[Task]) -> list[Task]:
        reached, found = {task.node.id for task in tasks}, []
        for task in self.tasks.values():
            if any(edge and edge.node in reached for edge in task.node.inputs.values()):
                reached.add(task.node.id)
                found.append(task)
        return found

    @contextmanager
    def _blaming(self, task: Task, component: object = None) -> Iterator[None]:
        node = task.node
        try:
            with blame(self._session, node.place, node.title, component or node.component):
                try:
                    yield
                except (OutputError, ExceptionGroup) as error:
                    raise _output_failure(node, error) from error
        except CommandError as error:
            # It passes through every step upstream too, but only the first to see it has failed.
            if not hasattr(error, "__notes__"):
                error.add_note(f"in step {node.id}")
                self._tell("step_failed", step=node.id)
            raise


def _capture(tables: list[pa.Table], table: pa.Table) -> tuple[()]:
    tables.append(table)
    return ()


def _output_failure(node: Node, error: OutputError | ExceptionGroup[Exception]) -> Exception:
    """The failure of a run, with a diagnostic for each output that `error` is about."""
    diagnostics = []
    for cause in error.exceptions if isinstance(error, ExceptionGroup) else [error]:
        if not isinstance(cause, OutputError):
            return RuntimeError(str(error))
        interface = node.interface
        identity = interface.identity(cause.output) if interface and cause.output else None
        placed = node.place.diagnostic(f"{node.title}: {cause}", cause.code)
        diagnostics.append(replace(placed, output=identity))
    return CommandError(ExitStatus.RUN, *diagnostics)


def _as_declared(table: pa.Table, schema: pa.Schema, *, renamed: bool) -> pa.Table:
    """`table` under the schema that the checker predicted, which it has to fit."""
    if table.schema.equals(schema, check_metadata=True):
        return table
    names = schema.names if renamed and len(schema) == table.num_columns else table.column_names
    actual = pa.schema(zip(names, table.schema.types, strict=True))
    if difference := schema_difference(schema, actual):
        raise ValueError(f"a batch is unlike the ones before it: {difference}; {_DECLARE}")
    return pa.Table.from_arrays(table.columns, schema=schema)
