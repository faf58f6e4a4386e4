"""What this plugin adds to the command line. Each command imports its work when it is run."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from etlrelay.cli import settings
from etlrelay.cli.flags import (
    AsJson,
    Backend,
    File,
    Jobs,
    Only,
    Parameters,
    Profile,
    StateDir,
    backend_options,
    parse_parameters,
)
from etlrelay.cli.pipeline_commands import open_pipeline, outcome
from etlrelay.hooks import ConfigVersion, hookimpl
from etlrelay.report import Report, Request
from etlrelay_flow.arguments import names_a_class
from etlrelay_flow.commands import operating

if TYPE_CHECKING:
    from etlrelay.documents import Document

AnyFile = Annotated[str, typer.Argument(metavar="FILE", help="A data file, or a pipeline file.")]
OneTable = Annotated[
    str | None, typer.Option("--only", metavar="TABLE", help="Which, of a dataset's tables.")
]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="DATASET", help="Only that source. It may be repeated."),
]


@hookimpl
def etlrelay_pipeline_opener(name: str) -> "Callable[[str], Document] | None":
    """Give the opener for a FILE argument of the form `module:FlowClass`."""
    if not names_a_class(name):
        return None
    from etlrelay_flow.typed.opening import open_flow

    return open_flow


@hookimpl
def etlrelay_engines() -> dict[str, str]:
    """The engines that need no SQL."""
    names = ("arrow", "polars", "pandas")
    engines = {name: f"etlrelay_flow.engines.{name}:{name.title()}Engine" for name in names}
    return engines | {"pyspark": "etlrelay_flow.engines.pyspark:SparkEngine"}


@hookimpl
def etlrelay_plan_formats() -> dict[str, str]:
    """Register the plan formats `text` and `json`."""
    return {name: f"etlrelay_flow.reporting.plan_formats:as_{name}" for name in ("text", "json")}


@hookimpl
def etlrelay_config_version(version: int) -> ConfigVersion | None:
    """Handle YAML version 2."""
    if version != 2:
        return None
    from etlrelay_flow.commands import version2

    return version2


@hookimpl
def etlrelay_commands(app: typer.Typer) -> None:
    """Add the commands of flows."""
    for command in (check, verify, plan, preview, infer, copy, schema):
        app.command()(command)
    for operation in (operating.runs, operating.replay, operating.backfill, operating.schedule):
        app.command()(operation)
    app.command("test")(run_tests)
    about = "Look at, reset or take over the positions of sources."
    state = typer.Typer(help=about, no_args_is_help=True)
    state.command("show")(show_state)
    state.command("reset")(reset_state)
    state.command("adopt")(adopt_state)
    app.add_typer(state, name="state")


def check(
    context: typer.Context,
    file: File,
    profile: Profile = None,
    parameters: Parameters = None,
    connect: Annotated[
        bool, typer.Option("--connect", help="Also ask the real systems for their columns.")
    ] = False,
    backend: Backend = None,
    as_json: AsJson = False,
    only: Only = None,
    state_dir: StateDir = None,
    env_files: settings.EnvFiles = None,
) -> None:
    """Find a pipeline's mistakes without running it."""
    settings.load_env_files(context)
    given, report = parse_parameters(parameters), Report()
    with outcome(context.obj, as_json, {"tables": report.tables}):
        document, version = open_pipeline(file, context.obj)
        request = Request(document, profile, given, state_dir, report=report, only=only or ())
        request = replace(request, backend=backend_options(backend))
        if connect:
            from etlrelay_flow.commands.connected import check_connected

            check_connected(request, context.obj, quiet=as_json)
        else:
            version.validate(request, context.obj)
    if not as_json:
        typer.echo(f"Pipeline configuration is valid: {file}")


def verify(
    context: typer.Context,
    file: File,
    profile: Profile = None,
    parameters: Parameters = None,
    only: Only = None,
    jobs: Jobs = None,
    state_dir: StateDir = None,
    as_json: AsJson = False,
    env_files: settings.EnvFiles = None,
) -> None:
    """Compare each mirror with its source, value by value."""
    from etlrelay_flow.commands.connected import verify

    settings.load_env_files(context)
    given, report = parse_parameters(parameters), Report()
    with outcome(context.obj, as_json, {"tables": report.tables}):
        document, _ = open_pipeline(file, context.obj)
        request = Request(document, profile, given, state_dir, report=report, only=only or ())
        verify(replace(request, jobs=jobs), context.obj, quiet=as_json)
    if not as_json:
        typer.echo(f"Every mirror equals its source: {file}")


