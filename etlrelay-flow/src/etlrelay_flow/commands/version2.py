"""`run`, `validate` and `check`, for YAML version 2."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from etlrelay.cli.session import Session
from etlrelay.cli.tables import table
from etlrelay.config.engines import Engines
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import MAIN, Context, Setting, Step
from etlrelay.report import Report, Request
from etlrelay_flow.backends import choose_backend
from etlrelay_flow.checked import CheckedPlan
from etlrelay_flow.checker import Checker
from etlrelay_flow.loading.pipeline import Loader, new_context
from etlrelay_flow.loading.steps import note_problem
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.positions import refreshing
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.rules import check_graph
from etlrelay_flow.run import Manner, Run
from etlrelay_flow.running.connecting import build, check_sinks, connect_sources
from etlrelay_flow.trials.spec import load_tests
from etlrelay_flow.typed.callbacks import call_back
from etlrelay_flow.typed.document import FlowDocument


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
        _conclude(checked(loader, loader.plan()), session)


def checked_plan(request: Request, session: Session) -> CheckedPlan:
    """The plan with its columns and its last run; CommandError if it has mistakes."""
    request = settled(request)
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=False)
        checker = checked(loader, loader.plan())
    loader.findings.settle(session)
    ended = (one for one in Store.of(request).records() if one["status"] != "running")
    places = backend.places(checker) if (backend := choose_backend(loader)) else {}
    return CheckedPlan(checker.plan, checker.shapes, loader.context, next(ended, None), places)


def settled(request: Request) -> Request:
    """`request`, with the profile found if it is for a class that the command line named."""
    if isinstance(request.document, FlowDocument) and request.document.module is not None:
        from etlrelay_flow.typed.opening import with_profile

        return with_profile(request, request.document)
    return request


def check_connected(request: Request, session: Session) -> None:
    """As `validate`, and then against the columns that the real systems have."""
    with flow_context(session) as context, ExitStack() as resources:
        loader, checker, _ = _ready_to_connect(settled(request), context, session)
        try:
            connect_sources(checker, loader.context, session, resources, {})
            written = checker.plan.datasets(WRITE)
            sinks = {one.id: build(one, one.sink, loader.context, session) for one in written}
            check_sinks(checker, sinks, session)
        except CommandError as error:
            raise CommandError(ExitStatus.CONFIGURATION, *error.diagnostics) from error.__cause__
        _conclude(checker, session)


def run(request: Request, session: Session) -> None:
    """Check, run and publish, then print the row counts."""
    started = time.monotonic()
    with prepared(settled(request), session) as execution:
        execution.execute()
    session.say(f"{_counts(request.report)}\nDone in {time.monotonic() - started:.1f} s")


@contextmanager
def prepared(request: Request, session: Session) -> Iterator[Run]:
    """A checked run, to execute in the block. A class's callbacks hear of what fails there."""
    store, errors = Store.of(request), tuple[Diagnostic, ...]()
    with flow_context(session) as context:
        loader, checker, usual = _ready_to_connect(request, context, session, store.scratch)
        backend = choose_backend(loader)
        elsewhere = partial(backend.start, loader) if backend else None
        manner = Manner(request.full_refresh, request.until_caught_up, usual, elsewhere)
        execution = Run(checker, loader.context, store, session, request.report, manner)
        try:
            yield execution
        except CommandError as error:
            errors = error.diagnostics
            raise
        finally:
            if isinstance(request.document, FlowDocument) and request.document.callbacks:
                said = [*session.diagnostics, *errors]
                call_back(
                    request.document.callbacks, checker.plan, said, execution.attempt, session
                )


def _ready_to_connect(
    request: Request, context: Context, session: Session, scratch: Path | None = None
) -> tuple[Loader, Checker, Plan]:
    """The plan is the file's own. That of the checker differs from it in a full refresh."""
    loader = Loader.open(request, context, to_run=True)
    checker = checked(loader, usual := loader.plan(), scratch)
    if request.full_refresh:
        plan = refreshing(checker.plan, loader.context, loader.findings, may_empty=request.replace)
        checker = checker.anew(plan)
    # A back end's workers read the sources, and only a run, which has `scratch`, uses those.
    read = [] if scratch and choose_backend(loader) else checker.plan.datasets(READ)
    loader.require_variables([*read, *checker.plan.datasets(WRITE)])
    loader.findings.settle(session)
    return loader, checker, usual


def _conclude(checker: Checker, session: Session) -> None:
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
            edges = ", ".join(one.id for one in unchecked if one.id in reached)
            why = "has no contract" if node.kind == READ else "does not declare its columns"
            message = f"{node.title} {why}, so these edges are unchecked: {edges}"
            checker.findings.add(node.place, message, "unchecked", "notice")
    checker.findings.settle(session)


def _counts(report: Report) -> str:
    def main(step: dict[str, Any]) -> str:
        name, rows = next(iter(step["rows_out"].items()))
        return f"{rows:,}" if name == MAIN else f"{rows:,} {name}"

    def others(step: dict[str, Any]) -> str:
        sides = dict(list(step["rows_out"].items())[1:])
        sides["filtered"] = step.get("rows_filtered", 0)
        return ", ".join(f"{rows:,} {name}" for name, rows in sides.items() if rows)

    steps = [
        (name, one["type"], f"{one['rows_in']:,}", main(one), others(one))
        for name, one in report.steps.items()
    ]
    datasets = [
        (
            name,
            *(f"{one[key]:,}" if key in one else "" for key in ("rows_read", "rows_written")),
            one.get("status", ""),
        )
        for name, one in report.datasets.items()
    ]
    return "\n\n".join(
        [
            table([("STEP", "TYPE", "IN", "OUT", "ELSEWHERE"), *steps]),
            table([("DATASET", "READ", "WRITTEN", "STATUS"), *datasets]),
        ]
    )
