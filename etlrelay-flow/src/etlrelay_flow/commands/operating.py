"""The arguments of the commands for operating. Each imports its work when it is run."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from etlrelay.cli import flags, settings
from etlrelay.cli.pipeline_commands import open_pipeline, outcome
from etlrelay.report import Report, Request


def _day(text: str) -> date:
    from etlrelay_flow.loading.parameters import DAYS

    try:
        today = datetime.now(UTC).date()
        return today + timedelta(DAYS[text]) if text in DAYS else date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("write a date such as 2026-03-14, or yesterday") from None


def runs(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[show ID] [FILE]", help="One run; and only this pipeline's."),
    ] = None,
    state_dir: flags.StateDir = None,
    as_json: flags.AsJson = False,
) -> None:
    """List past runs, newest first; or show one."""
    from etlrelay_flow.commands.runs import list_runs, show_run

    match words or []:
        case ["show", run, *file] if len(file) < 2:
            show_run(run, next(iter(file), None), state_dir, context.obj, as_json=as_json)
        case [*file] if len(file) < 2 and (file != ["show"] or Path("show").is_file()):
            list_runs(next(iter(file), None), state_dir, context.obj, as_json=as_json)
        case _:
            raise typer.BadParameter("write runs, runs FILE, runs show ID or runs show ID FILE")


def replay(
    context: typer.Context,
    file: flags.File,
    dataset: Annotated[str, typer.Argument(metavar="DATASET", help="The one with the rejects.")],
    profile: flags.Profile = None,
    parameters: flags.Parameters = None,
    state_dir: flags.StateDir = None,
    trust_headers: Annotated[
        bool, typer.Option("--trust-headers", help="Go by a file's header though it has changed.")
    ] = False,
    as_json: flags.AsJson = False,
    log_level: settings.LogLevel = None,
    log_format: settings.LogFormat = None,
    env_files: settings.EnvFiles = None,
) -> None:
    """Send rejected rows through the flow again, from the step that rejected them."""
    from etlrelay_flow.api.replaying import replay
    from etlrelay_flow.reporting.summary import summary

    given, report = flags.parse_parameters(parameters), Report()
    with outcome(context.obj, as_json, vars(report)):
        settings.load_env_files(context)
        document, _ = open_pipeline(file, context.obj)
        request = Request(document, profile, given, state_dir, report=report)
        replay(request, dataset, context.obj, trusts_headers=trust_headers)
        context.obj.say(summary(report), vars(report))
    if not as_json:
        taken, left = (report.datasets[dataset][key] for key in ("rows_read", "rows_written"))
        typer.echo(f"Replayed {dataset}: {taken - left:,} of {taken:,} passed, {left:,} left")


def backfill(
    context: typer.Context,
    file: flags.File,
    first: Annotated[str, typer.Option("--from", metavar="DATE", help="The first day.")],
    last: Annotated[str, typer.Option("--to", metavar="DATE", help="The last day.")],
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="The date parameter, if there are several.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Also run the days that are done already.")
    ] = False,
    profile: flags.Profile = None,
    parameters: flags.Parameters = None,
    state_dir: flags.StateDir = None,
    only: flags.Only = None,
    log_level: settings.LogLevel = None,
    log_format: settings.LogFormat = None,
    env_files: settings.EnvFiles = None,
) -> None:
    """Run a pipeline for each day of a range. No position moves, and it can be resumed."""
    from etlrelay_flow.api.backfilling import Days, backfill

    if (days := (_day(first), _day(last)))[1] < days[0]:
        raise typer.BadParameter("it is before --from", param_hint="--to")
    settings.load_env_files(context)
    document, _ = open_pipeline(file, context.obj)
    given = flags.parse_parameters(parameters)
    request = Request(document, profile, given, state_dir, only=only or ())
    backfill(request, Days(*days, by), context.obj, restart=restart)
    typer.echo(f"Backfill completed: {file}")


def schedule(
    context: typer.Context,
    project: Annotated[
        Path,
        typer.Argument(metavar="PROJECT", exists=True, help="Its folder; by default this one."),
    ] = Path(),
    state_dir: flags.StateDir = None,
    poll: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.05, help="How often to look at triggers.")
    ] = 2,
    only_list: Annotated[bool, typer.Option("--list", help="Only check and list them.")] = False,
    log_level: settings.LogLevel = None,
    log_format: settings.LogFormat = None,
    env_files: settings.EnvFiles = None,
    metrics_file: settings.MetricsFile = None,
) -> None:
    """Run the jobs of the project file when they are due, until stopped."""
    from etlrelay_flow.commands.schedule import schedule

    settings.load_env_files(context)
    logging = ("--log-level", "--log-format")
    passed = [f"{flag}={value}" for flag in logging for value in settings.given(context, flag)]
    metrics = settings.given(context, "--metrics-file")
    passed += [f"--metrics-file={Path(file).absolute()}" for file in metrics]
    schedule(project, state_dir, poll, passed, context.obj, only_list=only_list)
