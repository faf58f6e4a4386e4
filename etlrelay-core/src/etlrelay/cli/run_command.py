"""`run`: hand each file in turn to the plugin that knows its version."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from etlrelay.cli import flags, settings
from etlrelay.cli.pipeline_commands import noting_outcome, open_pipeline
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.report import Report, Request
from etlrelay.session import Session


def run(
    context: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="YAML files, or module:FlowClass, in order."),
    ],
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
    accept_row_change: Annotated[
        bool, typer.Option("--accept-row-change", help="Only warn of max_row_change, this once.")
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
    log_level: settings.LogLevel = None,
    log_format: settings.LogFormat = None,
    env_files: settings.EnvFiles = None,
    metrics_file: settings.MetricsFile = None,
) -> None:
    """Run a pipeline; or several, up to the first that fails."""
    if may_empty and not full_refresh:
        raise typer.BadParameter("it goes with --full-refresh", param_hint="--replace")
    session: Session = context.obj
    given = _shared_out(flags.parse_parameters(parameters), files, session)
    # Files that run on either side of midnight have to agree on what "yesterday" is.
    today = {"today": str(datetime.now(UTC).date())} if len(files) > 1 else {}
    request = partial(
        Request,
        profile=profile,
        state_dir=state_dir,
        memory_limit=memory_limit,
        full_refresh=full_refresh,
        replace=may_empty,
        until_caught_up=until_caught_up,
        backend=flags.backend_options(backend, scheduler, workers),
        job=json.load(job_file) if job_file else today,
        only=only or (),
        jobs=jobs,
        accept_row_change=accept_row_change,
    )
    results: list[dict[str, Any]] = []
    try:
        for file in files:
            report = Report()
            with noting_outcome(results, session, vars(report)), ExitStack() as stack:
                for path in settings.given(context, "--metrics-file")[-1:]:
                    from etlrelay.cli.metrics import measured

                    stack.enter_context(measured(Path(path), file, profile, report, session))
                with _recorded(file, profile, state_dir, report, session):
                    settings.load_env_files(context)
                    _run_file(
                        file, partial(request, parameters=given[file], report=report), session
                    )
            session.diagnostics.clear()
            if not as_json:
                typer.echo(f"Pipeline completed: {file}")
    finally:
        if as_json and results:
            each = [{"file": file, **result} for file, result in zip(files, results, strict=False)]
            several = {"status": results[-1]["status"], "runs": each}
            typer.echo(json.dumps(several if len(files) > 1 else results[0], indent=2))


def _run_file(file: str, request: Callable[..., Request], session: Session) -> None:
    try:
        if session.stopping.is_set():  # The file before this one has ended gently.
            raise KeyboardInterrupt
        document, version = open_pipeline(file, session)
        _prefer_jemalloc()
        version.run(request(document), session)
    except KeyboardInterrupt as stop:
        raise CommandError(ExitStatus.INTERRUPTED, Diagnostic("interrupted", file=file)) from stop


@contextmanager
def _recorded(
    file: str, profile: str | None, state_dir: str | None, report: Report, session: Session
) -> Iterator[None]:
    """Flows keep the records, and so also that of a run which never became a flow."""
    started, failure = time.monotonic(), None
    try:
        yield
    except BaseException as error:
        failure = error
        raise
    finally:
        report.seconds = round(time.monotonic() - started, 3)
        if report.id is None and (record := _of_flows("record", session)):
            record(file, profile, state_dir, report, failure, session)


def _shared_out(
    given: Mapping[str, str], files: Sequence[str], session: Session
) -> dict[str, Mapping[str, str]]:
    """Each file gets the parameters that it declares, and those that none does, to refuse."""
    ask = _of_flows("parameters_of", session) if given and len(files) > 1 else None
    if ask is None:
        return dict.fromkeys(files, given)
    declared = {file: ask(file, session) for file in files}
    unknown = given.keys() - set().union(*declared.values())
    return {f: {n: given[n] for n in given if n in {*declared[f], *unknown}} for f in files}


def _of_flows(name: str, session: Session) -> Callable[..., Any] | None:
    handlers = session.hooks.call("etlrelay_config_version", version=2)
    return getattr(handlers[0], name, None) if handlers else None


def _prefer_jemalloc() -> None:
    """Arrow's default allocator holds 100 MB more when one thread frees another's batches."""
    import pyarrow as pa

    with suppress(NotImplementedError):
        pa.set_memory_pool(pa.jemalloc_memory_pool())
