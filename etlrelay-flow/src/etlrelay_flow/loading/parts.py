"""The parts of a plan that can run apart: the flows of each table, and those of `--only`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from etlrelay_flow.plan import READ, WRITE, Node, Plan, sources_among


def has_tables(plan: Plan) -> bool:
    """Whether any of its flows run once for each table."""
    return any(dataset.tables for dataset in plan.datasets(READ))


def names_in(only: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """The names that `--only` lists. One that is `known` may have commas or spaces in it."""
    parts = (part for text in only for part in ([text] if text in known else text.split(",")))
    return [part if part in known else part.strip() for part in parts]


def many_behind(plan: Plan, node: Node) -> list[str]:
    """The ids of the datasets with `tables` that the rows of `node` depend on."""
    many = {dataset.id for dataset in plan.datasets(READ) if dataset.tables}
    return sorted(many & sources_among(plan.feeding([node.id]))) if many else []


def ends_by_source(plan: Plan) -> dict[str | None, list[str]]:
    """The steps that rows end at, by the dataset with `tables` that they run for, or else None."""
    ends = defaultdict[str | None, list[str]](list)
    for node in plan.nodes:
        if node.kind == WRITE or not node.consumed:
            ends[next(iter(many_behind(plan, node)), None)].append(node.id)
    return dict(ends)


def without_tables(plan: Plan, flows: Collection[str] | None = None) -> Plan | None:
    """The part that runs once, if there is one. Of it, only `flows` and what is tied to them."""
    ends = ends_by_source(plan)
    if None not in ends:
        return None
    rest = plan.only(ends[None]) if len(ends) > 1 else plan
    if flows is None:
        return rest
    steps = _tied_to({node.id for node in rest.nodes if node.flow in flows}, rest)
    return replace(rest.only(steps), is_part=len(steps) < len(rest.nodes)) if steps else None


def _tied_to(steps: set[str], plan: Plan) -> set[str]:
    """A flow cannot run without those that take its bad rows, or share its source's position."""
    links = [{node.id, edge.node} for node in plan.nodes for edge in node.inputs.values() if edge]
    for dataset in plan.datasets(READ):
        if dataset.resumes:
            reads = (node for node in plan.nodes if node.kind == READ and node.dataset)
            links.append({node.id for node in reads if node.dataset is dataset})
    while more := set().union(*(link for link in links if link & steps)) - steps:
        steps |= more
    return steps
