"""`run` and `validate`, for YAML version 2."""

import time

from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.checking import validate
from etlrelay_flow.reporting.summary import summary

__all__ = ["run", "validate"]


def run(request: Request, session: Session) -> None:
    """Run the pipeline, and print its row counts."""
    from etlrelay_flow.api.running import run_flow

    started = time.monotonic()
    if error := run_flow(request, session).error:
        raise error
    session.say(f"{summary(request.report)}\nDone in {time.monotonic() - started:.1f} s")
