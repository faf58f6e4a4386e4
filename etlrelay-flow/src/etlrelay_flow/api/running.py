"""`run` and `check --connect`: the commands that connect."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from etlrelay.cli.session import Session
from etlrelay.cli.tables import table
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import MAIN, Context
from etlrelay.report import Report, Request
from etlrelay_flow.backends import choose_backend
from etlrelay_flow.checker import Checker
from etlrelay_flow.commands.version2 import checked, conclude, flow_context, settled
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.positions.refreshing import refreshing
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.run import Manner, Run
from etlrelay_flow.running.connecting import build, check_sinks, connect_sources
from etlrelay_flow.typed.callbacks import call_back
from etlrelay_flow.typed.document import FlowDocument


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
        conclude(checker, session)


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
    kinds = ["read", "written"]
    for kind in ("deleted", "skipped"):
        kinds += [kind] * any(one.get(f"rows_{kind}") for one in report.datasets.values())
    datasets = [
        (
            name,
            *(f"{one[f'rows_{kind}']:,}" if f"rows_{kind}" in one else "" for kind in kinds),
            one.get("status", ""),
        )
        for name, one in report.datasets.items()
    ]
    return "\n\n".join(
        [
            table([("STEP", "TYPE", "IN", "OUT", "ELSEWHERE"), *steps]),
            table([("DATASET", *map(str.upper, kinds), "STATUS"), *datasets]),
        ]
    )
