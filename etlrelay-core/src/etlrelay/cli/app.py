"""The command line's entry point: global flags, help and exit statuses.

Every import here slows `--help` down, so commands import what they need when they run.
"""

import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import Annotated

import typer

from etlrelay.cli import settings
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.installed import KNOWN_COMMANDS, OURS, install_hint
from etlrelay.session import Session

logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    with Session() as session, _stop_on_sigterm():
        try:
            create_app(session)(argv, prog_name="etlrelay", obj=session)
        except SystemExit as done:
            return done.code if isinstance(done.code, int) else int(bool(done.code))
        except CommandError as error:
            session.report(error, *error.diagnostics)
            return error.status.value
        except Exception as error:
            message = f"unexpected {type(error).__name__}: {error}"
            hint = "" if session.debugging else "; --log-level debug shows where it came from"
            session.report(error, Diagnostic(message + hint))
            return ExitStatus.UNEXPECTED.value
    return ExitStatus.OK.value


def create_app(session: Session) -> typer.Typer:
    """Build the app from the commands of every installed plugin, core included."""
    app = typer.Typer(
        # Rich's help would take three times as long to appear.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    owners = dict.fromkeys(("version", "help"), "etlrelay-core")
    for offer, add_commands in session.hooks.each("etlrelay_commands"):
        # Collected separately, so a plugin that fails halfway or reuses a name adds nothing.
        plugin_app = typer.Typer()
        if add_commands(app=plugin_app) is None:
            continue
        if offer.distribution in OURS:
            _join_groups(app, plugin_app)
        names = _command_names(plugin_app)
        if taken := [name for name in names if name in owners]:
            message = "%s: its commands are left out, since %s has the command %s"
            logger.warning(message, offer.distribution, owners[taken[0]], taken[0])
            continue
        owners |= dict.fromkeys(names, offer.distribution)
        app.registered_commands += plugin_app.registered_commands
        app.registered_groups += plugin_app.registered_groups
    installed = {offer.distribution for offer in session.offers}
    for name, distribution in KNOWN_COMMANDS.items():
        if name not in owners and distribution not in installed:
            anything = {"allow_extra_args": True, "ignore_unknown_options": True}
            app.command(name, hidden=True, add_help_option=False, context_settings=anything)(
                _absent
            )
    app.command("version")(_version)
    app.command("help")(_help)
    return app


def _join_groups(app: typer.Typer, plugin_app: typer.Typer) -> None:
    """Let a first-party plugin add commands to a group of core's, such as `plugins new`."""
    known = {group.name: group for group in app.registered_groups}
    for group in [group for group in plugin_app.registered_groups if group.name in known]:
        plugin_app.registered_groups.remove(group)
        base, more = known[group.name].typer_instance, group.typer_instance
        if base and more:
            base.registered_commands += more.registered_commands


def _command_names(app: typer.Typer) -> list[str]:
    commands = (
        command.name or getattr(command.callback, "__name__", "").lower().replace("_", "-")
        for command in app.registered_commands
    )
    groups = (group.name for group in app.registered_groups if isinstance(group.name, str))
    return [*commands, *groups]


def _root(
    context: typer.Context,
    log_level: settings.LogLevel = None,
    log_format: settings.LogFormat = None,
    env_files: settings.EnvFiles = None,
    metrics_file: settings.MetricsFile = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Move tables between files and databases."""
    context.obj.set_log_level((log_level or "warning").upper())
    if context.invoked_subcommand != "run":  # Which records a failure to read them.
        settings.load_env_files(context)
    if version:
        _version()
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def _absent(context: typer.Context) -> None:
    name = str(context.info_name)
    message = f"the command {name} {install_hint(KNOWN_COMMANDS[name])}"
    raise CommandError(ExitStatus.USAGE, Diagnostic(message, "missing-plugin"))


def _version() -> None:
    """Print the version."""
    typer.echo(f"etlrelay {metadata.version('etlrelay-core')}")


def _help(
    context: typer.Context,
    command: Annotated[list[str] | None, typer.Argument(help="The command to explain.")] = None,
) -> None:
    """Show the help of etlrelay, or of one command."""
    root = context.find_root().command
    root.main([*(command or []), "--help"], prog_name="etlrelay", obj=context.obj)


@contextmanager
def _stop_on_sigterm() -> Iterator[None]:
    """Make SIGTERM unwind as Ctrl-C does, so that staged files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
