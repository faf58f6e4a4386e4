"""`ParquetReader`, from etlrelay-parquet."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["ParquetReader"]

if TYPE_CHECKING:
    from etlrelay_parquet import ParquetReader
else:
    __getattr__ = forward(__name__, ParquetReader="etlrelay_parquet")
