"""Numbers and dates that a sheet holds as text."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts import Spelling
from etlrelay.plugins import Violation
from etlrelay.types import is_number
from etlrelay_arrow.conventions import Conventions, date_order, marks_shown, orders_shown


def decode_text_cells(
    table: pa.Table,
    cells: Mapping[str, Sequence[Any]],
    types: Mapping[str, pa.DataType],
    *,
    spelling: Spelling,
    decimal: str | None,
    notify: Callable[[str], None],
) -> tuple[pa.Table, list[Violation]]:
    """`table`, which is `cells` as text, with the numbers and dates in text cells made plain.

    Only text cells count: the number 1.234 is unambiguous, and is no evidence about the text.
    """
    texts = {
        name: pa.array((c if c and isinstance(c, str) else None for c in cells[name]), pa.string())
        for name, dtype in types.items()
        if (is_number(dtype) or pa.types.is_temporal(dtype)) and str in set(map(type, cells[name]))
    }
    if decimal is None:
        decimal = _decimal_mark([texts[name] for name in texts if is_number(types[name])], notify)
    orders = {}
    for name, text in texts.items():
        if not is_number(types[name]) and (shown := orders_shown(text)):
            iso = pc.match_substring_regex(text, r"^\d{4}-").true_count
            has_plain = bool(iso) or any(isinstance(cell, date) for cell in cells[name])
            if order := date_order(name, shown, notify, has_plain_dates=has_plain):
                orders[name] = order
    decoded, violations = Conventions(spelling, decimal, orders).decode(pa.table(texts), types)
    for name in texts:
        # A column that came back in its type was plain already.
        if decoded[name].type == pa.string():
            merged = pc.coalesce(decoded[name], table[name])
            table = table.set_column(table.column_names.index(name), name, merged)
    return table, violations


def _decimal_mark(numbers: Sequence[Any], notify: Callable[[str], None]) -> str | None:
    """The decimal mark that the text proves; or a point, if none of the text has a comma."""
    shown = {mark for text in numbers for mark in marks_shown(text)}
    if shown - {"?"} == {","}:
        notify("numbers were read with a decimal comma; the option decimal overrides that")
        return ","
    if shown == {"?"} and not any(pc.match_substring(text, ",").true_count for text in numbers):
        notify("text like 1.234 was read with a decimal point; the option decimal overrides that")
        return "."
    return "." if shown - {"?"} == {"."} else None
