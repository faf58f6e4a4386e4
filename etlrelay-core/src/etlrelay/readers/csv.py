"""`CsvReader`, from etlrelay-csv."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["CsvReader"]

if TYPE_CHECKING:
    from etlrelay_csv import CsvReader
else:
    __getattr__ = forward(__name__, CsvReader="etlrelay_csv")
