"""`run` and `validate`, for YAML version 2."""

import time

from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.checking import validate
from etlrelay_flow.reporting.summary import summary, table_summary

__all__ = ["run", "validate"]


def run(request: Request, session: Session) -> None:
    """Run the pipeline, and print its row counts."""
    from etlrelay_flow.api.running import run_flow

    started = time.monotonic()
    error, report = run_flow(request, session).error, request.report
    if error is not None:
        if report.tables:
            session.say(table_summary(report))
        raise error
    shown = table_summary(report) if report.tables else summary(report)
    session.say(f"{shown}\nDone in {time.monotonic() - started:.1f} s")
