"""A plan as boxes and arrows."""

from dataclasses import dataclass
from typing import Literal

from etlrelay.plugins import MAIN
from etlrelay_flow.plans import FROM, READ, WRITE, Edge, Node, Plan


@dataclass(frozen=True)
class Box:
    """A step. One that reads or writes stands for its dataset."""

    key: str
    """Made of letters and digits, so that no user's text is ever an id."""
    node: Node
    role: Literal["source", "step", "sink"]
    title: str
    note: str


@dataclass(frozen=True)
class Arrow:
    """Rows on their way from one box to another."""

    start: Box
    end: Box
    edge: Edge
    label: str


def picture(plan: Plan) -> tuple[list[Box], list[Arrow]]:
    """Boxes and arrows in plan order. A `from` with one input gets no box of its own."""
    boxes: dict[str, Box] = {}
    arrows: list[Arrow] = []
    passed: dict[str, Edge] = {}
    for node in plan.nodes:
        inputs = {port: passed.get(e.node, e) for port, e in node.inputs.items() if e}
        if node.kind == FROM and len(inputs) == 1:
            [passed[node.id]] = inputs.values()
            continue
        boxes[node.id] = box = _box(f"n{len(boxes)}", node)
        for port, edge in inputs.items():
            further = port != MAIN and node.kind != FROM
            words = [edge.output] * (edge.output != MAIN) + [f"({port})"] * further
            arrows.append(Arrow(boxes[edge.node], box, edge, " ".join(words)))
    return list(boxes.values()), arrows


def _box(key: str, node: Node) -> Box:
    if node.dataset is not None and node.kind in (READ, WRITE):
        dataset, reads = node.dataset, node.kind == READ
        binding = dataset.source if reads else dataset.sink
        contract = dataset.contract
        note = contract.name if contract else binding.traits.label if binding else ""
        return Box(key, node, "source" if reads else "sink", dataset.id, note)
    if interface := node.interface:
        return Box(key, node, "step", node.id, f"{interface.name}@{interface.version}")
    return Box(key, node, "step", "merge" if node.kind == FROM else node.kind, node.id)
