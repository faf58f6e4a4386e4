"""Which of a source's columns can make any difference to the outputs."""

from etlrelay.plugins import MAIN, Step
from etlrelay_flow.plan import FROM, READ, Plan

Names = frozenset[str] | None
"""None stands for all of them."""


def needed_columns(plan: Plan) -> dict[str, Names]:
    """The columns needed of each dataset that is read. Names from SQL may differ in case."""
    wanted: dict[str, Names] = {}  # Of each step's main output.
    datasets: dict[str, Names] = {}
    for node in reversed(plan.nodes):
        after = wanted.get(node.id) if node.consumed == {MAIN} else None
        if node.kind == READ and node.dataset:
            plain = not (node.dataset.contract or node.dataset.fields or node.dataset.metadata)
            _add(datasets, node.dataset.id, after if plain else None)
        before = after if node.kind == FROM and len(node.inputs) == 1 else None
        if isinstance(node.component, Step) and node.consumed <= {MAIN}:
            before = node.component.needs(after)
        for port, edge in node.inputs.items():
            if edge is not None:
                _add(wanted, edge.node, before if port == MAIN else None)
    return datasets


def _add(known: dict[str, Names], key: str, more: Names) -> None:
    so_far = known.get(key, frozenset())
    known[key] = None if so_far is None or more is None else so_far | more
