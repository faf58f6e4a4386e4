"""The processors that need no plugin."""

from etlrelay.processors.filter_rows import FilterRows
from etlrelay.processors.rename_columns import RenameColumns
from etlrelay.processors.select_columns import SelectColumns

__all__ = ["FilterRows", "RenameColumns", "SelectColumns"]
