"""`run` and `validate`: read the file, and hand it to the plugin that knows its version."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from etlrelay.cli import flags
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.installed import install_hint
from etlrelay.report import Report, Request

if TYPE_CHECKING:
    from etlrelay.documents import Document
    from etlrelay.hooks import ConfigVersion
    from etlrelay.session import Session

__all__ = ["open_pipeline", "outcome"]


def run(
    context: typer.Context,
    file: flags.File,
    profile: flags.Profile = None,
    parameters: flags.Parameters = None,
    state_dir: flags.StateDir = None,
    memory_limit: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="What a whole-input step may hold, such as 512MB."),
    ] = None,
    full_refresh: Annotated[
        bool, typer.Option("--full-refresh", help="Forget the sources' positions, and reload.")
    ] = False,
    may_empty: Annotated[
        bool, typer.Option("--replace", help="Let --full-refresh empty appended outputs.")
    ] = False,
    until_caught_up: Annotated[
        bool, typer.Option("--until-caught-up", help="Stop a stream at what is there now.")
    ] = False,
    backend: flags.Backend = None,
    scheduler: flags.Scheduler = None,
    workers: flags.Workers = None,
    as_json: flags.AsJson = False,
    job_file: Annotated[
        typer.FileText | None,
        typer.Option(hidden=True, metavar="FILE", help="Internal: what `schedule` tells its runs."),
    ] = None,
    only: flags.Only = None,
    jobs: flags.Jobs = None,
) -> None:
    """Run a pipeline."""
    if may_empty and not full_refresh:
        raise typer.BadParameter("it goes with --full-refresh", param_hint="--replace")
    given, report = flags.parse_parameters(parameters), Report()
    with outcome(context.obj, as_json, vars(report)):
        document, version = open_pipeline(file, context.obj)
        request = Request(
            document, profile, given, state_dir, memory_limit, report, full_refresh, may_empty
        )
        chosen = flags.backend_options(backend, scheduler, workers)
        job = json.load(job_file) if job_file else {}
        request = replace(request, until_caught_up=until_caught_up, backend=chosen, job=job)
        request = replace(request, only=only or (), jobs=jobs)
        _prefer_jemalloc()
        try:
            version.run(request, context.obj)
        except KeyboardInterrupt as stop:
            interrupted = Diagnostic("interrupted", file=file)
            raise CommandError(ExitStatus.INTERRUPTED, interrupted) from stop
    if not as_json:
        typer.echo(f"Pipeline completed: {file}")


def validate(
    context: typer.Context,
    file: flags.File,
    profile: flags.Profile = None,
    parameters: flags.Parameters = None,
) -> None:
    """Check a pipeline file, touching no data and no variable."""
    document, version = open_pipeline(file, context.obj)
    request = Request(document, profile, flags.parse_parameters(parameters))
    version.validate(request, context.obj)
    typer.echo(f"Pipeline configuration is valid: {file}")


def _prefer_jemalloc() -> None:
    """Arrow's default allocator holds 100 MB more when one thread frees another's batches."""
    import pyarrow as pa

    with suppress(NotImplementedError):
        pa.set_memory_pool(pa.jemalloc_memory_pool())


@contextmanager
def outcome(session: Session, as_json: bool, more: dict[str, Any]) -> Iterator[None]:
    """If `as_json`, print the status, `more` and the diagnostics as JSON, even on failure."""
    errors: tuple[Diagnostic, ...] = ()
    try:
        yield
    except CommandError as error:
        usual = "invalid-option" if error.status is ExitStatus.CONFIGURATION else "io-failure"
        errors = tuple(replace(fault, code=fault.code or usual) for fault in error.diagnostics)
        raise
    except Exception as error:
        message = f"unexpected {type(error).__name__}: {session.explain(error)}"
        errors = (Diagnostic(message, "unexpected-error"),)
        raise
    finally:
        if as_json:
            diagnostics = list(map(session.record, (*session.diagnostics, *errors)))
            status = "failed" if errors else "succeeded"
            more = {key: value for key, value in more.items() if value or key != "tables"}
            typer.echo(json.dumps({"status": status, **more, "diagnostics": diagnostics}, indent=2))


def open_pipeline(file: str, session: Session) -> tuple[Document, ConfigVersion]:
    """Read `file`, and find the handler for its `version`."""
    from etlrelay.documents import read_document

    openers = session.hooks.call("etlrelay_pipeline_opener", name=file)
    document = (openers[0] if openers else read_document)(file)
    declared = document.data.get("version")
    number = declared if type(declared) is int else 1
    found = session.hooks.call("etlrelay_config_version", version=number)
    if not found and number == 2:
        causes = [str(error) for error in session.hooks.broken.values()]
        message = "; ".join([f"version: version 2 {install_hint('etlrelay-flow')}", *causes])
        raise CommandError(ExitStatus.CONFIGURATION, document.error(message, "missing-plugin"))
    if "flows" in document.data and (number == 1 or not found):
        message = "version: a file with flows must say version: 2"
        raise CommandError(ExitStatus.CONFIGURATION, document.error(message))
    # Version 1 reports an unknown version along with the file's other mistakes.
    return document, (found or session.hooks.call("etlrelay_config_version", version=1))[0]
