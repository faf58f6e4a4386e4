"""Linking the steps of all flows into one graph, and putting them in order."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from etlrelay.diagnostics import no_such
from etlrelay.plugins import MAIN, Step, must_be
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.plan import FROM, READ, Edge, Node

Flows = Mapping[str, list[tuple[Node, Any]]]
"""Each flow's steps, with the value under each one's key."""


def link(flows: Flows, findings: Findings) -> tuple[list[Node], dict[str, Edge]]:
    """The nodes with their inputs, each after those that feed it; and where each flow ends."""
    names = _Names(flows, findings)
    nodes: dict[str, Node] = {}
    for steps in names.flows.values():
        before: Edge | None = None
        for index, (node, value) in enumerate(steps):
            if (index == 0) != (node.kind in (READ, FROM)) and node.outputs is not None:
                misplaced = f"{node.kind} can only start a flow"
                rule = "a flow starts with read or from" if index == 0 else misplaced
                findings.add(node.place, rule, in_key=True)
            nodes[node.id] = replace(node, inputs=dict(_inputs(node, value, before, names)))
            before = node.edge
    edges = [edge for node in nodes.values() for edge in node.inputs.values() if edge]
    for name, node in nodes.items():
        nodes[name] = replace(node, consumed=frozenset(e.output for e in edges if e.node == name))
    _break_cycles(nodes, findings)
    return _in_order(nodes), names.ends


class _Names:
    """Flows and step ids, which share one namespace."""

    def __init__(self, flows: Flows, findings: Findings) -> None:
        self._findings = findings
        self._steps: dict[str, Node] = {}
        self.flows: dict[str, list[tuple[Node, Any]]] = {name: [] for name in flows}
        for name, steps in flows.items():
            for index, (given, value) in enumerate(steps):
                node = given
                if node.id in flows or node.id in self._steps:
                    place = replace(node.place, path=(*node.place.path[:3], "id"))
                    fix = "; give each use an id" if place.used_at else ""
                    findings.add(place, f'"{node.id}" already names a flow or a step{fix}')
                    node = replace(node, id=f"{name}[{index}]")
                self._steps[node.id] = node
                self.flows[name].append((node, value))
        self._aliases: dict[str, list[str]] = {}
        for node in self._steps.values():
            for alias in node.aliases:
                self._aliases.setdefault(alias, []).append(node.id)
        self.ends = {name: steps[-1][0].edge for name, steps in self.flows.items() if steps}

    def find(self, reference: object, place: Place) -> Edge | None:
        if not isinstance(reference, str):
            self._findings.add(place, f"the name of a flow {must_be('text', reference)}")
            return None
        name, dot, output = reference.partition(".")
        meant = self._aliases.get(name, []) + [name] * (name in self._steps or name in self.flows)
        if len(meant) > 1:
            message = f'"{name}" could be any of {", ".join(meant)}; choose one, or rename them'
            self._findings.add(place, message, "unknown-name")
            return None
        if reference in self.flows:
            return self.ends.get(reference)
        name = meant[0] if meant else name
        if name not in self._steps:
            self._not_a_step(name, bool(dot), place)
            return None
        outputs = self._steps[name].outputs
        offered = [side for side in outputs or () if side != MAIN]
        if dot and outputs is not None and output not in offered:
            message = no_such("output", output, offered, f'step "{name}" has no')
            self._findings.add(place, message, "unknown-name")
            return None
        return Edge(name, output) if output else self._steps[name].edge

    def _not_a_step(self, name: str, wants_output: bool, place: Place) -> None:
        ids = [step for step in (*self._steps, *self._aliases) if "[" not in step]
        if not wants_output:
            self._findings.unknown(place, "flow", name, [*self.flows, *ids])
        elif name in self.flows:
            message = f'"{name}" is a flow, and side outputs belong to steps; give the step an id'
            self._findings.add(place, message, "unknown-name")
        else:
            self._findings.unknown(place, "step", name, ids)


def _inputs(
    node: Node, value: Any, before: Edge | None, names: _Names
) -> Iterator[tuple[str, Edge | None]]:
    if node.kind == FROM and isinstance(value, list) and value:
        for index, reference in enumerate(value):
            yield str(index), names.find(reference, node.place.at(index))
    elif node.kind == FROM:
        yield MAIN, names.find(value, node.place)
    elif node.kind != READ:
        if isinstance(node.component, Step):
            for option, flow in node.component.other_inputs().items():
                yield option, names.find(flow, node.place.at(option))
        yield MAIN, before


def _break_cycles(nodes: dict[str, Node], findings: Findings) -> None:
    """Report each cycle, and cut it so that checking can go on."""
    while True:
        feeds = {name: {e.node for e in node.inputs.values() if e} for name, node in nodes.items()}
        try:
            TopologicalSorter(feeds).prepare()
            return
        except CycleError as error:
            cycle = error.args[1]
        # Some step on it names a flow, rather than just following the step before it.
        source, node = next(
            (source, nodes[name])
            for source, name in zip(cycle, cycle[1:], strict=False)  # noqa: RUF007
            if nodes[name].kind == FROM or nodes[name].inputs.get(MAIN) != nodes[source].edge
        )
        path = list(dict.fromkeys(nodes[name].flow for name in cycle))
        route = " -> ".join([*path, path[0]])
        findings.add(node.place, f"these flows feed each other in a cycle: {route}", "cycle")
        cut = {port: None if e and e.node == source else e for port, e in node.inputs.items()}
        nodes[node.id] = replace(node, inputs=cut)


def _in_order(nodes: dict[str, Node]) -> list[Node]:
    """Depth first and by port, so that a lookup is read before the rows that wait for it."""
    ordered: dict[str, Node] = {}
    for start in sorted(nodes.values(), key=lambda node: len(node.inputs) < 2):
        stack = [start]
        while stack:
            waiting = [e.node for e in stack[-1].inputs.values() if e and e.node not in ordered]
            if waiting:
                stack.append(nodes[waiting[0]])
            else:
                node = stack.pop()
                ordered[node.id] = node
    return list(ordered.values())
