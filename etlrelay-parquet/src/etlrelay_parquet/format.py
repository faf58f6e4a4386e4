"""The options of `parquet`."""

from etlrelay.plugins import Format
from etlrelay_parquet.reader import ParquetReader
from etlrelay_parquet.writer import Compression, ParquetWriter


class ParquetFormat(Format):
    """Apache Parquet."""

    extensions = (".parquet", ".pq")
    random_access = True
    keeps_types = True
    writing_only = frozenset({"compression"})

    compression: Compression = "snappy"
    """How to compress what is written."""

    def reader(self) -> ParquetReader:
        return ParquetReader()

    def writer(self) -> ParquetWriter:
        return ParquetWriter(compression=self.compression)
