"""Writing CSV."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from etlrelay.columns import empty_table, without_views
from etlrelay.contracts import Spelling
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Batch, WriterError
from etlrelay.types import is_text, type_name
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.jsontext import flatten
from etlrelay_csv.conventions import find_conventions
from etlrelay_csv.file import CsvFile
from etlrelay_csv.syntax import LINE_ENDS, check_delimiter

_ROWS_AT_A_TIME = 32_768
_BYTES_AT_A_TIME = 32 * 1024 * 1024
_LINE = re.compile(rb'((?:"[^"]*"|[^"\r\n]+)*+)(\r\n|\n|\r)')


class CsvWriter:
    """Writes UTF-8 with LF line ends and one header. Text is quoted; null is an empty field.

    Nested values are written as JSON text.
    """

    def __init__(
        self,
        *,
        delimiter: str = ",",
        line_end: str = "lf",
        escape_formulas: bool = False,
        header: bool = True,
    ) -> None:
        self.header = header
        self.delimiter = check_delimiter(delimiter)
        self.escape_formulas = escape_formulas
        self._line_end = LINE_ENDS[line_end]

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """Write nothing for no batches. WriterError if a later batch has other column names."""
        with closing(ordered_map(self._encode, _pieces(batches))) as encoded:
            for data in encoded:
                stream.write(data)

    def _encode(self, piece: tuple[pa.Table, bool]) -> bytes:
        table, with_header = piece
        with_header = with_header and self.header
        data = self._csv(table, with_header=with_header)
        if table.num_columns == 1 and table[0].null_count:
            # Such a null would be a blank line, which readers skip. `""` is an empty field too.
            return _LINE.sub(lambda line: (line[1] or b'""') + line[2], data)
        return data

    def _csv(self, table: pa.Table, *, with_header: bool) -> bytes:
        # Unquoted numbers and dates would be split by a separator that can occur in them.
        clashes = self.delimiter.isalnum() or self.delimiter in " .:+-"
        options = csv.WriteOptions(
            include_header=with_header,
            delimiter=self.delimiter,
            eol=self._line_end,
            quoting_style="all_valid" if clashes else "needed",
        )
        table, output = flatten(without_views(table)), pa.BufferOutputStream()
        table = _escaped(table) if self.escape_formulas else table
        try:
            csv.write_csv(table, output, options)
        except pa.ArrowException as error:
            raise _unwritable(table) or error from None
        return bytes(output.getvalue())


class FlowCsvWriter(CsvWriter):
    """Keeps null distinct from empty text even in a lone column, and can append to `existing`."""

    def __init__(
        self,
        existing: BinaryIO | None,
        delimiter: str | None,
        line_end: str | None,
        escape_formulas: bool,
        header: bool = True,
    ) -> None:
        super().__init__(
            delimiter=delimiter or ",",
            line_end=line_end or "lf",
            escape_formulas=escape_formulas,
            header=header,
        )
        self._columns: list[str] | None = None
        self._start, self._decimal_comma = b"", False
        if existing is not None and existing.read(1):
            self.delimiter = self._match_existing(existing, delimiter)

    def _match_existing(self, existing: BinaryIO, delimiter: str | None) -> str:
        existing.seek(0)
        file = CsvFile(existing, delimiter=delimiter, header=self.header)
        if not file.starts_as_utf8:
            raise WriterError("rows can be appended only to a UTF-8 file; save it as that")
        self._columns, self._line_end = file.parser.names, file.line_end
        conventions = find_conventions(file, Spelling(), None, {}, self._columns)
        self._decimal_comma = conventions.decimal == ","
        existing.seek(-1, os.SEEK_END)
        self._start = b"" if existing.read(1) in b"\r\n" else file.line_end.encode()
        return file.syntax.delimiter

    def _encode(self, piece: tuple[pa.Table, bool]) -> bytes:
        table, with_header = piece
        if self._columns is not None:
            if not self.header and table.num_columns == len(self._columns):
                table = table.rename_columns(self._columns)  # Columns match by position.
            if sorted(table.column_names) != sorted(self._columns):
                raise WriterError(
                    f"the file has the columns {self._columns}, and the rows to append have "
                    f"{table.column_names}; make them match, or write another file"
                )
            if with_header:
                return self._start
            columns = flatten(without_views(table.select(self._columns))).columns
            columns = list(map(_with_comma, columns)) if self._decimal_comma else columns
            table = pa.table(columns, self._columns)
        if table.num_columns == 1 and not is_text(table.schema.types[0]):
            return super()._encode((table, with_header))
        return self._csv(table, with_header=with_header and self.header)


def _with_comma(values: pa.ChunkedArray) -> pa.ChunkedArray:
    fractional = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    return pc.replace_substring(values.cast(pa.string()), ".", ",") if fractional else values


def _escaped(table: pa.Table) -> pa.Table:
    def escape(text: pa.ChunkedArray) -> pa.ChunkedArray:
        if not is_text(getattr(text.type, "value_type", text.type)):
            return text
        return pc.replace_substring_regex(text.cast(pa.string()), r"^([-=+@\t\r])", r"'\1")

    names = escape(pa.chunked_array([table.column_names], pa.string())).to_pylist()
    return pa.table(list(map(escape, table.columns)), names=names)


def _unwritable(table: pa.Table) -> WriterError | None:
    for field, values in zip(table.schema, table.columns, strict=True):
        try:
            values.cast(pa.string())
        except pa.ArrowException:
            return WriterError(
                f"column {quoted(field.name)} holds {type_name(field.type)} that cannot be written "
                "as text; convert it first, or choose another format"
            )
    return None


def _pieces(batches: Iterable[Batch]) -> Iterator[tuple[pa.Table, bool]]:
    """Slices of bounded size, each with whether it is the one to carry the header."""
    names: list[str] | None = None
    for batch in batches:
        table = batch.table
        if names is None:
            names = table.column_names
            yield empty_table(table.schema), True
        elif table.column_names != names:
            raise WriterError(f"a batch has the columns {table.column_names}, not {names}")
        # Encoding copies a slice several times, so slices of long text get fewer rows.
        rows = min(_ROWS_AT_A_TIME, table.num_rows * _BYTES_AT_A_TIME // (table.nbytes or 1)) or 1
        for start in range(0, table.num_rows, rows):
            yield table.slice(start, rows), False
