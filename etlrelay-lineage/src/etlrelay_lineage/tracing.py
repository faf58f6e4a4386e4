"""Following each column back to the datasets that it comes from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from etlrelay.plugins import MAIN, Origin, Step
from etlrelay_flow.plans import FROM, READ, WRITE, CheckedPlan, Dataset, Edge, Node, reason_fields


@dataclass(frozen=True)
class Trace:
    """The history of one column on one edge."""

    sources: tuple[tuple[str, str], ...] = ()
    """Datasets that are read, and their columns."""
    copied: bool = False
    """Whether no step has changed the values."""
    logic: tuple[str, ...] = ()
    """What the steps did, earliest first."""
    unknown: tuple[str, ...] = ()
    """The steps that do not report the column's origin. If any, `sources` is incomplete."""


Traces = Mapping[Edge, Mapping[str, Trace]]


def trace(checked: CheckedPlan) -> Traces:
    """Every column of every edge whose columns are known."""
    traces: dict[Edge, dict[str, Trace]] = {}
    for node in checked.plan.nodes:
        for edge in (Edge(node.id, name) for name in node.outputs or ()):
            if edge in checked.shapes:
                names = checked.shapes[edge].schema.names
                traces[edge] = {n: _column(node, edge, n, checked, traces) for n in names}
    return traces


def _column(node: Node, edge: Edge, name: str, checked: CheckedPlan, traces: Traces) -> Trace:
    if node.gives_reasons(edge.output) and name in (f.name for f in reason_fields(node.prefix)):
        return Trace(logic=(f"why {node.id} rejected the row",))
    if node.kind == READ and node.dataset:
        return _read(node.dataset, edge, name.removeprefix(node.prefix * (edge.output != MAIN)))
    origin, unknown = _origin(node, edge, name, checked), Trace(unknown=(node.id,))
    if origin is None:
        return unknown
    feeds = {port: traces.get(feed, {}) for port, feed in node.inputs.items() if feed}
    return _merged([feeds[port].get(column, unknown) for port, column in origin.columns], origin)


def _read(dataset: Dataset, edge: Edge, name: str) -> Trace:
    if edge.output == MAIN and name not in dataset.metadata:
        return Trace(((dataset.id, name),), copied=True)
    if name != "input" and dataset.metadata.get(name) != "raw":
        return Trace(logic=(f"the row's {dataset.metadata.get(name, name)} in {dataset.id}",))
    fields = dataset.contract.names if dataset.contract else ()
    stored = tuple((dataset.id, field) for field in fields if field not in dataset.metadata)
    return Trace(stored, logic=(f"the record as it arrived from {dataset.id}",))


def _origin(node: Node, edge: Edge, name: str, checked: CheckedPlan) -> Origin | None:
    if node.kind in (FROM, WRITE):
        return Origin(tuple((port, name) for port in node.inputs), copied=True)
    if not isinstance(node.component, Step):
        return None
    inputs = {port: checked.shapes[feed] for port, feed in node.inputs.items() if feed}
    origin = node.component.origin(inputs, edge.output, name)
    if origin is None or origin.query is None:
        return origin
    from etlrelay_lineage.queries import origin_in

    names = checked.shapes[edge].schema.names
    return origin_in(origin.query, inputs[MAIN].schema.names, names[names.index(name) :])


def _merged(parts: list[Trace], origin: Origin) -> Trace:
    def unique(items: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, items)))

    merged = Trace(
        tuple(dict.fromkeys(source for part in parts for source in part.sources)),
        logic=unique([*(text for part in parts for text in part.logic), origin.logic]),
        unknown=unique(step for part in parts for step in part.unknown),
    )
    return replace(merged, copied=origin.copied and all(part.copied for part in parts))
