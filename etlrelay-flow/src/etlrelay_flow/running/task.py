"""What the runner keeps for each step."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import plural
from etlrelay.plugins import HoldsWindows, Operator, Step
from etlrelay_arrow.spool import Spool
from etlrelay_flow.plan import FROM, READ, WRITE, Node
from etlrelay_flow.running.rejects import Rejects


class Task:
    """A step during a run."""

    def __init__(self, node: Node, rejects: Rejects, endless: Sequence[str]) -> None:
        self.node, self.rejects = node, rejects
        self.operator: Operator | None = None
        """None until the shapes of its inputs are known."""
        self.endless = endless
        """The ports whose inputs are streams."""
        self.waiting = sorted(node.inputs, key=lambda port: port in endless)
        """The ports that have not been consumed to their end."""
        self.ended: set[str] = set()
        """The ports whose inputs have ended."""
        self.touched: set[str] = set()
        """The ports that have had a batch."""
        self.held: dict[str, Spool] = {}
        """By port, the rows that wait for its turn."""
        self.consumers: dict[str, list[tuple[Task, str]]] = defaultdict(list)
        """By output, the steps that take it, each with its port."""
        self.finished = False
        """Whether it has given its last row."""
        self.cut_short = False
        """Whether it has dropped rows from a bad one on, since no step wanted any more."""
        self.rows_in = 0
        """How many rows its main input has had."""
        self.rows_out = Counter(dict.fromkeys(node.outputs or (), 0))
        """By output, how many rows it has given."""
        self.sole_rows: dict[str, pa.Table] = {}
        """The row of each output that has had exactly one."""

    @property
    def open_ports(self) -> list[str]:
        """The ports that take rows now: the first that waits, or in the end all endless ones."""
        if self.operator is None or not self.waiting:
            return []
        return self.waiting if self.waiting[0] in self.endless else self.waiting[:1]

    def require_balance(self) -> None:
        """Raise AssertionError if the rows in and out do not add up as the step has declared."""
        lost = 0 if self.cut_short or isinstance(self.operator, HoldsWindows) else self.unaccounted
        if (self.rows == "kept" and lost) or (self.rows == "filtered" and lost < 0):
            left = self.rows_in - lost
            raise AssertionError(f"{plural(self.rows_in, 'row')} went in, and {left:,} came out")

    @property
    def rows(self) -> str:
        """What the step does to rows, in the terms of `Step.rows`."""
        if isinstance(self.node.component, Step):
            return self.node.component.rows
        return "kept" if self.node.kind in (READ, WRITE, FROM) else "reshaped"

    @property
    def unaccounted(self) -> int:
        """The rows that came in and left on no output."""
        summaries = getattr(self.node.component, "summaries", ())
        return self.rows_in - sum(n for name, n in self.rows_out.items() if name not in summaries)

    def add(
        self, rows_in: int, rows_out: Mapping[str, int], sole_rows: Mapping[str, pa.Table]
    ) -> None:
        """Add the counts of a part of the step that ran on a worker."""
        self.rows_in += rows_in
        self.rows_out.update(rows_out)
        known = {**self.sole_rows, **sole_rows}
        self.sole_rows = {name: row for name, row in known.items() if self.rows_out[name] == 1}

    def announce(self, tell: Callable[..., None]) -> None:
        """Emit the events for the step's outputs, and for its end."""
        node, interface = self.node, self.node.interface
        for name in interface.outputs if interface else ():
            identity = interface and interface.identity(name)
            tell("output_produced", step=node.id, output=identity, rows=self.rows_out[name])
        tell("step_finished", step=node.id, **self.counts())

    def counts(self) -> dict[str, Any]:
        """The step's entry in the report."""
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
