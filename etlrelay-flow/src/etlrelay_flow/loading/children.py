"""Steps that make children of rows, for outputs that replace each parent's children."""

from dataclasses import replace

from etlrelay.plugins import MAIN, Step
from etlrelay_flow.findings import Findings
from etlrelay_flow.plan import WRITE, Node, Plan


def without_stand_ins(plan: Plan, findings: Findings) -> Plan:
    """For such an output, a parent with no children has to give no row."""
    outputs = [output for output in plan.datasets(WRITE) if output.replaces_by]
    parents = {node.id for output in outputs for node in plan.parents_of(output.id)}

    def changed(node: Node) -> Node:
        assert isinstance(node.component, Step)
        step = node.component.as_children()
        others = set(_outputs_after(node, plan)) - {output.id for output in outputs}
        if others and step != node.component:
            message = (
                f'its rows go to "{min(others)}" as well as to a replace_by; set keep_empty to '
                "say whether a row with no items is to give a row"
            )
            findings.add(node.place, message, in_key=True)
        return replace(node, component=step)

    return replace(plan, nodes=tuple(changed(n) if n.id in parents else n for n in plan.nodes))


def _outputs_after(start: Node, plan: Plan) -> list[str]:
    """Those that its good rows reach."""
    reached, found = {start.id}, []
    for node in plan.nodes:
        if any(e and e.node in reached and e.output == MAIN for e in node.inputs.values()):
            reached.add(node.id)
            found += [node.dataset.id] if node.kind == WRITE and node.dataset else []
    return found
