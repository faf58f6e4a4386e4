"""The formats `csv` and `tsv`."""

from etlrelay_csv.errors import CsvError
from etlrelay_csv.format import CsvFormat, TsvFormat
from etlrelay_csv.reader import CsvReader
from etlrelay_csv.writer import CsvWriter

__all__ = ["CsvError", "CsvFormat", "CsvReader", "CsvWriter", "TsvFormat"]
