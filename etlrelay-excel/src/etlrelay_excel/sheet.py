"""The cells of one sheet, with nothing left out."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import ReaderError

MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_CELLS = 50_000_000

_NOT_A_WORKBOOK = (
    "this is not an .xlsx workbook, or it has a password; open it, and save it as a plain .xlsx"
)
_CELL_NAME = re.compile(rb' r="([A-Z]{1,3})(\d+)"')
_MAY_LACK_A_VALUE = re.compile(rb"""t=["']e["']|</(?:\w+:)?f>(?!<(?:\w+:)?v>[^<])""")


def load_cells(
    data: bytes, sheet: str | int | None, notify: Callable[[str], None]
) -> list[list[Any]]:
    """The rows from the sheet's first on. An empty cell is `""`, and an error its text."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ReaderError(
                    f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes"
                )
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
            name = _choose(workbook, sheet, notify)
            xml = archive.read(_member_of(archive, name))
        _refuse_if_vast(xml)
        rows: list[list[Any]] = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for row, column, text in _without_values(xml):
            rows += ([] for _ in range(row + 1 - len(rows)))
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = text
    except (
        zipfile.BadZipFile,
        CalamineError,
        ElementTree.ParseError,
        KeyError,
        StopIteration,
    ) as error:
        raise ReaderError(_NOT_A_WORKBOOK) from error
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) if len(row) < width else row for row in rows]


def _choose(
    workbook: CalamineWorkbook, sheet: str | int | None, notify: Callable[[str], None]
) -> str:
    names = workbook.sheet_names
    if sheet is None:
        shown = [
            one.name for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        first = (shown or names)[0]
        if len(shown) > 1:
            notify(
                f"read the sheet {quoted(first)}, of {len(shown)}; the option sheet chooses another"
            )
        return first
    if isinstance(sheet, int) and sheet <= len(names):
        return names[sheet - 1]
    if str(sheet) not in names:
        raise ReaderError(no_such("sheet", sheet, names, "it has no"))
    return str(sheet)


def _member_of(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(one for one in sheets if one.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _refuse_if_vast(xml: bytes) -> None:
    """Calamine makes room for the whole rectangle, and aborts the process if it cannot."""
    filled = re.compile(_CELL_NAME.pattern + rb"[^<>]*(?<!/)>")
    last_row, letters = 0, {b"A"}
    for cell in filled.finditer(xml):
        letters.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    columns = max(map(_column, letters)) + 1
    if last_row * columns > MAX_CELLS:
        raise ReaderError(
            f"the sheet spans {last_row:,} rows by {columns:,} columns, past the limit of "
            f"{MAX_CELLS:,} cells; clear any stray cell far from the table"
        )


def _without_values(xml: bytes) -> Iterator[tuple[int, int, str]]:
    """The cells that calamine would give as empty: errors, and formulas never calculated."""
    if not _MAY_LACK_A_VALUE.search(xml):
        return
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element.iterfind("{*}c"):
            name = cell.get("r", "").rstrip("0123456789")
            column = _column(name.encode()) if name else column + 1
            value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
            if cell.get("t") == "e":
                yield row, column, value or "#VALUE!"
            elif formula is not None and not value and cell.get("t") not in ("str", "inlineStr"):
                yield row, column, f"={formula}"
        element.clear()


def _column(letters: bytes) -> int:
    return (
        sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters))) - 1
    )
