"""The options of `csv` and `tsv`."""

from typing import Annotated, BinaryIO

from pydantic import AfterValidator, Field

from etlrelay.plugins import Format
from etlrelay.types import parse_type
from etlrelay_csv.encoding import check_encoding
from etlrelay_csv.reader import CsvReader
from etlrelay_csv.syntax import check_delimiter
from etlrelay_csv.writer import CsvWriter, FlowCsvWriter


def _check_type(name: str) -> str:
    parse_type(name)
    return name


Delimiter = Annotated[str, AfterValidator(check_delimiter)]


class CsvFormat(Format):
    """Separated text with a header line."""

    extensions = (".csv",)
    appendable = True
    reading_only = frozenset({"encoding", "types", "null_values"})

    delimiter: Delimiter | None = None
    """The separator. By default it is detected when reading, and a comma when writing."""
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    """The encoding to read. By default UTF-8, UTF-16 or cp1252 is detected."""
    types: dict[str, Annotated[str, AfterValidator(_check_type)]] = Field(default_factory=dict)
    """Types to force on columns when reading, such as `{zip: text, price: "decimal(12,2)"}`."""
    null_values: list[str] | None = None
    """What else, beside an empty cell, reads as null outside text columns. By default NA, N/A,
    NULL, NaN and their usual variants."""

    def reader(self) -> CsvReader:
        """A reader with these options."""
        return CsvReader(
            delimiter=self.delimiter,
            encoding=self.encoding,
            types=self.types,
            null_values=self.null_values,
        )

    def writer(self) -> CsvWriter:
        """A writer with these options."""
        return CsvWriter(delimiter=self.delimiter or ",")

    def flow_writer(self, existing: BinaryIO | None) -> CsvWriter:
        """A writer that takes its columns, separator and line ends from `existing`."""
        return FlowCsvWriter(self.delimiter, existing)


class TsvFormat(CsvFormat):
    """CSV with tabs for separators."""

    extensions = (".tsv",)

    delimiter: Delimiter | None = "\t"
    """The separator."""
