"""`SqlSink`, from etlrelay-sql."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["SqlSink"]

if TYPE_CHECKING:
    from etlrelay_sql import SqlSink
else:
    __getattr__ = forward(__name__, SqlSink="etlrelay_sql")
