"""Telling a first record from a header, where its values give it away."""

import re
from collections.abc import Sequence

_KINDS = {
    "year": r"(19|20)\d\d",
    "date": r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*",
    "time": r"\d\d?:\d\d(:[\d.]+)?",
    "number": r"[-+]?\d[\d.,]*([eE][-+]?\d+)?",
    "bool": r"(?i:true|false)",
}


def value_among_names(header: Sequence[str], below: Sequence[Sequence[str]]) -> str | None:
    """A name that is a value of the same kind as those in its column, if there is one.

    So years or dates over columns of amounts are names. So is a numbering of the columns.
    """
    names = [name.strip() for name in header]
    if _is_numbering(names):
        return None
    for index, name in enumerate(names):
        if (kind := _kind(name)) is None:
            continue
        cells = (row[index].strip() for row in below if index < len(row))
        kinds = [_kind(cell) for cell in cells if cell]
        alike = kinds.count(kind) + kinds.count("year") * (kind == "number")
        if alike * 2 > len(kinds) or (not below and kind != "year"):
            return name
    return None


def _kind(cell: str) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, cell)), None)


def _is_numbering(names: Sequence[str]) -> bool:
    """From 0, as pandas does it; or from 1, after a name."""
    numbers = [name for name in names if _kind(name)]
    starts = (0,) if _kind(names[0]) else (0, 1)
    counted = ([str(n) for n in range(start, start + len(numbers))] for start in starts)
    return numbers == ["0"] or (len(numbers) > 1 and numbers in counted)
