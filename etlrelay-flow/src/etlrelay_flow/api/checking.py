"""Loading and checking a pipeline. It imports nothing that only a run needs."""

from pathlib import Path

from etlrelay.plugins import Setting, Step
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.checking.backend import choose_backend
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.logs import check_logs
from etlrelay_flow.checking.rules import (
    check_freshness_on_a_backend,
    check_graph,
    check_parents_on_a_backend,
    check_windows_on_a_backend,
)
from etlrelay_flow.checking.tables import check_mirrors, check_tables
from etlrelay_flow.findings import Place
from etlrelay_flow.flow_tests.spec import load_tests
from etlrelay_flow.loading.parts import ends_by_source, has_tables, names_in
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.loading.steps import note_problem
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.plan import READ, Plan
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.reporting.checked_plan import CheckedPlan

_MOST_EDGES = 10


def checked(loader: Loader, plan: Plan, scratch: Path | None = None) -> Checker:
    """Run every check that needs no connection. Mistakes go to the loader's findings."""
    check_graph(plan, loader.findings)
    check_mirrors(plan, loader)
    if loader.table is None:
        _check_each_table(loader, plan)
    if backend := choose_backend(loader):
        backend.check(plan, loader.findings)
        check_parents_on_a_backend(plan, loader.findings)
        check_freshness_on_a_backend(plan, loader.findings)
        check_windows_on_a_backend(plan, loader.findings)
    check_logs(plan, loader.findings, has_backend=backend is not None)
    checker = Checker(plan, Setting(plan.memory_limit, scratch), loader.findings)
    checker.check()
    return checker


def _check_each_table(loader: Loader, plan: Plan) -> None:
    """A table with options of its own, such as a contract, can be checked by itself."""
    if not any(
        node.dataset and (node.dataset.tables or node.dataset.per_table) for node in plan.nodes
    ):
        return
    check_tables(plan, loader)
    for source, ends in () if loader.findings.errors() else ends_by_source(plan).items():
        datasets = [node.dataset for node in plan.feeding(ends) if node.dataset]
        for name in sorted({name for dataset in datasets for name in dataset.per_table}):
            if source is not None:
                own = loader.for_table(Table(source, name, name), loader.findings)
                checked(own, own.plan())


def validate(request: Request, session: Session) -> None:
    """Report every mistake, opening no connection and no data file."""
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=False)
        load_tests(request.document, loader.findings)
        checker = checked(loader, plan := loader.plan())
        if not has_tables(plan):
            for name in names_in(request.only):
                if name not in plan.flows:
                    loader.findings.unknown(Place(), "flow", name, plan.flows)
        finish_check(checker, session)


def checked_plan(request: Request, session: Session) -> CheckedPlan:
    """The plan with its columns and its last run; CommandError if it has mistakes."""
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=False)
        checker = checked(loader, loader.plan())
    loader.findings.raise_if_errors(session)
    records = Store.of(loader.request).records(session.notify)
    ended = (record for record in records if record["status"] != "running")
    places = backend.places(checker) if (backend := choose_backend(loader)) else {}
    return CheckedPlan(checker.plan, checker.shapes, loader.context, next(ended, None), places)


def finish_check(checker: Checker, session: Session) -> None:
    """Add the steps' predicted problems and a notice of unchecked edges; raise any errors."""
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
            names = [step.id for step in unchecked if step.id in reached]
            edges = ", ".join(names[:_MOST_EDGES])
            edges += f" and {len(names) - _MOST_EDGES} more" if len(names) > _MOST_EDGES else ""
            why = "has no contract" if node.kind == READ else "does not declare its columns"
            message = f"{node.title} {why}, so these edges are unchecked: {edges}"
            checker.findings.add(node.place, message, "unchecked", "notice")
    checker.findings.raise_if_errors(session)
