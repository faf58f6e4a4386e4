"""The processors that need no plugin."""

from etlrelay_arrow.processors.filter_rows import FilterRows
from etlrelay_arrow.processors.rename_columns import RenameColumns
from etlrelay_arrow.processors.select_columns import SelectColumns

__all__ = ["FilterRows", "RenameColumns", "SelectColumns"]
