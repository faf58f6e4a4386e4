"""The command `plugins new`. It is a separate package because the suites need pytest."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.hooks import hookimpl


class Kind(StrEnum):
    """The values of `--kind`."""

    SOURCE = "source"
    INCREMENTAL_SOURCE = "incremental-source"
    SINK = "sink"
    TRANSACTIONAL_SINK = "transactional-sink"
    PROCESSOR = "processor"
    STORAGE = "storage"
    FORMAT = "format"


@hookimpl
def etlrelay_commands(app: typer.Typer) -> None:
    """Add `new` to core's group `plugins`."""
    group = typer.Typer()
    group.command()(new)
    app.add_typer(group, name="plugins")


def new(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What pipelines will call it.")],
    kind: Annotated[Kind, typer.Option(help="What sort of component it is.")],
) -> None:
    """Write the folder etlrelay-NAME: a small plugin that works, with its tests."""
    from etlrelay_scaffold.writing import check_name, write_plugin

    try:
        check_name(name, kind.value.rpartition("-")[2], context.obj.offers)
        folder = write_plugin(name, kind.value, Path())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="NAME") from error
    except OSError as error:
        message = f"cannot write etlrelay-{name}: {error.strerror}"
        raise CommandError(ExitStatus.RUN, Diagnostic(message)) from error
    typer.echo(f"Wrote {folder}. To try it:\n")
    typer.echo(f"    pip install ./{folder}\n    etlrelay run {folder / 'example.yaml'}")
