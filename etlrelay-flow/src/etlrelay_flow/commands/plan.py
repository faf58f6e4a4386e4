"""The command `plan`."""

import typer

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import PluginError, Plugins
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.checking import checked_plan
from etlrelay_flow.findings import Place, blame


def show_plan(request: Request, session: Session, style: str, output: str | None) -> None:
    """Print the plan in the format `style`, or write it to the file `output`."""
    try:
        Plugins(session.offers).provided("plan format", style)
    except PluginError as error:
        if error.code == "unknown-name":
            raise typer.BadParameter(str(error), param_hint="--format") from None
        raise CommandError(ExitStatus.CONFIGURATION, Diagnostic(str(error), error.code)) from error
    checked = checked_plan(request, session)
    if output is None:
        typer.echo(checked.render(style))
    else:
        with blame(session, Place(), "--output"):
            checked.write(output, style)
