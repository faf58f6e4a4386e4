"""Which steps a replay runs, and whether that is safe."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NoReturn

from etlrelay.diagnostics import CommandError, no_such
from etlrelay.plugins import MAIN, REJECTED, Context, OptionsError, Origin, Shape, Step
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading.parts import many_behind
from etlrelay_flow.plan import FROM, READ, WRITE, Dataset, Edge, Node, Plan


@dataclass(frozen=True)
class Route:
    """The way from `step`, which has rejected the rows, to the dataset `rejects`."""

    plan: Plan
    step: Node
    way: list[Node]
    """The steps after it, of which the last is the write."""
    rejects: Dataset
    findings: Findings

    @classmethod
    def to(cls, name: str, plan: Plan, findings: Findings) -> "Route":
        """CommandError unless the dataset gets the rejected rows of one step, and no others."""
        writes = {
            node.dataset.id: node for node in plan.nodes if node.kind == WRITE and node.dataset
        }
        if name not in writes:
            raise _refusal(
                findings, Place(), no_such("dataset", name, writes, "the flows write no")
            )
        way, dataset = [writes[name]], writes[name].dataset
        assert dataset is not None
        while len(edges := [*way[0].inputs.values()]) == 1 and (edge := edges[0]):
            if plan.node(edge.node).gives_reasons(edge.output):
                return cls(plan, plan.node(edge.node), way, dataset, findings)
            way.insert(0, plan.node(edge.node))
        message = "does not get just the rejected rows of one step, as with from: STEP.rejected"
        raise _refusal(findings, dataset.place, f"{dataset.title} {message}")

    def refuse(self, place: Place, message: str) -> NoReturn:
        raise _refusal(self.findings, place, message)

    def onward(self) -> list[Node]:
        """The steps that its rows would go through, with only the inputs that they need.

        Summaries are left out, since they are about a run. So is any other use of the step's
        rejected rows, which has had them once.
        """
        reached, way = {self.step.id: self.step}, {node.id for node in self.way}
        for node in self.plan.nodes:
            fed = {
                port: edge
                for port, edge in node.inputs.items()
                if edge and edge.node in reached and not _is_summary(reached[edge.node], edge)
                if node.id in way or not (edge.node in way or edge == Edge(self.step.id, REJECTED))
            }
            if fed and node.kind != FROM and set(fed) != {MAIN}:
                self.refuse(node.place, f"{node.title} needs all the rows of its other input")
            if fed:
                reached[node.id] = replace(node, inputs=fed) if node.kind == FROM else node
        steps = replace(self.plan, nodes=tuple(reached.get(n.id, n) for n in self.plan.nodes))
        writes = [name for name, node in reached.items() if node.kind == WRITE]
        return [node for node in reversed(steps.feeding(writes)) if node.id in reached]

    def check(self) -> None:
        """CommandError if a replay would lose rows, or give wrong ones."""
        if many_behind(self.plan, self.step):
            self.refuse(self.step.place, "the flows of a dataset with tables cannot be replayed")
        for node in self.onward():
            for message in self._faults(node):
                place = node.dataset.place if node.dataset else node.place
                self.findings.add(place, f"replay: {node.title} {message}")
        if self.findings.errors():
            raise self.findings.failure()

    def require_unchanged(self, columns: list[str], shapes: Mapping[Edge, Shape]) -> None:
        """CommandError unless the rejects dataset has these columns as the step gave them."""
        for node in (node for node in self.way if node.kind not in (FROM, WRITE)):
            for name in (name for name in columns if not _copies(node, name, shapes)):
                message = f'{node.title} changes or drops the column "{name}" of the rejects'
                self.refuse(node.place, message)

    def replay_plan(self, source: Dataset, context: Context) -> Plan:
        """The plan in which the rows of `source` enter the step, and the rejects are replaced."""
        first, *later = self.onward()
        if first.kind == READ:
            nodes = [replace(first, dataset=source)]
        else:
            taken = frozenset({MAIN})
            read = Node(
                f"{first.id}[replay]", READ, first.flow, source.place, {}, source, consumed=taken
            )
            nodes = [read, replace(first, inputs={**first.inputs, MAIN: read.edge})]
        own = {node.id: self._for_replay(node, context) for node in (*nodes, *later)}
        # The other inputs of joins are read whole.
        others = (_whole(node) for node in self.plan.nodes if node.id not in own)
        by_id = {node.id: node for node in others} | own
        order = dict.fromkeys([*(node.id for node in self.plan.nodes if node.id not in own), *own])
        plan = replace(self.plan, nodes=tuple(by_id[name] for name in order))
        plan = plan.only([name for name, node in own.items() if node.kind == WRITE])
        for node in (node for node in plan.nodes if node.kind == WRITE and node.id not in own):
            self.refuse(node.place, f"a join takes its rows after {node.title}; take them before")
        return plan

    def _for_replay(self, node: Node, context: Context) -> Node:
        """Rows that still fail are to stay, and those that pass must not be dropped."""
        dataset = node.dataset and replace(node.dataset.without_demands(), critical=True)
        if dataset and dataset.sink and node.id == self.way[-1].id and not dataset.replaces_all:
            try:
                emptying = dataset.sink.traits.emptying or {}
                here = replace(context, folder=dataset.folder)
                dataset = replace(dataset, sink=dataset.sink.changed("sink", emptying, here))
            except OptionsError:
                pass
            if not dataset.replaces_all:
                message = "cannot be rewritten without the rows that pass; set mode: append"
                self.refuse(dataset.place, f"{dataset.title} {message}, on a file or a table")
        return replace(node, dataset=dataset, max_rejected=None)

    def _faults(self, node: Node) -> Iterator[str]:
        step, output = node.component, node.dataset if node.kind == WRITE else None
        if isinstance(step, Step):
            regroups = step.rows == "reshaped" and MAIN in step.whole_inputs()
            if regroups or step.stops_early or step.windows():
                yield "would see only the replayed rows, and so give a wrong result"
        if output is None or output.sink is None or node.id == self.way[-1].id:
            return
        by_rows = output.replaces_by and not self.plan.parents_of(output.id)
        if output.replaces_all or output.mirrors or output.sink.traits.replaces_slice or by_rows:
            yield (
                "would be replaced by the replayed rows; mend the source and run again, or set "
                "mode: append or upsert"
            )


def _copies(node: Node, column: str, shapes: Mapping[Edge, Shape]) -> bool:
    edge, step = node.inputs[MAIN], node.component
    if edge is None or not isinstance(step, Step) or node.edge not in shapes:
        return False
    is_kept = column in shapes[node.edge].schema.names
    return is_kept and step.origin({MAIN: shapes[edge]}, MAIN, column) == Origin.copy(column)


def _whole(node: Node) -> Node:
    source = node.dataset and replace(node.dataset.without_demands(), peeks=node.dataset.resumes)
    return replace(node, dataset=source, max_rejected=None)


def _is_summary(node: Node, edge: Edge) -> bool:
    return edge.output in getattr(node.component, "summaries", ())


def _refusal(findings: Findings, place: Place, message: str) -> CommandError:
    findings.add(place, f"replay: {message}")
    return findings.failure()
