"""Readers. Those of table formats are imported from their plugins on first use."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward
from etlrelay.readers.yaml import YamlDocumentError, YamlReader

__all__ = ["CsvReader", "ParquetReader", "YamlDocumentError", "YamlReader"]

if TYPE_CHECKING:
    from etlrelay.readers.csv import CsvReader
    from etlrelay.readers.parquet import ParquetReader
else:
    __getattr__ = forward(__name__, CsvReader="etlrelay_csv", ParquetReader="etlrelay_parquet")
