"""The keys of rejected rows, for outputs that delete the keys which they are not given.

A row with a typo is still in the source, so the version of it that the output has must stay.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import pyarrow as pa

from etlrelay.plugins import MAIN, REJECTED, Output, Step
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.plan import FROM, READ, WRITE, Dataset, Edge, Node
from etlrelay_flow.running.reading import ReadRejects
from etlrelay_flow.running.task import Task

Names = tuple[str, ...] | None
"""What the columns of a key are called at some step; None if they are made after it."""


class RejectedKeys:
    """Calls `keep` with an output's id, and the keys; or with None for keys that are not known."""

    def __init__(
        self,
        checker: Checker,
        keep: Callable[[str, pa.Table | None], None],
        taken: Mapping[str, Sequence[str]],
    ) -> None:
        """`taken` has the keys that outputs have taken from their sources."""
        self._checker, self._keep, self._keys = checker, keep, taken
        self._writes = [node for node in checker.plan.nodes if self._key_of(node)]
        self._waiting: list[tuple[Node, Output]] = []
        self._taken = Counter[str]()

    def take(self, node: Node, rejected: Output) -> None:
        if self._writes:
            self._taken[node.id] += rejected.table.num_rows
            self._waiting.append((node, rejected))
        # The way from here to an output is known once every step's columns are.
        if self._waiting and not self._checker.unchecked():
            self._send_keys()

    def finish(self, tasks: Mapping[str, Task]) -> None:
        """Call after the last row. The keys of rows that were rejected on workers are unknown."""
        self._send_keys()
        for write in self._writes:
            steps = {step for step, _ in self._traced(write)}
            if any(tasks[step].rows_out[REJECTED] > self._taken[step] for step in steps):
                self._keep(_dataset(write).id, None)

    def _key_of(self, node: Node) -> list[str]:
        if node.kind != WRITE or not (node.dataset and node.dataset.sink):
            return []
        return list(
            node.dataset.sink.traits.deletes_missing_by or self._keys.get(node.dataset.id, ())
        )

    def _send_keys(self) -> None:
        waiting, self._waiting = self._waiting, []
        for write in self._writes:
            for step, names in self._traced(write):
                for rejected in (output for node, output in waiting if node.id == step):
                    rows = rejected.decoded if isinstance(rejected, ReadRejects) else rejected.table
                    known = names is not None and set(names) <= set(rows.column_names)
                    keys = (
                        pa.table([rows[n] for n in names or ()], self._key_of(write))
                        if known
                        else None
                    )
                    self._keep(_dataset(write).id, keys)

    def _traced(self, write: Node) -> set[tuple[str, Names]]:
        """Each step whose rejected rows would have reached `write`, and the key's names there."""
        ours = {field.name: name for name, field in _dataset(write).fields.items()}
        key: Names = tuple(ours.get(name, name) for name in self._key_of(write))
        pending = [(write.edge, key)]
        visited, found = set[tuple[Edge, Names]](), set[tuple[str, Names]]()
        while pending:
            edge, names = way = pending.pop()
            if way in visited:
                continue
            visited.add(way)
            node = self._checker.plan.node(edge.node)
            before = dict(self._in_inputs(node, edge.output, names))
            if edge.output != REJECTED:
                found.add((node.id, names if node.kind == READ else before.get(MAIN)))
            pending += [(feed, before[port]) for port, feed in node.inputs.items() if feed]
        return found

    def _in_inputs(self, node: Node, output: str, names: Names) -> Iterator[tuple[str, Names]]:
        """By port, the columns of which `names` are copies."""
        if names is None or node.kind in (FROM, WRITE):
            yield from ((port, names) for port in node.inputs)
            return
        shapes = {port: self._checker.shapes[edge] for port, edge in node.inputs.items() if edge}
        step = node.component if isinstance(node.component, Step) else None
        origins = [step and step.origin(shapes, output, name) for name in names]
        copies = [origin.columns[0] for origin in origins if origin and origin.copied]
        for port in node.inputs:
            own = tuple(name for source, name in copies if source == port)
            yield port, own if len(own) == len(names) else None


def _dataset(write: Node) -> Dataset:
    assert write.dataset is not None
    return write.dataset
