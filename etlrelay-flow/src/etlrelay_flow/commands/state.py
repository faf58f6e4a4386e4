"""The command `state show`."""

import json

import typer

from etlrelay.cli.tables import table
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.state import positions


def show(request: Request, session: Session, *, as_json: bool) -> None:
    """Print each source's position."""
    entries = positions(request, session)
    if as_json:
        keys = ("dataset", "position", "stored_in")
        typer.echo(json.dumps([dict(zip(keys, entry, strict=True)) for entry in entries], indent=2))
    elif entries:
        rows = ((name, at or "not read yet", ", ".join(where)) for name, at, where in entries)
        typer.echo(table([("DATASET", "POSITION", "STORED IN"), *rows]))
    else:
        session.say("No source of this pipeline remembers a position.")
