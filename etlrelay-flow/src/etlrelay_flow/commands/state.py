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
    logs = {entry.dataset: entry.log for entry in entries if entry.log is not None}
    if as_json:
        keys = ("dataset", "position", "stored_in", *["table"] * many, *["log"] * bool(logs))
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
        for name, status in logs.items():
            heads = [key.removesuffix("_bytes").replace("_", " ").upper() for key in status]
            cells = [_size(v) if key.endswith("_bytes") else str(v) for key, v in status.items()]
            typer.echo("\n" + table([("DATASET", *heads), (name, *cells)]))
    else:
        session.say("No source of this pipeline remembers a position.")


def _size(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.1f} {' kMGT'[power]}B" if power else f"{count} bytes"
