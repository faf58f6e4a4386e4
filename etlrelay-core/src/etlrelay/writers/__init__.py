"""Writers, imported from their plugins on first use."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["CsvWriter", "ParquetWriter"]

if TYPE_CHECKING:
    from etlrelay.writers.csv import CsvWriter
    from etlrelay.writers.parquet import ParquetWriter
else:
    __getattr__ = forward(__name__, CsvWriter="etlrelay_csv", ParquetWriter="etlrelay_parquet")
