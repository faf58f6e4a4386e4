"""The `etlrelay` command."""

from etlrelay.cli.app import main

__all__ = ["main"]
