"""The format `excel`."""

from etlrelay_excel.format import ExcelFormat
from etlrelay_excel.reader import ExcelReader
from etlrelay_excel.writer import ExcelWriter

__all__ = ["ExcelFormat", "ExcelReader", "ExcelWriter"]
