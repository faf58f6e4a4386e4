"""Reading a sheet."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any, BinaryIO

import pyarrow as pa

from etlrelay.contracts import Contract, Spelling, match_names
from etlrelay.diagnostics import Problem, quoted
from etlrelay.plugins import Batch, Chunk, OptionsError, ReaderError, ReadRequest, Violation
from etlrelay_arrow.contracts import LARGEST_EXACT_INTEGER
from etlrelay_arrow.layout import SAMPLE_ROWS, distinct_names, find_header, value_among_names
from etlrelay_arrow.tables import ListedTable
from etlrelay_excel.sheet import load_cells
from etlrelay_excel.text_cells import decode_text_cells
from etlrelay_excel.workbook import Sheet, Workbook, refusing_other_files

logger = logging.getLogger("etlrelay.readers.excel")

_BATCH_ROWS = 32_768
_SPELLING = Spelling(("NA", "N/A", "n/a", "NULL", "null"), base64=True)
_TYPES: dict[frozenset[type], pa.DataType] = {
    frozenset(): pa.null(),
    frozenset({bool}): pa.bool_(),
    frozenset({float}): pa.float64(),
    frozenset({date}): pa.date32(),
    frozenset({datetime}): pa.timestamp("us"),
    frozenset({date, datetime}): pa.timestamp("us"),
    frozenset({time}): pa.time64("us"),
}


class ExcelReader:
    """Reads one sheet, which is held in memory. A column of mixed cells is text."""

    def __init__(
        self,
        *,
        sheet: str | int | None = None,
        header_row: int | None = None,
        decimal: str | None = None,
        header: bool | None = None,
    ) -> None:
        self.sheet, self.header_row, self.decimal = sheet, header_row, decimal
        self.header = header

    def read(self, stream: BinaryIO) -> Iterator[Batch]:
        """Yield the rows, or no batch if there is only a header."""
        chunks = self.records(stream, ReadRequest(notify=logger.warning))
        return (Batch(chunk.table) for chunk in chunks if chunk.table.num_rows)

    def tables_in(self, stream: BinaryIO) -> list[ListedTable]:
        """Patterns pass over the sheets that are hidden or empty."""
        with refusing_other_files():
            workbook = Workbook(stream.read())
            return [
                ListedTable(s.name, {"sheet": s.name}, not (s.visible and workbook.has_cells(s)))
                for s in workbook.sheets
            ]

    def records(self, stream: BinaryIO, request: ReadRequest) -> Iterator[Chunk]:
        """Yield the rows with their row numbers. With a contract, the cells are text to decode."""
        yield from self._chunks(*self._read_sheet(stream, request), request, _BATCH_ROWS)

    def redecode(
        self, stream: BinaryIO, lines: Sequence[int], texts: pa.Array, request: ReadRequest
    ) -> Chunk:
        """Decode `texts` as further rows of the sheet. An unmended cell keeps its kind."""
        columns, numbers = self._read_sheet(stream, request)
        places = {number: index for index, number in enumerate(numbers)}
        longer = {name: list(cells) for name, cells in columns.items()}
        for line, text in zip(lines, texts.to_pylist(), strict=True):
            for cells, shown in zip(
                longer.values(), _cells_in(text, line, len(longer)), strict=True
            ):
                was = cells[places[line]] if line in places else ""
                cells.append(was if _shown(was) == shown else shown)
        [chunk] = self._chunks(longer, [*numbers, *lines], request, len(numbers) + len(lines))
        return chunk.only(pa.array([False] * len(numbers) + [True] * len(lines)))

    def _chunks(
        self,
        columns: Mapping[str, Sequence[Any]],
        numbers: list[int],
        request: ReadRequest,
        size: int,
    ) -> Iterator[Chunk]:
        notify = request.notify
        violations: list[Violation] = []
        if request.contract is None:
            table = pa.table({name: _typed(name, cells, notify) for name, cells in columns.items()})
        else:
            matched = match_names(request.contract.names, list(columns))
            fields = (field for field in request.contract.fields if field.name in matched)
            types = {matched[field.name]: field.type for field in fields}
            table = pa.table({name: _text(columns[name], dtype) for name, dtype in types.items()})
            table, violations = decode_text_cells(
                table, columns, types, spelling=_SPELLING, decimal=self.decimal, notify=notify
            )
        kept = set(table.column_names)
        skipped = [name for name in columns if name not in kept]
        spelling = _SPELLING if request.contract else None
        for start in range(0, len(numbers) or 1, size):
            rows = range(len(numbers))[start : start + size]
            origin = _origin(list(columns.values()), numbers, rows)
            count = len(rows)
            faults = [replace(fault, rows=fault.rows.slice(start, count)) for fault in violations]
            yield Chunk(table.slice(start, count), faults, origin, spelling, skipped, textual=True)

    def _read_sheet(
        self, stream: BinaryIO, request: ReadRequest
    ) -> tuple[dict[str, Sequence[Any]], list[int]]:
        with refusing_other_files():
            workbook = Workbook(stream.read())
            sheet = workbook.choose(self.sheet)
            rows = load_cells(workbook, sheet, request.notify)
            shown = [other for other in workbook.sheets if other.visible]
            filled = [other for other in shown if other != sheet and workbook.has_cells(other)]
        if not any(cell != "" for row in rows for cell in row) and filled:
            other = self._sheet_for(request.contract, workbook, filled) or filled[0]
            raise ReaderError(
                f"the sheet {quoted(sheet.name)} is empty, but {quoted(other.name)} is not; "
                "choose it with the option sheet"
            )
        contract = request.contract
        columns, numbers = self._columns(rows, contract, request.notify)
        # A contract with no name was inferred from several files, and each may lack columns.
        if contract and contract.name and (missing := _missing(contract, columns)):
            others = [other for other in workbook.sheets if other != sheet]
            if better := self._sheet_for(contract, workbook, others):
                message = (
                    f"the sheet {quoted(sheet.name)} has no column {quoted(missing[0])}, but the "
                    f"sheet {quoted(better.name)} has all of the contract's columns; "
                    "choose it with the option sheet"
                )
                raise OptionsError([Problem((), message, "contract-violation")])
        if self.sheet is None and filled:
            request.notify(
                f"read the sheet {quoted(sheet.name)}, of {len(shown)}; "
                "the option sheet chooses another"
            )
        return columns, numbers

    def _sheet_for(
        self, contract: Contract | None, workbook: Workbook, sheets: list[Sheet]
    ) -> Sheet | None:
        """The first of `sheets` that has every column of the contract."""
        if contract is None:
            return None
        for sheet in sheets:
            with suppress(ReaderError), refusing_other_files():
                rows = load_cells(workbook, sheet, lambda _: None)
                if not _missing(contract, self._columns(rows, contract, lambda _: None)[0]):
                    return sheet
        return None

    def _columns(
        self, rows: list[list[Any]], contract: Contract | None, notify: Callable[[str], None]
    ) -> tuple[dict[str, Sequence[Any]], list[int]]:
        """Each column's cells by name, and the row numbers, without empty rows and columns."""
        used = [n for n, cells in enumerate(zip(*rows, strict=True)) if any(c != "" for c in cells)]
        if not used:
            raise ReaderError("the sheet is empty; it needs at least a header row")
        top = [[_shown(row[column]) for column in used] for row in rows[:SAMPLE_ROWS]]
        expected = contract.names if contract else []
        if self.header is False:
            kept = [n for n, row in enumerate(rows) if any(cell != "" for cell in row)]
            kept = [n for n in kept if n + 1 >= (self.header_row or 1)]
            span = range(used[0], used[-1] + 1)
            numbered = (f"column_{n + 1}" for n in range(len(expected), len(span)))
            body = ([rows[n][column] for n in kept] for column in span)
            return dict(zip([*expected, *numbered], body, strict=False)), [n + 1 for n in kept]
        header = find_header(top) if self.header_row is None else self.header_row - 1
        if header >= len(rows):
            raise ReaderError(f"the sheet ends before row {header + 1}, its header")
        if self.header is None and self.header_row is None:
            _require_header(top, header, expected)
        if self.header_row is None and any(map(any, top[:header])):
            notify(
                f"skipped what is above the header in row {header + 1}; header_row overrides that"
            )
        kept = [n for n in range(header + 1, len(rows)) if any(cell != "" for cell in rows[n])]
        if kept and (empty := kept[-1] - header - len(kept)):
            notify(f"skipped the empty rows in the table: {empty:,}")
        cells = ([rows[n][column] for n in (header, *kept)] for column in used)
        columns = [column for column in cells if any(cell != "" for cell in column)]
        names = distinct_names([_shown(column[0]).strip() for column in columns], notify)
        below_header = (column[1:] for column in columns)
        return dict(zip(names, below_header, strict=True)), [n + 1 for n in kept]


