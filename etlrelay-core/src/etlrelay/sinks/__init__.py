"""Sinks. `SqlSink` is imported from its plugin on first use."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward
from etlrelay.sinks.file import FileSink

__all__ = ["FileSink", "SqlSink"]

if TYPE_CHECKING:
    from etlrelay.sinks.sql import SqlSink
else:
    __getattr__ = forward(__name__, SqlSink="etlrelay_sql")
