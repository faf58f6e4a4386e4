"""Following some columns of an output back through the steps."""

from collections.abc import Iterator, Sequence

from etlrelay.plugins import MAIN, REJECTED, Step
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.plan import FROM, READ, WRITE, Edge, Node

Names = tuple[str, ...] | None
"""What the columns are called at some step; None if they are made after it."""


def traced(checker: Checker, write: Node, columns: Sequence[str]) -> set[tuple[str, Names]]:
    """Each step whose good rows reach `write`, and the names of `columns` in its input."""
    assert write.dataset is not None
    ours = {field.name: name for name, field in write.dataset.fields.items()}
    pending: list[tuple[Edge, Names]] = [(write.edge, tuple(ours.get(n, n) for n in columns))]
    visited, found = set[tuple[Edge, Names]](), set[tuple[str, Names]]()
    while pending:
        edge, names = way = pending.pop()
        if way in visited:
            continue
        visited.add(way)
        node = checker.plan.node(edge.node)
        before = dict(_in_inputs(checker, node, edge.output, names))
        if edge.output != REJECTED:
            found.add((node.id, names if node.kind == READ else before.get(MAIN)))
        pending += [(feed, before[port]) for port, feed in node.inputs.items() if feed]
    return found


def _in_inputs(
    checker: Checker, node: Node, output: str, names: Names
) -> Iterator[tuple[str, Names]]:
    """By port, the columns of which `names` are copies."""
    if names is None or node.kind in (FROM, WRITE):
        yield from ((port, names) for port in node.inputs)
        return
    shapes = {port: checker.shapes[edge] for port, edge in node.inputs.items() if edge}
    step = node.component if isinstance(node.component, Step) else None
    origins = [step and step.origin(shapes, output, name) for name in names]
    copies = [origin.columns[0] for origin in origins if origin and origin.copied]
    for port in node.inputs:
        own = tuple(name for source, name in copies if source == port)
        yield port, own if len(own) == len(names) else None
