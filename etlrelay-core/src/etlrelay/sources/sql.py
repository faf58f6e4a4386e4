"""`SqlSource`, from etlrelay-sql."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["SqlSource"]

if TYPE_CHECKING:
    from etlrelay_sql import SqlSource
else:
    __getattr__ = forward(__name__, SqlSource="etlrelay_sql")
