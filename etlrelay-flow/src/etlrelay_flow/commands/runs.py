"""The command `runs`."""

import json
from pathlib import Path
from typing import Any

import typer

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.cli.tables import table
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.arguments import names_a_class
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.project import project_folder
from etlrelay_flow.publishing.store import STATE_FOLDER, Store, read_records


def list_runs(file: str | None, state_dir: str | None, session: Session, *, as_json: bool) -> None:
    """Print the records of one pipeline, or of the project that the working directory is in."""
    if file is None:
        root = Path(state_dir) if state_dir else project_folder(Path()) / STATE_FOLDER
        files = root.glob("*/*/runs/*/record.json")
    else:
        store = Store.of_file(file, None, state_dir)
        if names_a_class(file):
            request = Request(open_pipeline(file, session)[0], state_dir=state_dir)
            store = Store.of(with_profile(request))
        files = store.pipeline_folder.glob("*/runs/*/record.json")
    records = list(read_records(files, session.notify))
    records.sort(key=lambda record: record["id"], reverse=True)
    if as_json:
        typer.echo(json.dumps(records, indent=2))
    elif records:
        heading = ("RUN", "PIPELINE", "PROFILE", "STATUS", "STARTED", "SECONDS", "READ", "WRITTEN")
        typer.echo(table([heading, *map(_row, records)]))
    else:
        message = "No runs are recorded here. Name the pipeline's file, or give --state-dir."
        typer.echo(message, err=True)


def _row(record: dict[str, Any]) -> tuple[str, ...]:
    counts = (
        f"{sum(dataset.get(key, 0) for dataset in record['datasets'].values()):,}"
        for key in ("rows_read", "rows_written")
    )
    named = (record["id"], record["pipeline"], record["profile"] or "-", record["status"])
    return (*named, record["started"], f"{record['seconds']:.1f}", *counts)
