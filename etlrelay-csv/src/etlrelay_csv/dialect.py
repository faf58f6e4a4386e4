"""Detecting a file's separator and header line from its first lines."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from etlrelay.diagnostics import quoted
from etlrelay_arrow.layout import SAMPLE_ROWS, find_header, value_among_names
from etlrelay_csv.quoting import Quoting

SAMPLE_BYTES = 256 * 1024
_CANDIDATES = ",;\t|"
_LEFTOVER = re.compile(r"[;\t]|(?<!\d),|,(?!\d)")
_SEP_LINE = re.compile(r'"?sep=([^\w"\r\n])"?\1*(?:\r\n|\n|\r)', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """One candidate reading of a file."""

    delimiter: str
    header_line: int
    columns: int
    agreement: float
    """The share of the sampled records that have as many fields as the header."""
    spaced: bool
    """Whether a space follows every separator, as when people type."""
    titled: bool
    """Whether there is text above the header."""
    leftovers: int
    """How many cells, other than numbers, hold a character that could be a separator."""
    trailing: bool
    """Whether every record, but not the header, ends with a separator too many."""
    value_in_header: str | None
    """A header cell that looks like data, which suggests that there is no header."""

    def rank(self) -> tuple[float, bool, bool, int, int]:
        return self.agreement, not self.titled, self.delimiter != "|", self.columns, -self.leftovers


def detect_dialect(
    sample: str,
    delimiter: str | None,
    header_line: int | None,
    notify: Callable[[str], None],
    quoting: Quoting,
    *,
    has_header: bool,
) -> Dialect:
    """Choose the separator that splits the header, and gives the most records its width."""
    above = 0
    if declared := _SEP_LINE.match(sample):
        delimiter, above = delimiter or declared[1], 1
    if header_line is not None:
        above = header_line - 1
    lines = io.StringIO(sample, newline="").readlines()
    last_may_be_cut = len(sample) >= SAMPLE_BYTES // 4 and len(lines) > above + 1
    lines = lines[above : -1 if last_may_be_cut else None]
    readings = {
        separator: _read(lines, separator, quoting, above, has_header and header_line is None)
        for separator in delimiter or _CANDIDATES
        if delimiter or separator not in (quoting.quote, quoting.escape)
        # One that is not there cannot win. But the first that may be used is the fallback.
        if delimiter or separator in sample or separator == "," or not quoting.is_ordinary
    }
    # Ties go to the earlier candidate. Pipes often separate the items of a list within one cell,
    # so they never win on the number of columns alone.
    candidates = (reading for reading in readings.values() if reading.columns > 1)
    ranked = sorted(candidates, key=Dialect.rank, reverse=True)
    fallback = next(iter(readings.values()))
    # The name of a lone column may happen to hold a separator.
    one_column = (fallback.columns, fallback.agreement) == (1, 1)
    if not ranked or (ranked[0].agreement == 0 and one_column):
        return fallback
    best = ranked[0]
    if len(ranked) > 1 and ranked[1].agreement == best.agreement:
        notify(
            f"both {quoted(best.delimiter)} and {quoted(ranked[1].delimiter)} fit as the "
            f"separator, and {quoted(best.delimiter)} was used; set the option delimiter to choose"
        )
    if best.titled:
        notify(
            f"skipped what is above the header on line {best.header_line}; "
            "the option header_line overrides that"
        )
    return best


def _read(
    lines: list[str], delimiter: str, quoting: Quoting, above: int, seek_header: bool
) -> Dialect:
    rows, starts = _rows(lines, delimiter, quoting, spaced=False)
    index = find_header(rows) if seek_header else next((n for n, row in enumerate(rows) if row), 0)
    spaced = (
        bool(rows)
        and quoting.is_ordinary
        and _is_spaced(rows[index], lines[starts[index] : starts[index] + 20], delimiter)
    )
    if spaced:
        rows, starts = _rows(lines, delimiter, quoting, spaced=True)
    header, *below = [row for row in rows[index:] if len(row) > 1 or "".join(row).strip()] or [[]]
    trailing = len(below) > 1 and all(row[len(header) :] == [""] for row in below)
    agreeing = sum(len(row) == len(header) + trailing for row in below)
    agreement = agreeing / len(below) if below else 1
    leftovers = sum(bool(_LEFTOVER.search(cell)) for row in below for cell in row)
    line = above + 1 + (starts[index] if index < len(rows) else 0)
    titled = any(cell.strip() for row in rows[:index] for cell in row)
    value = value_among_names(header, below) if header and seek_header else None
    return Dialect(
        delimiter, line, len(header), agreement, spaced, titled, leftovers, trailing, value
    )


def _rows(
    lines: list[str], delimiter: str, quoting: Quoting, *, spaced: bool
) -> tuple[list[list[str]], list[int]]:
    """The first records, and how many lines come before each."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, **quoting.for_python)
    rows, starts = [], [0]
    with suppress(csv.Error):  # A field longer than the module allows ends the sample.
        for row in islice(reader, SAMPLE_ROWS):
            rows.append(row)
            starts.append(reader.line_num)
    return rows, starts


def _is_spaced(header: list[str], lines: list[str], delimiter: str) -> bool:
    later = header[1:] if header[-1:] != [""] else header[1:-1]  # A line may end in a separator.
    if delimiter == " " or not later or not all(name.startswith(" ") for name in later):
        return False
    tight = re.compile(rf"{re.escape(delimiter)}[^ \r\n]")
    return not any(tight.search(re.sub(r'"[^"]*"', " ", line)) for line in lines)
