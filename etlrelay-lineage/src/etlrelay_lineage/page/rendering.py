"""The format `html` of a plan."""

from dataclasses import dataclass, field
from typing import Any

import jinja2

from etlrelay.contracts import Contract, Field
from etlrelay.plugins import LATE, REJECTED
from etlrelay.types import is_sensitive, type_name
from etlrelay_flow.plans import CheckedPlan, Edge, Node, guarantee
from etlrelay_lineage.page import layout
from etlrelay_lineage.picture import Arrow, Box, picture
from etlrelay_lineage.standards.fields import limits_of
from etlrelay_lineage.tracing import Trace, Traces, trace


@dataclass(frozen=True)
class _Column:
    name: str
    type: str
    rules: list[str]
    trace: Trace


@dataclass(frozen=True)
class _Port:
    """One output of a box."""

    key: str
    edge: Edge
    identity: str | None
    contract: Contract | None
    columns: list[_Column] | None
    rows: int | None
    policy: str
    consumers: list[Box] = field(default_factory=list)


def as_html(checked: CheckedPlan) -> str:
    """One page that needs no other file, no script and no network."""
    boxes, arrows = picture(checked.plan)
    traces, ports = trace(checked), {}
    for box in boxes:
        for index, name in enumerate(box.node.outputs or ()):
            edge = Edge(box.node.id, name)
            ports[edge] = _port(f"{box.key}-{index}", box.node, edge, checked, traces, arrows)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        plan=checked.plan,
        run=checked.last_run,
        boxes=boxes,
        arrows=arrows,
        ports=ports,
        placed=layout.lay_out(boxes, arrows),
        size=(layout.WIDTH, layout.HEIGHT),
        guarantee=guarantee,
    )


def _port(
    key: str, node: Node, edge: Edge, checked: CheckedPlan, traces: Traces, arrows: list[Arrow]
) -> _Port:
    contract = node.dataset.contract if node.dataset and edge == node.edge else None
    contract = node.interface.outputs[edge.output] if node.interface else contract
    fields = {field.name: field for field in contract.fields} if contract else {}
    columns = None
    if edge in checked.shapes:
        columns = [
            _Column(
                field.name,
                type_name(fields.get(field.name, field).type),
                _rules(fields.get(field.name)) + ["sensitive"] * is_sensitive(field),
                traces[edge][field.name],
            )
            for field in checked.shapes[edge].schema
        ]
    counted: dict[str, Any] = (checked.last_run or {}).get("steps", {}).get(node.id, {})
    rows = counted["rows_out"].get(edge.output) if counted.get("type") == node.kind else None
    consumers = [arrow.end for arrow in arrows if arrow.edge == edge]
    identity = checked.plan.identity(edge)
    return _Port(key, edge, identity, contract, columns, rows, _policy(node, edge), consumers)


def _rules(field: Field | None) -> list[str]:
    if field is None:
        return []
    limits = [
        f"{key} {', '.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in limits_of(field).items()
    ]
    return ["required"] * (not field.optional) + ["unique"] * field.unique + limits


def _policy(node: Node, edge: Edge) -> str:
    checked = "A row that breaks its contract fails the step, and nothing is published. "
    words = checked if node.interface else ""
    if edge.output in (REJECTED, LATE) and edge.output not in node.consumed:
        return f"{words}No step takes it, so its first row stops the run."
    if edge.output in (REJECTED, LATE) and node.max_rejected:
        return f"{words}The run fails past {node.max_rejected} rejected."
    return words
