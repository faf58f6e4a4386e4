"""Core's own hooks, which register its commands and YAML version 1 as any plugin would."""

import typer

from etlrelay.cli import pipeline_commands, plugin_commands, run_command
from etlrelay.hooks import ConfigVersion, hookimpl


@hookimpl
def etlrelay_commands(app: typer.Typer) -> None:
    """Add `run`, `validate` and `plugins`."""
    app.command()(run_command.run)
    app.command()(pipeline_commands.validate)
    plugins = typer.Typer(help="List, describe and start plugins.", rich_markup_mode=None)
    plugins.command("list")(plugin_commands.list_plugins)
    plugins.command()(plugin_commands.show)
    app.add_typer(plugins, name="plugins")


@hookimpl
def etlrelay_config_version(version: int) -> ConfigVersion | None:
    """Handle files of version 1."""
    if version != 1:
        return None
    from etlrelay.v1 import commands as version1

    return version1
