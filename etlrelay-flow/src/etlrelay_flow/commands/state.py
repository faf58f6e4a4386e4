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
    many = any(entry.table is not None for entry in entries)
    if as_json:
        keys = ("dataset", "position", "stored_in", *["table"] * many)
        typer.echo(json.dumps([{key: vars(one)[key] for key in keys} for one in entries], indent=2))
    elif entries:
        rows = [
            (
                one.dataset,
                *[one.table or ""] * many,
                one.position or "not read yet",
                ", ".join(one.stored_in),
            )
            for one in entries
        ]
        typer.echo(table([("DATASET", *["TABLE"] * many, "POSITION", "STORED IN"), *rows]))
    else:
        session.say("No source of this pipeline remembers a position.")
