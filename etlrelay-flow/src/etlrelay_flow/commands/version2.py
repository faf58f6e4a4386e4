"""`run` and `validate`, for YAML version 2. A run of version 1 asks here too, so imports wait."""

import time
from collections.abc import Collection

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.diagnostics import CommandError
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.unstarted import record

__all__ = ["parameters_of", "record", "run", "validate"]


def validate(request: Request, session: Session) -> None:
    """Report every mistake."""
    from etlrelay_flow.api import checking

    checking.validate(request, session)


def run(request: Request, session: Session) -> None:
    """Run the pipeline, and print its row counts."""
    from etlrelay_flow.api.running import run_flow
    from etlrelay_flow.reporting.summary import summary, table_summary

    started = time.monotonic()
    error, report = run_flow(request, session).error, request.report
    if error is not None:
        if report.tables:
            session.say(table_summary(report), vars(report))
        raise error
    shown = table_summary(report) if report.tables else summary(report)
    session.say(f"{shown}\nDone in {time.monotonic() - started:.1f} s", vars(report))


def parameters_of(file: str, session: Session) -> Collection[str]:
    """The names that a pipeline declares. Its mistakes are left for its run to report."""
    from etlrelay_flow.findings import Findings
    from etlrelay_flow.loading.project import load_project

    try:
        document = open_pipeline(file, session)[0]
        is_flow = document.data.get("version") == 2
        return load_project(document, None, Findings()).params if is_flow else ()
    except CommandError:
        return ()
