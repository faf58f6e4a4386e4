"""`CsvWriter`, from etlrelay-csv."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["CsvWriter"]

if TYPE_CHECKING:
    from etlrelay_csv import CsvWriter
else:
    __getattr__ = forward(__name__, CsvWriter="etlrelay_csv")
