"""Detecting how a file writes its numbers and dates, from evidence in its values only."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import Spelling
from etlrelay.plugins import ReaderError
from etlrelay.types import is_number
from etlrelay_arrow.conventions import Conventions, date_order, marks_shown, orders_shown
from etlrelay_csv.dialect import SAMPLE_BYTES
from etlrelay_csv.errors import CsvError
from etlrelay_csv.file import CsvFile

Types = Mapping[str, pa.DataType]
_CLEAR_DATE = r"^\s*\d{4}|[A-Za-z]{3}"  # It starts with the year, or names the month.


def find_conventions(
    file: CsvFile, spelling: Spelling, decimal: str | None, types: Types, untyped: Sequence[str]
) -> Conventions:
    """Sample the top of `file`, and read on only while a decimal mark or date order is unclear."""
    delimiter = file.syntax.delimiter
    # Between commas, "1,5" is as likely a list as a number, unless its type is declared.
    numbers = [name for name, dtype in types.items() if is_number(dtype)]
    numbers = [] if decimal else [*numbers, *(untyped if delimiter != "," else ())]
    dates = {
        name: set[str]()
        for name, dtype in types.items()
        if pa.types.is_date(dtype) or pa.types.is_timestamp(dtype)
    }
    marks, undecided, seen = set[str](), set(dates), 0
    for block in file.look_ahead() if numbers or dates else ():
        table, _ = file.parser.parse(block, [*numbers, *undecided] or file.parser.names[:1])
        for name in numbers:
            marks |= marks_shown(table[name])
        for name in list(undecided):
            values = as_array(table[name])
            dates[name] |= orders_shown(values)
            iso = not dates[name] and pc.match_substring_regex(values, _CLEAR_DATE).true_count
            if dates[name] & {"day", "month"} or iso:
                undecided.remove(name)
        seen += len(block.data)
        if seen >= SAMPLE_BYTES and not undecided and (marks != {"?"} or delimiter == ","):
            break
    try:
        found = {name: date_order(name, shown, file.notify) for name, shown in dates.items()}
    except ReaderError as error:
        raise CsvError(str(error)) from error
    orders = {name: order for name, order in found.items() if order}
    mark = decimal or _decimal_mark(file, marks, declared=bool(types))
    return Conventions(spelling, mark, orders)


def _decimal_mark(file: CsvFile, shown: set[str], *, declared: bool) -> str | None:
    delimiter, proven = file.syntax.delimiter, shown - {"?"}
    if proven == {","} and delimiter == "," and "?" in shown:
        return None  # The separator suggests a decimal point, but some values a comma.
    if proven == {","}:
        file.notify("numbers were read with a decimal comma; the option decimal overrides that")
        return ","
    # Semicolons are what spreadsheets use where the comma is the decimal mark.
    ambiguous = declared and "?" in shown
    if proven == {"."} or delimiter == "," or (delimiter != ";" and not ambiguous):
        return "."
    if "?" in shown and not declared:
        file.notify(
            "values like 1.234 stay text, as the decimal mark is unclear; set the option decimal"
        )
    return None