def plan(
    context: typer.Context,
    file: File,
    profile: Profile = None,
    parameters: Parameters = None,
    style: Annotated[
        str, typer.Option("--format", metavar="text|json|mermaid|html", help="How to show it.")
    ] = "text",
    state_dir: StateDir = None,
    backend: Backend = None,
    output: Annotated[str | None, typer.Option(metavar="FILE", help="Write it to a file.")] = None,
) -> None:
    """Show a pipeline's graph, its types and its guarantees."""
    from etlrelay_flow.commands.plan import show_plan

    document, _ = open_pipeline(file, context.obj)
    given, options = parse_parameters(parameters), backend_options(backend)
    request = Request(document, profile, given, state_dir, backend=options)
    show_plan(request, context.obj, style, output)


def preview(
    context: typer.Context,
    file: AnyFile,
    name: Annotated[
        str | None, typer.Argument(metavar="FLOW", help="A flow, side output or dataset.")
    ] = None,
    profile: Profile = None,
    parameters: Parameters = None,
    rows: Annotated[int, typer.Option(min=1, help="How many rows to show.")] = 10,
    table: OneTable = None,
) -> None:
    """Show the first rows of a file or a flow. Nothing is written."""
    from etlrelay_flow.commands.preview import preview

    preview(file, name, profile, parse_parameters(parameters), rows, context.obj, table)


def infer(
    context: typer.Context,
    file: AnyFile,
    dataset: Annotated[str | None, typer.Argument(metavar="DATASET", help="Its id.")] = None,
    profile: Profile = None,
    parameters: Parameters = None,
    table: OneTable = None,
) -> None:
    """Print a contract that a file or a dataset meets."""
    from etlrelay_flow.commands.infer import infer

    infer(file, dataset, profile, parse_parameters(parameters), context.obj, table)


def copy(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A file, a folder or a glob.")],
    destination: Annotated[str, typer.Argument(metavar="DEST", help="The file to write.")],
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="KEY=VALUE", help="An option for the reader, or format."),
    ] = None,
) -> None:
    """Convert a file to the format of another extension, atomically."""
    from etlrelay_flow.commands.copy import copy

    copy(source, destination, parse_parameters(options, "--option"), context.obj)


def run_tests(context: typer.Context, file: File, profile: Profile = None) -> None:
    """Run a pipeline's tests on the rows that they give. No system is touched."""
    from etlrelay_flow.commands.test import run_tests

    document, _ = open_pipeline(file, context.obj)
    run_tests(Request(document, profile), context.obj)


def schema(context: typer.Context) -> None:
    """Print the JSON Schema of pipeline and project files, for editors."""
    import json

    from etlrelay.plugins import Plugins
    from etlrelay_flow.commands.schema import json_schema

    typer.echo(json.dumps(json_schema(Plugins(context.obj.offers)), indent=1))


def show_state(
    context: typer.Context,
    file: File,
    profile: Profile = None,
    state_dir: StateDir = None,
    as_json: AsJson = False,
    only: Only = None,
) -> None:
    """Show where each source will resume."""
    from etlrelay_flow.commands.state import show

    document, _ = open_pipeline(file, context.obj)
    show(
        Request(document, profile, state_dir=state_dir, only=only or ()),
        context.obj,
        as_json=as_json,
    )


def reset_state(
    context: typer.Context,
    file: File,
    profile: Profile = None,
    parameters: Parameters = None,
    state_dir: StateDir = None,
    sources: Sources = None,
    only: Only = None,
) -> None:
    """Make the next run read every source from its start."""
    from etlrelay_flow.api.state import reset

    document, _ = open_pipeline(file, context.obj)
    request = Request(document, profile, parse_parameters(parameters), state_dir, only=only or ())
    reset(request, context.obj, sources or ())
    typer.echo(f"State reset: {document.file}")


def adopt_state(
    context: typer.Context,
    file: File,
    profile: Profile = None,
    parameters: Parameters = None,
    state_dir: StateDir = None,
    sources: Sources = None,
    only: Only = None,
) -> None:
    """Take over positions that were saved under another name, or for a system that has moved."""
    from etlrelay_flow.api.state import adopt

    document, _ = open_pipeline(file, context.obj)
    request = Request(document, profile, parse_parameters(parameters), state_dir, only=only or ())
    adopt(request, context.obj, sources or ())
    typer.echo(f"State adopted: {document.file}")
