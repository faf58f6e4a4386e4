"""Following a source's rows and columns through the steps, as far as an output."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from etlrelay.plugins import MAIN, REJECTED, Origin, Shape, Step
from etlrelay_arrow.tables import SourceTable
from etlrelay_flow.plan import FROM, READ, WRITE, Dataset, Edge, External, Node, Plan

_CLOCK = re.compile(
    r"(?i)\b(now|today|age|get_current_\w+|transaction_timestamp)\s*\("
    r"|\b(current_(local)?(date|time|timestamp)|localtime(stamp)?)\b"
)
"""SQL whose result for an unchanged row may differ from one run to the next."""


@dataclass(frozen=True)
class Route:
    """The steps from a read to a write along their main inputs, each with the output taken."""

    source: Dataset
    output: Dataset
    steps: Sequence[tuple[Node, str]]

    @classmethod
    def to(cls, output: Dataset, plan: Plan) -> "Route | None":
        """None if the output gets the rows of several flows, or the rejects of a read."""
        node = plan.upstream(output.id)[0]
        steps = [(node, MAIN)]
        while node.kind != READ:
            if (edge := node.inputs.get(MAIN)) is None:
                return None
            node = plan.node(edge.node)
            steps.append((node, edge.output))
        return (
            cls(node.dataset, output, steps[::-1])
            if node.dataset and steps[-1][1] == MAIN
            else None
        )

    @property
    def is_direct(self) -> bool:
        """Whether nothing on the way looks at a value."""
        plain = all(not (d.contract or d.fields or d.metadata) for d in (self.source, self.output))
        return plain and self.is_unfiltered and all(_only_passes(node) for node, _ in self.steps)

    @property
    def is_unfiltered(self) -> bool:
        """Whether every row either arrives or stops the run."""
        for node, taken in self.steps:
            others = {*(node.outputs or ())} - {taken, *getattr(node.component, "summaries", ())}
            kept = _only_passes(node) or getattr(node.component, "rows", "") == "kept"
            if not kept or others - {REJECTED} or others & node.consumed:
                return False
        return True

    def needing_all_rows(self) -> Node | None:
        """A step whose result for the changed rows may depend on anything but those rows."""
        for node in (node for node, _ in self.steps if not _only_passes(node)):
            step = node.component
            if not isinstance(step, Step) or step.rows == "reshaped" or step.other_inputs():
                return node
            if step.needs_whole_input or not (step.row_by_row or step.rows == "kept"):
                return node
            if _CLOCK.search(str(node.options)):
                return node
        return None

    def copies(self, shapes: Mapping[Edge, Shape]) -> dict[str, str]:
        """For each column of the source that arrives unchanged, its name at the output."""
        (read, _), *steps = self.steps
        if any(Edge(node.id, taken) not in shapes for node, taken in self.steps):
            return {}
        fields, own = self.source.fields, shapes[read.edge].schema.names
        names = {
            name: fields[name].name if name in fields else name
            for name in own
            if name not in self.source.metadata and not (name in fields and fields[name].format)
        }
        for node, taken in (step for step in steps if not _only_passes(step[0])):
            names = _through(node, taken, names, shapes)
        written = self.output.fields
        return {
            theirs: written[name].name if name in written else name
            for name, theirs in reversed(names.items())
            if not (name in written and written[name].format)
        }

    def from_metadata(self, shapes: Mapping[Edge, Shape]) -> set[str]:
        """The columns of the output that are made from the source's metadata."""
        names = set(self.source.metadata)
        for node, taken in self.steps:
            if names and isinstance(step := node.component, Step):
                inputs = {port: shapes[edge] for port, edge in node.inputs.items() if edge}
                given = shapes[Edge(node.id, taken)].schema.names
                names = {one for one in given if _uses(step.origin(inputs, taken, one), names)}
        return {self.output.fields.get(name, External(name)).name for name in names}

    def arriving(self, table: SourceTable, names: Mapping[str, str]) -> SourceTable:
        """`table` as the output sees it, given the `copies`."""
        steps = [node.component for node, _ in self.steps if not _only_passes(node)]
        # A join or an explode repeats a key, and an outer join makes nulls of any column.
        reshaped = any(getattr(step, "rows", "reshaped") == "reshaped" for step in steps)
        keeps_key = not reshaped and set(table.key) <= names.keys()
        return replace(
            table,
            columns=[names[name] for name in table.columns if name in names],
            key=[names[name] for name in table.key] if keeps_key else [],
            required=[names[name] for name in table.required if name in names and not reshaped],
            cursor=names.get(table.cursor or ""),
            declared={names[n]: types for n, types in table.declared.items() if n in names},
            unfiltered=self.is_unfiltered,
        )


def _only_passes(node: Node) -> bool:
    return node.kind in (READ, FROM, WRITE)


def _uses(origin: Origin | None, names: Collection[str]) -> bool:
    if origin is None:
        return False
    return any(n in names for _, n in origin.columns) or bool(
        origin.query and {*re.findall(r"\w+", origin.query)} & {*names}
    )


def _through(
    node: Node, output: str, names: Mapping[str, str], shapes: Mapping[Edge, Shape]
) -> dict[str, str]:
    if not isinstance(step := node.component, Step):
        return {}
    inputs = {port: shapes[edge] for port, edge in node.inputs.items() if edge}
    after = {}
    for name in shapes[Edge(node.id, output)].schema.names:
        origin = step.origin(inputs, output, name)
        port, before = origin.columns[0] if origin and origin.copied else ("", "")
        if port == MAIN and before in names:
            after[name] = names[before]
    return after
