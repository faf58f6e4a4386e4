"""Telling an output with `replace_by` of each parent, since one with no children gives no row."""

from collections.abc import Callable
from functools import cache, partial

import pyarrow as pa

from etlrelay.plugins import MAIN
from etlrelay.session import Session
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.keys import traced
from etlrelay_flow.plan import WRITE, Dataset, Edge, Node


class Parents:
    """Calls `keep` with an output's id, and the slices of the rows that its children come from."""

    def __init__(
        self, checker: Checker, keep: Callable[[str, pa.Table], None], session: Session
    ) -> None:
        self._checker, self._keep, self._session = checker, keep, session
        self._ways = cache(self._find_ways)
        self._writes: dict[Edge, list[Node]] = {}
        for write in (node for node in checker.plan.nodes if node.kind == WRITE):
            for step in self._steps(write.dataset):
                if edge := step.inputs[MAIN]:
                    self._writes.setdefault(edge, []).append(write)

    @property
    def taps(self) -> dict[Edge, Callable[[pa.Table], None]]:
        """As in `Wiring`."""
        return {edge: partial(self._announce, edge) for edge in self._writes}

    def _steps(self, output: Dataset | None) -> list[Node]:
        return self._checker.plan.parents_of(output.id) if output and output.replaces_by else []

    def _announce(self, edge: Edge, rows: pa.Table) -> None:
        for write in self._writes[edge]:
            assert write.dataset is not None
            for names in (names for way, names in self._ways(write.id) if way == edge):
                slices = pa.table([rows[name] for name in names], list(write.dataset.replaces_by))
                self._keep(write.dataset.id, slices)

    def _find_ways(self, step: str) -> list[tuple[Edge | None, tuple[str, ...]]]:
        """The edges whose rows have the columns of `replace_by`, with their names there."""
        checker, write = self._checker, self._checker.plan.node(step)
        output = write.dataset
        assert output is not None
        inputs = {node.id: node.inputs[MAIN] for node in self._steps(output)}
        found = traced(checker, write, output.replaces_by) if checker.input_of(write) else ()
        ways = [(inputs[name], names) for name, names in found if name in inputs and names]
        if not ways:
            message = (
                f"{output.title}: a parent that has no items left keeps its old rows, since the "
                "columns of replace_by are not plain copies of the parent's; make them earlier"
            )
            self._session.notify(write.place.diagnostic(message, None, "warning"))
        return ways
