"""The commands `runs` and `runs show`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.cli.tables import table
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, printable, quoted
from etlrelay.report import Report, Request
from etlrelay.session import Session
from etlrelay_flow.arguments import STATE_FOLDER, names_a_class, project_folder
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.publishing.store import Store, read_records
from etlrelay_flow.reporting.summary import summary, table_summary

_ELSEWHERE = "Name the pipeline's file, or give --state-dir."
_HEADING = ("RUN", "PIPELINE", "PROFILE", "STATUS", "STARTED", "SECONDS", "READ", "WRITTEN")
_LONGEST_REASON = 120


def list_runs(file: str | None, state_dir: str | None, session: Session, *, as_json: bool) -> None:
    """Print the records of one pipeline, or of the project that the working directory is in."""
    records = _records(file, state_dir, session)
    if as_json:
        typer.echo(json.dumps(records, indent=2))
    elif records:
        typer.echo(printable(table([(*_HEADING, "REASON"), *map(_row, records)])))
    else:
        typer.echo(f"No runs are recorded here. {_ELSEWHERE}", err=True)


def show_run(
    run: str, file: str | None, state_dir: str | None, session: Session, *, as_json: bool
) -> None:
    """Print all that is recorded of the run whose id is `run`, or starts or ends with it."""
    records = _records(file, state_dir, session)
    found = [one for one in records if one["id"].startswith(run) or one["id"].endswith(run)]
    if len(found) != 1:
        message = f"several runs match {quoted(run)}; give more of the id"
        message = message if found else f"no run {quoted(run)} is recorded here. {_ELSEWHERE}"
        raise CommandError(ExitStatus.USAGE, Diagnostic(message, "unknown-name"))
    [record] = found
    typer.echo(json.dumps(record, indent=2) if as_json else printable("\n\n".join(_story(record))))


def _records(file: str | None, state_dir: str | None, session: Session) -> list[dict[str, Any]]:
    if file is None:
        root = Path(state_dir) if state_dir else project_folder(Path()) / STATE_FOLDER
        files = root.glob("*/*/runs/*/record.json")
    else:
        store = Store.of_file(file, None, state_dir)
        if names_a_class(file):
            request = Request(open_pipeline(file, session)[0], state_dir=state_dir)
            store = Store.of(with_profile(request))
        files = store.pipeline_folder.glob("*/runs/*/record.json")
    return sorted(read_records(files, session.notify), key=lambda one: one["id"], reverse=True)


def _row(record: dict[str, Any]) -> tuple[str, ...]:
    counts = (
        f"{sum(dataset.get(key, 0) for dataset in record['datasets'].values()):,}"
        for key in ("rows_read", "rows_written")
    )
    named = (record["id"], _title(record), record["profile"] or "-", record["status"])
    return (*named, record["started"], f"{record['seconds']:.1f}", *counts, _reason(record))


def _title(record: dict[str, Any]) -> str:
    command = record.get("command", "run")
    return str(record["pipeline"]) + ("" if command == "run" else f" ({command})")


def _reason(record: dict[str, Any]) -> str:
    """The first error; or else the first warning, so that it is not missed."""
    for severity, label in (("error", ""), ("warning", "warning: ")):
        for found in (one for one in record.get("diagnostics", ()) if one["severity"] == severity):
            line = label + str(found["message"]).partition("\n")[0]
            return line if len(line) <= _LONGEST_REASON else f"{line[:_LONGEST_REASON]}..."
    return ""


def _story(record: dict[str, Any]) -> Iterator[str]:
    facts = {"run": record["id"], "pipeline": _title(record), "profile": record["profile"] or "-"}
    facts |= {key: str(record[key]) for key in ("status", "started", "seconds")}
    facts |= {f"${{{name}}}": value for name, value in record.get("parameters", {}).items()}
    yield table(list(facts.items()))
    report = Report(record["datasets"], record["steps"], record.get("tables", {}))
    if report.tables or report.datasets:
        yield table_summary(report) if report.tables else summary(report)
    if found := record.get("diagnostics"):
        yield "\n".join(map(_line, found))


def _line(found: dict[str, Any]) -> str:
    code = None if found["code"] == found["severity"] else found["code"]
    file, line, column = (found.get(key) for key in ("file", "line", "column"))
    return str(Diagnostic(found["message"], code, found["severity"], file, line, column))
