"""Cutting a plan into stages: steps that run together, once for each part of their input."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from etlrelay.plugins import MAIN, REJECTED, Shape, Step
from etlrelay_dask.keys import hashable
from etlrelay_flow.backends import Checker
from etlrelay_flow.plans import FROM, READ, WRITE, Edge, Node

Kind = Literal["read", "shuffle", "merge", "gather", "coordinator"]


@dataclass(eq=False)
class Stage:
    """Steps that run together. A `read` stage has a task for each part of a source, `shuffle` one
    for each bucket of keys, `merge` one for each upstream task, and `gather` just one."""

    kind: Kind
    nodes: list[Node] = field(default_factory=list)
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A shuffle's key columns, by the port of its first step."""

    @property
    def inputs(self) -> list[tuple[Node, str, Edge]]:
        """The ports that other stages feed."""
        own = {node.id for node in self.nodes}
        ports = ((node, port, edge) for node in self.nodes for port, edge in node.inputs.items())
        return [(node, port, edge) for node, port, edge in ports if edge and edge.node not in own]


class Layout:
    """The stages in dependency order, and a description of where each step runs.

    `whole` names the datasets that have just one part. `pulled` names the outputs whose rows the
    coordinator needs, although workers could stage them.
    """

    def __init__(
        self, checker: Checker, whole: Collection[str] = (), pulled: Collection[str] = ()
    ) -> None:
        self._checker, self._whole, self._pulled = checker, whole, pulled
        self.stages: list[Stage] = []
        self.places: dict[str, str] = {}
        self.stage_of: dict[str, Stage] = {}
        self.unforeseen: list[Node] = []
        """The writes that `plan` shows on workers, but that the coordinator does in this run."""
        self._coordinator = Stage("coordinator")
        nodes = checker.plan.nodes
        self._ordered = self._upstream_of([node for node in nodes if self._follows_order(node)])
        stopping = [node for node in nodes if getattr(node.component, "stops_early", 0)]
        self._feeds_early_stop = self._upstream_of(stopping)
        self._one_worker_reason = self._why_one_worker()
        for node in nodes:
            stage, self.places[node.id] = self._place(node)
            stage.nodes.append(node)
            self.stage_of[node.id] = stage
            if stage not in (*self.stages, self._coordinator):
                self.stages.append(stage)
        self.stages += [self._coordinator] if self._coordinator.nodes else []

    @property
    def on_workers(self) -> list[Node]:
        """The steps that run on workers, in the plan's order."""
        nodes = self._checker.plan.nodes
        return [node for node in nodes if self.stage_of[node.id] is not self._coordinator]

    def is_summary(self, edge: Edge) -> bool:
        """Whether several tasks each send a row of partial totals on `edge`, to be summed."""
        summaries = getattr(self._checker.plan.node(edge.node).component, "summaries", ())
        return edge.output in summaries and self.stage_of[edge.node].kind != "gather"

    def _place(self, node: Node) -> tuple[Stage, str]:
        edges = [edge for edge in node.inputs.values() if edge]
        before = [self.stage_of[edge.node] for edge in edges]
        if self._coordinator in before:
            return self._coordinator, "on the coordinator, since a step before it does"
        if reason := self._why_on_coordinator(node):
            return self._coordinator, f"on the coordinator, {reason}"
        if reason := self._one_worker_reason:
            return (self.stages or [Stage("gather")])[0], f"on one worker, {reason}"
        if node.kind == READ:
            return self._read(node)
        keys, reason = self._spread(node)
        upstream = zip(before, edges, strict=True)
        wide = [stage.kind != "gather" and not self.is_summary(edge) for stage, edge in upstream]
        if keys is None or not any(wide):
            follows = len(before) == 1 and before[0].kind == "gather"
            reason = reason if keys is None else "as its input is"
            return before[0] if follows else Stage("gather"), f"on one worker, {reason}"
        if keys:
            names = ", ".join(keys[MAIN])
            return Stage("shuffle", keys=keys), f"on all workers, shuffled by {names}"
        return Stage("merge") if len(before) > 1 else before[0], "on all workers"

    def _why_on_coordinator(self, node: Node) -> str:
        if not (node.kind == WRITE and node.dataset and (sink := node.dataset.sink)):
            return ""
        if sink.traits.pieces == "none":
            return "since this output takes its rows in one place"
        if sink.traits.transactional and REJECTED in node.consumed:
            return "since only its transaction can tell which rows are refused"
        if node.dataset.id in self._pulled:
            self.unforeseen.append(node)
            return "since workers cannot stage it in this run"
        return ""

    def _read(self, node: Node) -> tuple[Stage, str]:
        assert node.dataset is not None
        nodes = self._checker.plan.nodes
        twins = [n for n in nodes if n.kind == READ and n.dataset is node.dataset]
        if twins[0] is not node:
            return self.stage_of[twins[0].id], self.places[twins[0].id]
        if _has_unique(node):
            return Stage("gather"), "on one worker, since a field is unique"
        if any(twin.id in self._feeds_early_stop for twin in twins):
            return Stage("gather"), "on one worker, since a later step stops early"
        in_order = node.dataset.source is None or node.dataset.source.traits.parts_keep_order
        if not in_order and any(twin.id in self._ordered for twin in twins):
            return Stage("gather"), "on one worker, since a later step depends on the order"
        if node.dataset.id in self._whole:
            return Stage("gather"), "on one worker, since it has one part"
        return Stage("read"), "on all workers, a part at a time, if it has several"

    def _spread(self, node: Node) -> tuple[Mapping[str, Sequence[str]] | None, str]:
        """The keys from `Step.spread_by`; or None, and why the step cannot be spread."""
        if node.kind == WRITE and node.dataset and node.dataset.sink:
            if _has_unique(node):
                return None, "since a field is unique"
            return {} if node.dataset.sink.traits.pieces == "many" else None, "as it is one file"
        if not isinstance(node.component, Step):
            return {} if node.kind in (FROM, WRITE) else None, "since it does not say how to spread"
        known, unknown = self._checker.shapes, Shape(pa.schema([]))  # Only `plan` meets the latter.
        inputs = {port: known.get(edge, unknown) for port, edge in node.inputs.items() if edge}
        keys = node.component.spread_by(inputs)
        if keys and node.id in self._ordered:
            return None, "since a later step depends on the order of its rows"
        known_keys = keys and all(set(keys[p]) <= set(inputs[p].schema.names) for p in keys)
        if keys and known_keys and not (keys := hashable(keys, inputs)):
            return None, "since its keys are not of types that can be shuffled"
        return keys, "since it needs all of its input together"

    def _why_one_worker(self) -> str:
        checker = self._checker
        for node in checker.unchecked():
            if node.kind != READ and all(edge in checker.shapes for edge in node.inputs.values()):
                return f"since {node.id} does not declare its columns"
        whole = all(dataset.id in self._whole for dataset in checker.plan.datasets(READ))
        return "since no source has several parts" if whole else ""

    def _follows_order(self, node: Node) -> bool:
        if isinstance(node.component, Step):
            return node.component.follows_order()
        if node.kind == WRITE and node.dataset and node.dataset.sink:
            return node.dataset.sink.traits.last_wins or _has_unique(node)
        return node.component is not None

    def _upstream_of(self, nodes: list[Node]) -> set[str]:
        """The ids of all steps upstream of `nodes`."""
        found = {edge.node for node in nodes for edge in node.inputs.values() if edge}
        for node in reversed(self._checker.plan.nodes):
            if node.id in found:
                found |= {edge.node for edge in node.inputs.values() if edge}
        return found


def _has_unique(node: Node) -> bool:
    contract = node.dataset.contract if node.dataset else None
    return contract is not None and any(field.unique for field in contract.fields)
