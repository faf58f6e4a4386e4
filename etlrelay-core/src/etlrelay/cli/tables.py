"""Plain-text tables, which read the same in a terminal, a pipe and a log."""

from collections.abc import Sequence


def table(rows: Sequence[Sequence[str]]) -> str:
    """Align the cells in columns. Nothing is wrapped or cut, so a row is always one line."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
