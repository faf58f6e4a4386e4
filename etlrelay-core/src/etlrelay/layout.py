"""Tables as people lay them out, in CSV and in workbooks: titles above, and untidy names."""

import re
from collections.abc import Callable, Sequence

from etlrelay.diagnostics import quoted

MAX_COLUMNS = 20_000
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30
_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/'T%)+-]*Z?|(?i:true|false)")

Row = Sequence[str]


def find_header(rows: Sequence[Row]) -> int:
    """Which of the first rows is the header. In any doubt, the first that is not blank.

    Rows count as a title only if they are sparse, and what follows is plainly a header: words with
    no number among them, set off by a blank row or standing over columns of values.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    first = next((index for index, count in enumerate(filled) if count), 0)
    for index in range(first + 1, min(len(rows) - 1, _MOST_TITLE_ROWS)):
        widest = max(filled[:index])
        if filled[index] <= widest or any(map(_is_value, rows[index])):
            continue
        header, below = rows[index], [row for row in rows[index + 1 :] if any(row)]
        set_off = not filled[index - 1]
        typed = any(_is_value(cell) for row in below[:20] for cell in row)
        # As when a row of group names, with gaps, stands over the columns' own.
        grouped = typed and filled[index] == len(header) == len(rows[index - 1])
        few = widest <= max(2, filled[index] // 2)
        sparse = widest == 1 or (few and (set_off or grouped or _are_notes(rows[:index])))
        fits = sum(len(row) == len(header) for row in below) * 2 > len(below)
        whole = filled[index] * 2 > len(header) or filled[index] >= max(filled)
        if sparse and fits and whole and (set_off or typed):
            return index
    return first


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _are_notes(rows: Sequence[Row]) -> bool:
    """Rows such as `Account:,1234` or `# exported, today`."""
    cells = ([cell.strip() for cell in row if cell.strip()] for row in rows)
    return all(len(row) < 2 or row[0].endswith(":") or row[0].startswith("#") for row in cells)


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
