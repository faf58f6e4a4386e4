"""Finding the header of a CSV file or a worksheet, below any titles, and tidying its names."""

import re
from collections.abc import Callable, Sequence

from etlrelay.diagnostics import quoted

MAX_COLUMNS = 20_000
"""The most columns that a file may have."""
SAMPLE_ROWS = 200
"""How many rows are looked at to find the header."""
_MOST_TITLE_ROWS = 30
_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/'T%)+-]*Z?|(?i:true|false)")
_YEAR = re.compile(r"(19|20)\d\d")
_COMPARED_ROWS = 20
_KINDS = {
    "year": r"(19|20)\d\d",
    "date": r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*",
    "time": r"\d\d?:\d\d(:[\d.]+)?",
    "number": r"[-+]?\d[\d.,]*([eE][-+]?\d+)?",
    "bool": r"(?i:true|false)",
}

Row = Sequence[str]
"""The cells of one line, as text."""


def find_header(rows: Sequence[Row]) -> int:
    """The index of the header among the first rows. In doubt, the first row that is not blank.

    Rows count as a title only if they are sparse, and what follows is plainly a header: words with
    no number among them, set off by a blank row or standing over columns of values.
    """
    filled = [len(_filled(row)) for row in rows]
    first = next((index for index, count in enumerate(filled) if count), 0)
    for index in range(first + 1, min(len(rows) - 1, _MOST_TITLE_ROWS)):
        below = [row for row in rows[index + 1 :] if any(row)]
        is_widest = filled[index] > max(filled[:index])
        if is_widest and _is_header_under_title(rows[first:index], rows[index], below):
            return index
    return first


def _is_header_under_title(above: Sequence[Row], header: Row, below: Sequence[Row]) -> bool:
    names, widest = _filled(header), max(len(_filled(row)) for row in above)
    set_off = not _filled(above[-1])
    # Years are the one kind of number that people head columns with.
    if any(_is_value(name) and not (set_off and _YEAR.fullmatch(name)) for name in names):
        return False
    fitting = sum(len(row) == len(header) for row in below)
    whole = len(names) * 2 > len(header) or all(len(_filled(row)) <= len(names) for row in below)
    title_is_wide = widest > max(2, len(names) // 2)
    if _is_value(names[0]) or not whole or fitting * 2 <= len(below) or title_is_wide:
        return False
    if set_off:
        return True
    typed = any(_is_value(cell) for row in below[:20] for cell in row)
    if len(above[-1]) == len(header):
        # With a gap only at its start, the row above is the header of a table with an index.
        indexed = not above[0][0] and widest == len(header) - 1
        return typed and not indexed and (widest == 1 or len(names) == len(header))
    if widest == 1:
        # But for its spaces, `Smith, John` under `name` would look just the same.
        return typed or (fitting == len(below) > 1 and not header[1].startswith(" "))
    return typed and _are_notes(above)


def _filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _are_notes(rows: Sequence[Row]) -> bool:
    """Rows such as `Account,1234` or `# exported, today`, of which the first is no header."""
    first = _filled(rows[0])
    return len(first) < 2 or first[0].endswith(":") or bool(re.search(r"^#|\d", "".join(first)))


def value_among_names(header: Sequence[str], below: Sequence[Sequence[str]]) -> str | None:
    """The first header cell that looks like the values below it, which suggests it is data.

    Years or dates over columns of amounts still count as names, and so do column numbers.
    """
    names = [name.strip() for name in header]
    if _is_numbering(names):
        return None
    for index, name in enumerate(names):
        if (kind := _kind(name)) is None:
            continue
        cells = (row[index].strip() for row in below[:_COMPARED_ROWS] if index < len(row))
        kinds = [_kind(cell) for cell in cells if cell]
        alike = kinds.count(kind) + kinds.count("year") * (kind == "number")
        if alike * 2 > len(kinds) or (not below and kind != "year"):
            return name
    return None


def _kind(cell: str) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, cell)), None)


def _is_numbering(names: Sequence[str]) -> bool:
    """Whether the names number the columns: from 0, as pandas does, or from 1 after a name."""
    numbers = [name for name in names if _kind(name)]
    starts = (0,) if _kind(names[0]) else (0, 1)
    counted = ([str(n) for n in range(start, start + len(numbers))] for start in starts)
    return numbers == ["0"] or (len(numbers) > 1 and numbers in counted)


def distinct_names(names: Sequence[str], notify: Callable[[str], None]) -> list[str]:
    """Number the repeats of a name, so that no column hides another."""
    taken, result = set(names), list(names)
    first: dict[str, int] = {}
    suffixes: dict[str, int] = {}
    for index, name in enumerate(names):
        if first.setdefault(name, index) == index:
            continue
        while result[index] in taken:
            suffixes[name] = suffixes.get(name, 1) + 1
            result[index] = f"{name}_{suffixes[name]}"
        taken.add(result[index])
        if name:
            notify(
                f"columns {first[name] + 1} and {index + 1} are both named {quoted(name)}, "
                f"so column {index + 1} was named {quoted(result[index])}"
            )
    return result
