"""Loading the cells of one sheet, including errors and formulas that were never calculated."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook

from etlrelay.plugins import ReaderError
from etlrelay_excel.workbook import Sheet, Workbook

MAX_CELLS = 50_000_000
MAX_TEXT_BYTES = 512 * 1024**2

_CLEAR_STRAYS = "clear any stray cell far from the table"
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^<>]*(?<!/)>')
_RANGE = re.compile(r"([A-Z]{1,3})\d+:([A-Z]{1,3})(\d+)")
_MAY_LACK_A_VALUE = re.compile(rb"""t=["']e["']|</(?:\w+:)?f>(?!<(?:\w+:)?v>[^<])""")
_FORMULA_WITH_ZERO = re.compile(rb"</(?:\w+:)?f><(?:\w+:)?v>0<")
_STRING_START = re.compile(rb"<(?:\w+:)?si\b")
_STRING_USE = re.compile(rb"""t\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v\b[^<>]*>\s*(\d{1,10})""")

_Cell = tuple[int, int, str]


def load_cells(workbook: Workbook, sheet: Sheet, notify: Callable[[str], None]) -> list[list[Any]]:
    """All rows, from the sheet's first. An empty cell is `""`, and an error cell is its text."""
    xml = workbook.read(sheet.part)
    _refuse_if_too_many_cells(xml)
    _refuse_if_too_much_text(xml, workbook.shared_strings())
    opened = CalamineWorkbook.from_filelike(io.BytesIO(workbook.in_usual_layout(sheet)))
    try:
        worksheet = opened.get_sheet_by_name(sheet.name)
        rows: list[list[Any]] = worksheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        # Calamine's own, higher limit catches cells that do not state their position.
        if "Cell limit exceeded" in str(error):
            message = f"the sheet is past the limit of {MAX_CELLS:,} cells; {_CLEAR_STRAYS}"
            raise ReaderError(message) from error
        raise
    formulas = 0
    for row, column, text in _without_values(xml, stale=workbook.awaits_calculation()):
        rows += ([] for _ in range(row + 1 - len(rows)))
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = text
        formulas += text.startswith("=")
    if formulas:
        notify(
            f"formulas that were never calculated were read as text: {formulas:,}; "
            "for their results, recalculate and save the workbook in a spreadsheet program"
        )
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) if len(row) < width else row for row in rows]


def _refuse_if_too_many_cells(xml: bytes) -> None:
    """Calamine allocates the whole rectangle, and aborts the process if it cannot."""
    last_row, letters = 0, {b"A"}
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    columns = max(map(_column, letters)) + 1
    if last_row * columns > MAX_CELLS:
        raise ReaderError(
            f"the sheet spans {last_row:,} rows by {columns:,} columns, past the limit of "
            f"{MAX_CELLS:,} cells; {_CLEAR_STRAYS}"
        )


def _refuse_if_too_much_text(xml: bytes, strings: bytes) -> None:
    """A workbook stores a string once, but calamine copies it for each cell that has it."""
    longest = max(map(len, _STRING_START.split(strings)[1:]), default=0)
    if longest * (xml.count(b'"s"') + xml.count(b"'s'")) <= MAX_TEXT_BYTES:
        return
    uses = Counter(int(use[1]) for use in _STRING_USE.finditer(xml))
    size = sum(
        uses[index] * sum(len((run.text or "").encode()) for run in string.iterfind(".//{*}t"))
        for index, string in enumerate(_elements(strings, "si"))
    )
    if size > MAX_TEXT_BYTES:
        raise ReaderError(
            f"the sheet's cells hold {size:,} bytes of text, past the limit of "
            f"{MAX_TEXT_BYTES:,}; split the sheet, or save it as CSV"
        )


def _without_values(xml: bytes, *, stale: bool) -> Iterator[_Cell]:
    """The cells that calamine would give as empty or 0: errors, and formulas never calculated.

    In a `stale` workbook a formula's 0 is a placeholder, unless others in its column have results.
    """
    if not (_MAY_LACK_A_VALUE.search(xml) or (stale and _FORMULA_WITH_ZERO.search(xml))):
        return
    zeros, calculated = [], set()
    for row, column, kind, value, formula in _cells(xml):
        if kind == "e":
            yield row, column, value or "#VALUE!"
        elif formula is None:
            continue
        elif not value and kind not in ("str", "inlineStr"):
            yield row, column, f"={formula}"
        elif stale and value == "0" and kind == "n":
            zeros.append((row, column, f"={formula}"))
        else:
            calculated.add(column)
    yield from (cell for cell in zeros if cell[1] not in calculated)


def _cells(xml: bytes) -> Iterator[tuple[int, int, str, str | None, str | None]]:
    """The row, column, kind, stored value and formula of each cell."""
    row = -1
    # An array formula is written in the first of its cells only.
    arrays: dict[int, tuple[int, str | None]] = {}
    for element in _elements(xml, "row"):
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element.iterfind("{*}c"):
            name = cell.get("r", "").rstrip("0123456789")
            column = _column(name.encode()) if name else column + 1
            value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
            array = None if formula is None else cell.find("{*}f[@t='array']")
            if array is not None and (span := _RANGE.fullmatch(array.get("ref", ""))):
                columns = range(_column(span[1].encode()), _column(span[2].encode()) + 1)
                arrays |= dict.fromkeys(columns, (int(span[3]), formula))
            elif formula is None and value and column in arrays and row < arrays[column][0]:
                formula = arrays[column][1]
            yield row, column, cell.get("t", "n"), value, formula


def _elements(xml: bytes, tag: str) -> Iterator[ElementTree.Element]:
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()


def _column(letters: bytes) -> int:
    digits = enumerate(reversed(letters))
    return sum((letter - ord("@")) * 26**power for power, letter in digits) - 1
