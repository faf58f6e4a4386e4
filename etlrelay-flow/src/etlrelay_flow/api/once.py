"""Running one plan: that of a file, or of one of its tables."""

from dataclasses import dataclass, replace
from functools import partial

from etlrelay.diagnostics import CommandError, Diagnostic
from etlrelay.session import Session
from etlrelay_flow.api.preparing import ready_to_connect
from etlrelay_flow.checking.backend import choose_backend
from etlrelay_flow.loading.compiled import CompiledFlow
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import Plan
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.run import Run, RunOptions


@dataclass
class Outcome:
    """How a run ended. Its counts are in the request's report."""

    run: Run | None = None
    """That of the flows that run once. None if there are none, or they failed their checks."""
    error: CommandError | None = None


def run_once(
    loader: Loader,
    plan: Plan,
    store: Store,
    session: Session,
    outcome: Outcome,
    options: RunOptions | None = None,
) -> None:
    """Execute one plan, and then tell a Flow class's callbacks which outputs have failed."""
    request, document = loader.request, loader.request.document
    backend = choose_backend(loader) if plan.table is None else None
    checker = ready_to_connect(loader, plan, session, store.scratch, reads=not backend)
    options = replace(
        options or RunOptions(),
        from_start=request.full_refresh,
        until_caught_up=request.until_caught_up,
        later_plan=plan,
        accept_row_change=request.accept_row_change,
        start_backend=partial(backend.start, loader) if backend else None,
    )
    outcome.run = run = Run(checker, loader.context, store, session, request.report, options)
    errors: tuple[Diagnostic, ...] = ()
    try:
        run.execute()
    except CommandError as error:
        errors = error.diagnostics
        raise
    finally:
        if isinstance(document, CompiledFlow) and document.has_callbacks():
            said = [*session.diagnostics, *errors]
            document.call_back(run.plan.plan, said, run.record.attempt, session)
