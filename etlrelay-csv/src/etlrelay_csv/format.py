"""The options of `csv` and `tsv`."""

from typing import Annotated, BinaryIO, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from etlrelay.plugins import Format, WriterError
from etlrelay.types import parse_type
from etlrelay_csv.encoding import check_encoding
from etlrelay_csv.quoting import Quoting, check_distinct, check_mark, check_quote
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
    reading_only = frozenset(
        {"encoding", "decimal", "header_line", "types"}
        | {"null_values", "nulls_in_text", "quote", "escape"}
    )
    writing_only = frozenset({"escape_formulas"})

    delimiter: Delimiter | None = None
    """The separator. By default it is detected when reading, and a comma when writing."""
    line_end: Literal["lf", "crlf", "cr"] | None = None
    """What ends a record. By default any of them does when reading, and lf when writing."""
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    """The encoding to read. By default UTF-8, UTF-16 or cp1252 is detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark to read. By default it is detected."""
    header_line: Annotated[int, Field(ge=1)] | None = None
    """The line of the header, counted from 1. By default titles above it are detected."""
    types: dict[str, Annotated[str, AfterValidator(_check_type)]] = Field(default_factory=dict)
    """Types to force on columns when reading, such as `{zip: text, price: "decimal(12,2)"}`."""
    null_values: list[str] | None = None
    """What else, beside an empty cell, reads as null outside text columns. By default NA, N/A,
    NULL, NaN and their usual variants."""
    nulls_in_text: bool = False
    """When reading, whether `null_values` are null in text columns too, unless they are quoted."""
    quote: Annotated[str, AfterValidator(check_quote)] | None = None
    """The mark around values when reading: by default `"`; or `none` if quotes are just text."""
    escape: Annotated[str, AfterValidator(check_mark)] | None = None
    """When reading, a mark such as `\\` that makes text of a quote, a separator or a line break."""
    header: bool | None = None
    """Whether a line names the columns. With `false` none is written, and in reading a contract
    names them in order. By default one does, and reading a first line of values is an error."""
    escape_formulas: bool = False
    """When writing, put ' before any text that a spreadsheet would run as a formula."""

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        check_distinct(self.delimiter, self.quote, self.escape)
        return self

    def reader(self) -> CsvReader:
        return CsvReader(**self.model_dump(exclude=set(self.writing_only)))

    def writer(self) -> CsvWriter:
        return CsvWriter(**self.model_dump(exclude=set(self.reading_only), exclude_none=True))

    def flow_writer(self, existing: BinaryIO | None) -> CsvWriter:
        """A writer that takes its columns, separator and line ends from `existing`."""
        if not Quoting.of(self.quote, self.escape).is_ordinary:
            raise WriterError('quote and escape are for reading; values are written in "quotes"')
        header = self.header is not False
        return FlowCsvWriter(existing, self.delimiter, self.line_end, self.escape_formulas, header)


class TsvFormat(CsvFormat):
    """CSV with tabs for separators."""

    extensions = (".tsv",)

    delimiter: Delimiter | None = "\t"
    """The separator."""
