"""Writing a workbook."""

import io
import math
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import xlsxwriter

from etlrelay.columns import as_array, without_views
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Batch, WriterError
from etlrelay.types import is_binary
from etlrelay_arrow import jsontext

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_DIGITS = 15
_FIRST_SURE_DAY = date(1900, 3, 1)  # Excel counts a 29 February before it.
_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}


class ExcelWriter:
    """Writes one sheet. A value that a number or date cell would change is written as text."""

    def __init__(self, *, sheet: str = "Sheet1") -> None:
        self.sheet = sheet

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """WriterError, with nothing written, if the data is past one of Excel's limits."""
        packed = io.BytesIO()
        with tempfile.TemporaryDirectory() as scratch:
            workbook = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch})
            try:
                sheet = _Sheet(workbook, self.sheet)
                for batch in batches:
                    sheet.add(batch.table)
            except BaseException:
                with suppress(Exception):
                    workbook.close()  # To release its temporary files.
                raise
            workbook.close()
        stream.write(packed.getbuffer())


class _Float(float):
    """XlsxWriter formats a number to 16 digits, and a float can need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


class _Sheet:
    def __init__(self, workbook: Any, name: str) -> None:
        try:
            self._sheet = workbook.add_worksheet(name)
        except xlsxwriter.exceptions.XlsxInputError as error:
            raise WriterError(f"sheet: {error}") from error
        self._formats = {
            kind: workbook.add_format({"num_format": pattern}) for kind, pattern in _FORMATS.items()
        }
        self._names: list[str] = []
        self._row = 0

    def add(self, table: pa.Table) -> None:
        if table.num_columns > MAX_COLUMNS or max(self._row, 1) + table.num_rows > MAX_ROWS:
            raise WriterError(
                f"a sheet holds at most {MAX_ROWS - 1:,} rows under its header, and "
                f"{MAX_COLUMNS:,} columns; split the data, or choose another format"
            )
        if not self._row:
            self._names = table.column_names
            for column, field in enumerate(table.schema):
                # Excel shows ### for a date that is wider than its column.
                width = 20 if pa.types.is_temporal(field.type) else 12
                self._sheet.set_column(column, column, min(max(width, len(field.name) + 2), 60))
            self._write(self._names)
        elif table.column_names != self._names:
            raise WriterError(f"a batch has the columns {table.column_names}, not {self._names}")
        for part in jsontext.flatten(without_views(table)).to_batches(10_000):
            for values in zip(*map(_cells, pa.table(part).columns), strict=True):
                self._write(values)

    def _write(self, values: Iterable[Any]) -> None:
        sheet, row = self._sheet, self._row
        for column, value in enumerate(values):
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif isinstance(value, int | float | Decimal) and _is_exact_number(value):
                sheet.write_number(row, column, _Float(value))
            elif isinstance(value, date | time) and _is_exact_moment(value):
                sheet.write_datetime(row, column, value, self._formats[type(value)])
            elif value is not None:
                text = value.isoformat() if isinstance(value, date) else str(value)
                self._write_text(column, text)
        self._row += 1

    def _write_text(self, column: int, text: str) -> None:
        if len(text.encode("utf-16-le")) // 2 > MAX_CHARACTERS:
            raise WriterError(
                f"row {self._row + 1} of column {quoted(self._names[column])} is longer than the "
                f"{MAX_CHARACTERS:,} characters that a cell holds; shorten it"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and put it in the file unescaped.
            self._sheet.write_rich_string(self._row, column, text[:1], text[1:2], text[2:])
        else:
            self._sheet.write_string(self._row, column, text)


def _cells(column: pa.ChunkedArray) -> list[Any]:
    values = as_array(column)
    if is_binary(values.type):
        return [text and text.strip('"') for text in jsontext.encode(values).to_pylist()]
    if pa.types.is_timestamp(values.type) and values.type.unit == "ns":
        try:
            values = values.cast(pa.timestamp("us", values.type.tz))
        except pa.ArrowInvalid:
            values = values.cast(pa.string())
    return list(values.to_pylist())


def _is_exact_number(value: float | Decimal) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return abs(value) < 10**_DIGITS and Decimal(format(float(value), f".{_DIGITS}g")) == value


def _is_exact_moment(value: date | time) -> bool:
    """Cells have no zone, and keep no more than milliseconds."""
    if isinstance(value, datetime | time) and (value.tzinfo or value.microsecond % 1000):
        return False
    return isinstance(value, time) or value.toordinal() >= _FIRST_SURE_DAY.toordinal()
