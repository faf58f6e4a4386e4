"""Sources. `SqlSource` is imported from its plugin on first use."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward
from etlrelay.sources.file import FileSource

__all__ = ["FileSource", "SqlSource"]

if TYPE_CHECKING:
    from etlrelay.sources.sql import SqlSource
else:
    __getattr__ = forward(__name__, SqlSource="etlrelay_sql")
