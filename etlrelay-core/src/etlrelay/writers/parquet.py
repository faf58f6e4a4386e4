"""`ParquetWriter`, from etlrelay-parquet."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["ParquetWriter"]

if TYPE_CHECKING:
    from etlrelay_parquet import ParquetWriter
else:
    __getattr__ = forward(__name__, ParquetWriter="etlrelay_parquet")
