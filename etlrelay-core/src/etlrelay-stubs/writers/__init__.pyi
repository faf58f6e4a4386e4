from etlrelay_csv import CsvWriter as CsvWriter
from etlrelay_parquet import ParquetWriter as ParquetWriter
