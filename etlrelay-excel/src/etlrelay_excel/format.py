"""The options of `excel`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from etlrelay.plugins import Format
from etlrelay_excel.reader import ExcelReader
from etlrelay_excel.writer import ExcelWriter


def _sheet(sheet: object) -> object:
    if isinstance(sheet, str) or (type(sheet) is int and sheet >= 1):
        return sheet
    raise ValueError("must be a sheet's name, or its number counted from 1")


class ExcelFormat(Format):
    """One sheet of an .xlsx workbook."""

    extensions = (".xlsx", ".xlsm")
    random_access = True
    reading_only = frozenset({"header", "header_row", "decimal"})

    sheet: Annotated[Any, AfterValidator(_sheet)] = None
    """Its name, or for reading its number counted from 1. By default the first that is visible."""
    header: bool | None = None
    """With `false`, a contract names the columns in order. `true` accepts a header of values."""
    header_row: Annotated[int, Field(ge=1)] | None = None
    """The row of the header, counted from 1. By default titles above it are detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark in text cells that a contract reads as numbers. Detected by default."""

    def reader(self) -> ExcelReader:
        return ExcelReader(
            sheet=self.sheet, header_row=self.header_row, decimal=self.decimal, header=self.header
        )

    def writer(self) -> ExcelWriter:
        return ExcelWriter(sheet=self.sheet if isinstance(self.sheet, str) else "Sheet1")