def _require_header(top: list[list[str]], header: int, expected: Sequence[str]) -> None:
    if header >= len(top) or match_names(expected, top[header]):
        return
    if value := value_among_names(top[header], [row for row in top[header + 1 :] if any(row)]):
        raise ReaderError(
            f"row {header + 1} would be the header, but {quoted(value)} looks like a value; "
            "set header: false if the row is a record, or header: true if it is not"
        )


def _missing(contract: Contract, columns: dict[str, Sequence[Any]]) -> list[str]:
    matched = match_names(contract.names, list(columns))
    return [name for name in contract.names if name not in matched]


def _origin(
    columns: list[Sequence[Any]], numbers: list[int], rows: range
) -> dict[str, Callable[[], pa.Array]]:
    def raw() -> pa.Array:
        shown = ([_shown(cells[row]) for cells in columns] for row in rows)
        return pa.array((json.dumps(row, ensure_ascii=False) for row in shown), pa.string())

    return {"line": lambda: pa.array((numbers[row] for row in rows), pa.int64()), "raw": raw}


def _cells_in(text: str, line: int, count: int) -> list[str]:
    """The reverse of a row's `raw`."""
    with suppress(ValueError):
        cells = json.loads(text, parse_int=str, parse_float=str)
        if isinstance(cells, list) and len(cells) == count:
            return ["" if cell is None else _shown(cell) for cell in cells]
    raise ReaderError(f"the input for row {line} is not a JSON list of the sheet's {count} cells")


