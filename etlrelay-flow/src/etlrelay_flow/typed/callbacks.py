"""Telling a flow's callbacks which outputs have failed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from etlrelay.diagnostics import Diagnostic
from etlrelay.session import Session
from etlrelay_flow.plan import WRITE, Edge, Plan


@dataclass(frozen=True)
class FailureContext:
    """What a callback learns of an output that failed. It holds no secret or sensitive value."""

    pipeline: str
    """The pipeline's name."""
    step: str
    """The id of the step that the output belongs to."""
    output: str
    """The output as `name@version#output`; or for a Load with no transformation, its name."""
    sink: str | None
    """The asset that could not be written, if that is the failure."""
    category: str
    """The code of the first diagnostic."""
    attempt: int
    """1, and one more for each run just before this one that did not succeed."""
    diagnostics: tuple[Diagnostic, ...]
    """Those that are about this output."""


Callback = tuple[str | None, Callable[[FailureContext], object]]
"""The name of the output that a callback is for, or None for all; and the function."""


def call_back(
    callbacks: Sequence[Callback],
    plan: Plan,
    diagnostics: Sequence[Diagnostic],
    attempt: int,
    session: Session,
) -> None:
    """Call the callbacks for each output that has failed. One that raises gives a warning."""
    found: dict[tuple[Edge, str | None], list[Diagnostic]] = {}
    for diagnostic in diagnostics:
        tolerated = diagnostic.severity == "warning" and "not critical" in diagnostic.message
        if diagnostic.severity == "error" or tolerated:
            for key in _outputs_of(diagnostic, plan):
                found.setdefault(key, []).append(session.redacted(diagnostic))
    for (edge, writer), about in found.items():
        dataset = plan.node(writer).dataset if writer else None
        sink, identity = dataset.id if dataset else None, plan.identity(edge) or edge.node
        category = about[0].code or "io-failure"
        context = FailureContext(plan.name, edge.node, identity, sink, category, attempt, (*about,))
        for wanted, function in callbacks:
            if wanted in (None, edge.output, str(edge), identity, writer, sink):
                try:
                    function(context)
                except Exception as error:
                    name = getattr(function, "__name__", "a callback")
                    message = f"{name} raised {type(error).__name__}: {session.explain(error)}"
                    session.notify(Diagnostic(message, severity="warning"))


def _outputs_of(diagnostic: Diagnostic, plan: Plan) -> Iterator[tuple[Edge, str | None]]:
    """The outputs that `diagnostic` is about, each with its write step if the write failed."""
    for node in plan.nodes:
        here = diagnostic.path[:3] == node.place.path[:3]
        if node.kind == WRITE and node.dataset:
            if here or diagnostic.path[:2] == ("datasets", node.dataset.id):
                yield plan.made_by(node) or Edge(node.id), node.id
        elif here and node.interface:
            edges = [Edge(node.id, name) for name in node.interface.outputs]
            named = [edge for edge in edges if plan.identity(edge) == diagnostic.output]
            yield from ((edge, None) for edge in named or edges)
