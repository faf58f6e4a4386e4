"""The keys of rejected rows, for outputs that delete the keys which they are not given.

A row with a typo is still in the source, so the version of it that the output has must stay.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa

from etlrelay.plugins import REJECTED, Output
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.keys import traced
from etlrelay_flow.plan import WRITE, Dataset, Node
from etlrelay_flow.running.reading import ReadRejects
from etlrelay_flow.running.task import Task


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
            steps = {step for step, _ in traced(self._checker, write, self._key_of(write))}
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
            for step, names in traced(self._checker, write, self._key_of(write)):
                for rejected in (output for node, output in waiting if node.id == step):
                    rows = rejected.decoded if isinstance(rejected, ReadRejects) else rejected.table
                    known = names is not None and set(names) <= set(rows.column_names)
                    keys = (
                        pa.table([rows[n] for n in names or ()], self._key_of(write))
                        if known
                        else None
                    )
                    self._keep(_dataset(write).id, keys)


def _dataset(write: Node) -> Dataset:
    assert write.dataset is not None
    return write.dataset
