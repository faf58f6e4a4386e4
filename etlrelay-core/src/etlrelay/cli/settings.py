"""The options for operating, which may stand before a command or after `run`."""

import os
from enum import StrEnum
from functools import partial
from typing import Annotated, Any

import typer

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.session import Session

__all__ = ["EnvFiles", "LogFormat", "LogLevel", "MetricsFile", "given", "load_env_files"]


class _Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"
    CRITICAL = "critical"


class _Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def _note(context: typer.Context, parameter: typer.CallbackParam, value: Any) -> Any:
    """They are applied as they are parsed, so that even a usage error is in the log's format."""
    if value and not context.resilient_parsing:
        flag, values = parameter.opts[0], value if isinstance(value, list | tuple) else [value]
        context.meta.setdefault(flag, []).extend(map(str, values))
        if flag == "--log-level":
            context.obj.set_log_level(value.upper())
        elif flag == "--log-format" and value == _Format.JSON:
            context.obj.log_as_json()
    return value


def _option(*names: str, **more: Any) -> Any:
    return typer.Option(*names, callback=_note, is_eager=True, case_sensitive=False, **more)


LogLevel = Annotated[
    _Level | None, _option(help="info tells what a run is doing, and debug adds tracebacks.")
]
"""The option `--log-level`."""
LogFormat = Annotated[_Format | None, _option(help="With json, one object a line.")]
"""The option `--log-format`."""
MetricsFile = Annotated[
    str | None, _option(metavar="FILE", help="Write a run's figures there, for Prometheus.")
]
"""The option `--metrics-file`."""
EnvFiles = Annotated[
    list[str] | None, _option("--env-file", metavar="FILE", help="Set variables from a .env file.")
]
"""The option `--env-file`."""


def given(context: typer.Context, flag: str) -> list[str]:
    """The values of one of these options, from before the command and after it."""
    return list(context.meta.get(flag, ()))


def load_env_files(context: typer.Context) -> None:
    """Set their variables until the command ends. The environment wins, and then the last file."""
    for file in reversed(given(context, "--env-file")):
        for name, value in _variables(file, context.obj).items():
            if name not in os.environ:
                os.environ[name] = value
                context.find_root().call_on_close(partial(os.environ.pop, name, None))


def _variables(file: str, session: Session) -> dict[str, str]:
    from dotenv.parser import parse_stream

    try:
        with open(file, encoding="utf-8-sig") as stream:  # noqa: PTH123
            lines = list(parse_stream(stream))  # It expands no "${", which a password may hold.
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8; save it as that")
        fault = Diagnostic(f"--env-file: {cause}", "missing-env", file=file)
        raise CommandError(ExitStatus.CONFIGURATION, fault) from None
    for line in (line.original.line for line in lines if line.error):
        message = "--env-file: this is not NAME=VALUE, and is left out; check its quotes"
        session.notify(Diagnostic(message, "missing-env", "warning", file, line))
    return {line.key: line.value for line in lines if line.key and line.value is not None}
