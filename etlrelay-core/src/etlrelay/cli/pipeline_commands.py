"""`validate`, and what commands share: opening a file, and printing an outcome."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import typer

from etlrelay.cli import flags
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.installed import install_hint
from etlrelay.report import Request

if TYPE_CHECKING:
    from etlrelay.documents import Document
    from etlrelay.hooks import ConfigVersion
    from etlrelay.session import Session

__all__ = ["errors_of", "open_pipeline", "outcome"]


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


@contextmanager
def outcome(session: Session, as_json: bool, more: dict[str, Any]) -> Iterator[None]:
    """If `as_json`, print the status, `more` and the diagnostics as JSON, even on failure."""
    results: list[dict[str, Any]] = []
    try:
        with noting_outcome(results, session, more):
            yield
    finally:
        if as_json:
            typer.echo(json.dumps(results[0], indent=2))


@contextmanager
def noting_outcome(
    results: list[dict[str, Any]], session: Session, more: dict[str, Any]
) -> Iterator[None]:
    """Add the block's outcome to `results`, as `--json` prints it."""
    errors: tuple[Diagnostic, ...] = ()
    try:
        yield
    except BaseException as error:
        errors = errors_of(error, session)
        raise
    finally:
        diagnostics = list(map(session.record, (*session.diagnostics, *errors)))
        status = "failed" if errors else "succeeded"
        more = {key: value for key, value in more.items() if value or key != "tables"}
        results.append({"status": status, **more, "diagnostics": diagnostics})


def errors_of(error: BaseException, session: Session) -> tuple[Diagnostic, ...]:
    """The diagnostics of whatever has ended a command, each with a code."""
    if isinstance(error, CommandError):
        usual = "invalid-option" if error.status is ExitStatus.CONFIGURATION else "io-failure"
        return tuple(replace(fault, code=fault.code or usual) for fault in error.diagnostics)
    if isinstance(error, KeyboardInterrupt):
        return (Diagnostic("interrupted", "io-failure"),)
    message = f"unexpected {type(error).__name__}: {session.explain(error)}"
    return (Diagnostic(message, "unexpected-error"),)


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
