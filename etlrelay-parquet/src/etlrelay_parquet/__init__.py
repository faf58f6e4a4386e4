"""The format `parquet`."""

from etlrelay_parquet.format import ParquetFormat
from etlrelay_parquet.reader import ParquetReader
from etlrelay_parquet.writer import ParquetWriter

__all__ = ["ParquetFormat", "ParquetReader", "ParquetWriter"]
