"""The flows that follow a log: their two parts, and the rules that need no connection.

Outputs that append get every change. The others get the rows that the changes leave, and may have
to be loaded anew. So the two kinds run apart, each with a position of its own.
"""

from collections.abc import Iterator

from etlrelay.plugins import Step
from etlrelay_flow.checking.tables import takes_rejects
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.plan import READ, WRITE, Dataset, Node, Plan, sources_among


def logs_of(plan: Plan) -> list[Dataset]:
    """The datasets that are read by following a log."""
    return [dataset for dataset in plan.datasets(READ) if dataset.follows_log]


def main_outputs(plan: Plan) -> list[Dataset]:
    """Those that get the rows themselves, and not the bad ones or figures about them."""
    return [out for out in plan.datasets(WRITE) if not takes_rejects(plan.upstream(out.id))]


def split_by_kind(plan: Plan) -> dict[bool, Plan]:
    """The parts of one log's plan, by whether they get every change."""
    mains = {output.id: output.appends for output in main_outputs(plan)}
    ends = [node for node in plan.nodes if node.kind == WRITE or not node.consumed]
    chosen: dict[bool, list[str]] = {False: [], True: []}
    others = []
    for node in ends:
        if node.kind == WRITE and node.dataset and node.dataset.id in mains:
            chosen[mains[node.dataset.id]].append(node.id)
        else:
            others.append(node)
    steps = {kind: {node.id for node in plan.feeding(names)} for kind, names in chosen.items()}
    for end in others:
        feeding = {node.id for node in plan.feeding([end.id])}
        for kind in [kind for kind in steps if steps[kind] & feeding] or [True]:
            chosen[kind].append(end.id)
    return {kind: plan.only(names) for kind, names in chosen.items() if names}


def check_logs(plan: Plan, findings: Findings, *, has_backend: bool) -> None:
    """Note each mistake in the flows that follow a log."""
    for source in logs_of(plan):
        fed = [
            node.id for node in plan.nodes if source.id in sources_among(plan.feeding([node.id]))
        ]
        for place, message in _faults(source, plan.only(fed)):
            findings.add(place, message, "unbounded")
        if has_backend:
            findings.add(source.place, "a log is followed by one process; use --backend local")


def _faults(source: Dataset, plan: Plan) -> Iterator[tuple[Place, str]]:
    parts = split_by_kind(plan)
    if plan.checkpoint_rows:
        yield source.place, "a log's checkpoints follow its transactions; remove checkpoint_rows"
    for dataset in (source, *plan.datasets(WRITE)):
        for key in dataset.demands:
            message = f"{key} cannot be judged of a stream, which never ends; remove it"
            yield dataset.place.at(key), message
        if dataset.sink and dataset.sink.traits.replaces_slice:
            yield dataset.place, "each checkpoint would replace the one before; set mode: mirror"
        if dataset.sink and dataset.sink.config.get("newer_by"):
            yield dataset.place.at("newer_by"), "a log is in order already; remove newer_by"
    for node in parts[True].nodes if True in parts else ():
        if _needs_all_of(source, node, plan):
            fix = "put it before a mirror, or append the changes and read them in another pipeline"
            yield node.place, f"{node.kind} needs all of an input that never ends; {fix}"
    written = [{output.id: output for output in part.datasets(WRITE)} for part in parts.values()]
    for name in sorted(written[0].keys() & written[1].keys()) if len(written) > 1 else ():
        message = (
            f"{written[0][name].title} is in the flow of an output that appends changes, and in "
            "that of one that merges them; start each of those flows with a read of its own"
        )
        yield written[0][name].place, message


def _needs_all_of(source: Dataset, node: Node, plan: Plan) -> bool:
    ports = node.component.whole_inputs() if isinstance(node.component, Step) else ()
    edges = filter(None, (node.inputs.get(port) for port in ports))
    return source.id in sources_among(plan.feeding([edge.node for edge in edges]))
