"""The hooks of this plugin. Each imports its implementation only when it is used."""

import os
from pathlib import Path
from typing import Annotated

import typer

from etlrelay.cli.flags import AsJson, File, Parameters, Profile, parse_parameters
from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.hooks import Event, hookimpl
from etlrelay.report import Request

_CONFIG_VARIABLES = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT")


@hookimpl
def etlrelay_plan_formats() -> dict[str, str]:
    """Mermaid and HTML."""
    return {
        "mermaid": "etlrelay_lineage.mermaid:as_mermaid",
        "html": "etlrelay_lineage.page.rendering:as_html",
    }


@hookimpl
def etlrelay_contract_formats() -> dict[str, str]:
    """ODCS, with DTCS and DPCS beside it."""
    return {"odcs": "etlrelay_lineage.standards"}


@hookimpl
def etlrelay_event(event: Event) -> None:
    """Send OpenLineage events, if its client has been configured in any of its usual ways."""
    if event.plan is None or event.kind not in ("run_started", "run_succeeded", "run_failed"):
        return
    files = ("openlineage.yml", os.path.expanduser("~/.openlineage/openlineage.yml"))  # noqa: PTH111
    variables = (value for name, value in os.environ.items() if name.startswith(_CONFIG_VARIABLES))
    disabled = os.environ.get("OPENLINEAGE_DISABLED", "").strip().lower() == "true"
    if not disabled and (any(variables) or any(map(os.path.isfile, files))):
        from etlrelay_lineage.collector import report

        report(event)


@hookimpl
def etlrelay_commands(app: typer.Typer) -> None:
    """Add `contracts`."""
    group = typer.Typer(help="Share contracts as ODCS, DTCS and DPCS files.", no_args_is_help=True)
    group.command()(export)
    group.command()(diff)
    app.add_typer(group, name="contracts")


def export(
    context: typer.Context,
    file: File,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")],
    profile: Profile = None,
    parameters: Parameters = None,
) -> None:
    """Write the contracts of a pipeline's data, its transformations and itself."""
    from etlrelay_flow.plans import Place, blame, checked_plan

    document, _ = open_pipeline(file, context.obj)
    checked = checked_plan(Request(document, profile, parse_parameters(parameters)), context.obj)
    with blame(context.obj, Place(), "cannot export"):
        typer.echo("\n".join(map(str, checked.write_contracts(folder))))


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD_DIR", help="The earlier export.")],
    new: Annotated[Path, typer.Argument(metavar="NEW_DIR", help="The later one.")],
    as_json: AsJson = False,
) -> None:
    """List the changes between two exports. The exit status is 3 if any is breaking."""
    from etlrelay_lineage.standards.comparing import show_changes

    show_changes(old, new, as_json=as_json)