def _typed(name: str, cells: Sequence[Any], notify: Callable[[str], None]) -> pa.Array:
    values = [None if cell == "" else cell for cell in cells]
    kinds = frozenset(float if type(v) is int else type(v) for v in values if v is not None)
    dtype = _TYPES.get(kinds)
    if dtype is None:
        if len(kinds) > 1:
            notify(f"column {quoted(name)} has cells of several kinds, so it was read as text")
        return _text(cells, pa.string())
    if pa.types.is_floating(dtype) and all(cell is None or _is_whole(cell) for cell in values):
        return pa.array(values, dtype).cast(pa.int64())
    if pa.types.is_timestamp(dtype):
        values = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in values]
    return pa.array(values, dtype)


def _text(cells: Sequence[Any], dtype: pa.DataType) -> pa.Array:
    # Excel shows 15 digits. Any more are floating-point noise, as in 0.1 + 0.2.
    digits = ".15g" if pa.types.is_decimal(dtype) else ""
    return pa.array((_shown(cell, digits) or None for cell in cells), pa.string())


def _shown(cell: Any, digits: str = "") -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return str(int(cell)) if _is_whole(cell) else format(cell, digits)
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest).removeprefix('0')}"
    return str(cell)


def _is_whole(number: float) -> bool:
    return abs(number) <= LARGEST_EXACT_INTEGER and number == int(number)
