"""How one file writes its numbers and dates: found from its values, and never guessed."""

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


def find_conventions(
    file: CsvFile, spelling: Spelling, decimal: str | None, types: Types, untyped: Sequence[str]
) -> Conventions:
    """Look at the top of `file`, and further only for as long as something is in doubt."""
    delimiter = file.syntax.delimiter
    # Between commas, "1,5" is as likely a list as a number, unless its type is declared.
    numbers = [name for name, dtype in types.items() if is_number(dtype)]
    numbers = [] if decimal else [*numbers, *(untyped if delimiter != "," else ())]
    dates = {
        name: set[str]()
        for name, one in types.items()
        if pa.types.is_date(one) or pa.types.is_timestamp(one)
    }
    marks, undecided, seen = set[str](), set(dates), 0
    for block in file.look_ahead() if numbers or dates else ():
        table, _ = file.parser.parse(block, [*numbers, *undecided] or file.parser.names[:1])
        for name in numbers:
            marks |= marks_shown(table[name])
        for name in list(undecided):
            values = as_array(table[name])
            dates[name] |= orders_shown(values)
            iso = (
                not dates[name]
                and pc.match_substring_regex(values, r"^\s*\d{4}|[A-Za-z]{3}").true_count
            )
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
    return Conventions(spelling, decimal or _mark(file, marks, declared=bool(types)), orders)


def _mark(file: CsvFile, shown: set[str], *, declared: bool) -> str | None:
    delimiter, proven = file.syntax.delimiter, shown - {"?"}
    if proven == {","} and delimiter == "," and "?" in shown:
        return None  # The separator speaks for a point, and some values for a comma.
    if proven == {","}:
        file.notify("numbers were read with a decimal comma; the option decimal overrides that")
        return ","
    # Semicolons are what spreadsheets use where the comma is the decimal mark.
    if (
        proven == {"."}
        or delimiter == ","
        or (delimiter != ";" and not (declared and "?" in shown))
    ):
        return "."
    if "?" in shown and not declared:
        file.notify(
            "values like 1.234 stay text, as the decimal mark is unclear; set the option decimal"
        )
    return None
