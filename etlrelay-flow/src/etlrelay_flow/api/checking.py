"""`run`, `validate` and `check`, for YAML version 2."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from etlrelay.cli.session import Session
from etlrelay.config.engines import Engines
from etlrelay.plugins import Context, Setting, Step
from etlrelay.report import Request
from etlrelay_flow.backends import choose_backend
from etlrelay_flow.checked import CheckedPlan
from etlrelay_flow.checker import Checker
from etlrelay_flow.loading.pipeline import Loader, new_context
from etlrelay_flow.loading.steps import note_problem
from etlrelay_flow.plan import READ, Plan
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.rules import check_graph
from etlrelay_flow.trials.spec import load_tests
from etlrelay_flow.typed.document import FlowDocument

_MOST_EDGES = 10


@contextmanager
def flow_context(session: Session) -> Iterator[Context]:
    """The context of one command, whose engines are released afterwards."""
    with closing(Engines(session.secrets.getenv)) as engines:
        yield new_context(session, engines)


def checked(loader: Loader, plan: Plan, scratch: Path | None = None) -> Checker:
    """Check as much as can be without connecting. What is found goes to the loader's findings."""
    check_graph(plan, loader.findings)
    if backend := choose_backend(loader):
        backend.check(plan, loader.findings)
    checker = Checker(plan, Setting(plan.memory_limit, scratch), loader.findings)
    checker.check()
    return checker


def validate(request: Request, session: Session) -> None:
    """Report every mistake, opening no connection and no data file."""
    with flow_context(session) as context:
        loader = Loader.open(settled(request), context, to_run=False)
        load_tests(request.document, loader.findings)
        conclude(checked(loader, loader.plan()), session)


def checked_plan(request: Request, session: Session) -> CheckedPlan:
    """The plan with its columns and its last run; CommandError if it has mistakes."""
    request = settled(request)
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=False)
        checker = checked(loader, loader.plan())
    loader.findings.settle(session)
    ended = (one for one in Store.of(request).records(session.notify) if one["status"] != "running")
    places = backend.places(checker) if (backend := choose_backend(loader)) else {}
    return CheckedPlan(checker.plan, checker.shapes, loader.context, next(ended, None), places)


def settled(request: Request) -> Request:
    """`request`, with the profile found if it is for a class that the command line named."""
    if isinstance(request.document, FlowDocument) and request.document.module is not None:
        from etlrelay_flow.typed.opening import with_profile

        return with_profile(request, request.document)
    return request


def run(request: Request, session: Session) -> None:
    """Check, run and publish. Checking alone imports none of that."""
    from etlrelay_flow.commands import running

    running.run(request, session)


def conclude(checker: Checker, session: Session) -> None:
    """Add what the steps foresee, and list where knowledge of the columns ends."""
    for node in checker.plan.nodes:
        for problem in node.component.foresee() if isinstance(node.component, Step) else ():
            note_problem(node, problem, checker.findings)
    unchecked = checker.unchecked()
    for node in unchecked:
        if all(edge in checker.shapes for edge in node.inputs.values()):
            reached = {node.id}
            for later in unchecked:
                if any(edge and edge.node in reached for edge in later.inputs.values()):
                    reached.add(later.id)
            names = [one.id for one in unchecked if one.id in reached]
            edges = ", ".join(names[:_MOST_EDGES])
            edges += f" and {len(names) - _MOST_EDGES} more" if len(names) > _MOST_EDGES else ""
            why = "has no contract" if node.kind == READ else "does not declare its columns"
            message = f"{node.title} {why}, so these edges are unchecked: {edges}"
            checker.findings.add(node.place, message, "unchecked", "notice")
    checker.findings.settle(session)
