"""`run` and `validate`: read the file, and hand it to the plugin that knows its version."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus

if TYPE_CHECKING:
    from etlrelay.cli.session import Session
    from etlrelay.documents import Document
    from etlrelay.hooks import ConfigVersion

File = Annotated[str, typer.Argument(metavar="FILE", help="The pipeline's YAML file.")]


def run(context: typer.Context, file: File) -> None:
    """Run a pipeline."""
    document, version = _open(file, context.obj)
    try:
        version.run(document, context.obj)
    except KeyboardInterrupt as stop:
        raise CommandError(ExitStatus.INTERRUPTED, Diagnostic("interrupted", file=file)) from stop
    typer.echo(f"Pipeline completed: {file}")


def validate(context: typer.Context, file: File) -> None:
    """Check a pipeline file, touching no data and no variable."""
    document, version = _open(file, context.obj)
    version.validate(document, context.obj)
    typer.echo(f"Pipeline configuration is valid: {file}")


def _open(file: str, session: Session) -> tuple[Document, ConfigVersion]:
    from etlrelay.documents import read_document

    document = read_document(file)
    declared = document.data.get("version")
    # Version 1 reports a missing or unknown version along with the file's other mistakes.
    for version in (declared, 1) if type(declared) is int else (1,):
        if found := session.hooks.call("etlrelay_config_version", version=version):
            return document, found[0]
    raise CommandError(
        ExitStatus.CONFIGURATION, Diagnostic("etlrelay-core is damaged; install it again")
    )
