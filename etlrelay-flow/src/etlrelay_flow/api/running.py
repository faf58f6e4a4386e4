"""Running a pipeline, and checking it against the real systems."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.documents import Document
from etlrelay.plugins import Context
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.checking import checked, finish_check
from etlrelay_flow.checking.backend import choose_backend
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.loading.compiled import CompiledFlow, with_profile
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.positions.refreshing import refreshing
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build, check_sinks, connect_sources
from etlrelay_flow.running.run import Run, RunOptions


def check_connected(request: Request, session: Session) -> None:
    """As `validate`, and then against the columns that the real systems have."""
    with flow_context(session) as context, ExitStack() as resources:
        loader, checker, _ = _ready_to_connect(request, context, session)
        try:
            connect_sources(checker, loader.context, session, resources, {})
            written = checker.plan.datasets(WRITE)
            sinks = {out.id: build(out, out.sink, loader.context, session) for out in written}
            check_sinks(checker, sinks, session)
        except CommandError as error:
            raise CommandError(ExitStatus.CONFIGURATION, *error.diagnostics) from error.__cause__
        finish_check(checker, session)


@dataclass(frozen=True)
class Outcome:
    """How a run ended. Its counts are in the request's report."""

    run: Run | None
    """None if the pipeline did not get past its checks."""
    error: CommandError | None = None


def run_flow(request: Request, session: Session) -> Outcome:
    """Load, check, run and publish. The command line and the classes both run through this."""
    run = None
    try:
        request = with_profile(request)
        store = Store.of(request)
        with flow_context(session) as context:
            loader, checker, plan = _ready_to_connect(request, context, session, store.scratch)
            backend = choose_backend(loader)
            start = partial(backend.start, loader) if backend else None
            options = RunOptions(request.full_refresh, request.until_caught_up, plan, start)
            run = Run(checker, loader.context, store, session, request.report, options)
            _execute(run, request.document, session)
    except CommandError as error:
        return Outcome(run, error)
    return Outcome(run)


def _execute(run: Run, document: Document, session: Session) -> None:
    """Execute the run, and then tell a Flow class's callbacks which outputs have failed."""
    errors: tuple[Diagnostic, ...] = ()
    try:
        run.execute()
    except CommandError as error:
        errors = error.diagnostics
        raise
    finally:
        if isinstance(document, CompiledFlow) and document.has_callbacks():
            document.call_back(run.plan.plan, [*session.diagnostics, *errors], run.attempt, session)


def _ready_to_connect(
    request: Request, context: Context, session: Session, scratch: Path | None = None
) -> tuple[Loader, Checker, Plan]:
    """Load and check. Also gives the file's own plan, which a full refresh does not run."""
    loader = Loader.open(request, context, to_run=True)
    checker = checked(loader, usual := loader.plan(), scratch)
    if request.full_refresh:
        plan = refreshing(checker.plan, loader.context, loader.findings, may_empty=request.replace)
        checker = checker.anew(plan)
    # A back end's workers read the sources, and only a run, which has `scratch`, uses those.
    read = [] if scratch and choose_backend(loader) else checker.plan.datasets(READ)
    loader.require_variables([*read, *checker.plan.datasets(WRITE)])
    loader.findings.raise_if_errors(session)
    return loader, checker, usual
