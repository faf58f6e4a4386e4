"""The commands `check --connect` and `verify`."""

import typer

from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api import probing, verifying
from etlrelay_flow.reporting.summary import foreseen, verified


def check_connected(request: Request, session: Session, *, quiet: bool) -> None:
    """Check, and list how each table would be loaded, even if some have mistakes."""
    try:
        probing.check_connected(request, session)
    finally:
        if request.report.tables and not quiet:
            typer.echo(session.secrets.redact(foreseen(request.report)))


def verify(request: Request, session: Session, *, quiet: bool) -> None:
    """Compare, and list the mirrors."""
    try:
        verifying.verify(request, session)
    finally:
        if request.report.tables and not quiet:
            typer.echo(verified(request.report))
