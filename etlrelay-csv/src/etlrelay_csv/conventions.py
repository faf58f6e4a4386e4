"""How one file writes its numbers and dates: found from its values, and never guessed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import Spelling, cast_plainly, convert, without_nulls
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Violation
from etlrelay.types import is_number
from etlrelay_csv.dates import Order, iso_dates, orders_shown
from etlrelay_csv.dialect import SAMPLE_BYTES
from etlrelay_csv.errors import CsvError
from etlrelay_csv.file import CsvFile
from etlrelay_csv.numbers import ambiguous, marks_shown, plain_numbers

Types = Mapping[str, pa.DataType]

_FALSE = pa.scalar(False, pa.bool_())


@dataclass(frozen=True)
class Conventions:
    """A file's decimal mark, if it has shown one, and the order of each column of dates."""

    spelling: Spelling
    decimal: str | None
    orders: Mapping[str, Order] = field(default_factory=dict)

    def decode(self, table: pa.Table, types: Types) -> tuple[pa.Table, list[Violation]]:
        """Give the columns in `types` their types, or failing that rewrite them plainly."""
        columns, violations = [], []
        for name, values in zip(table.column_names, table.columns, strict=True):
            dtype = types.get(name, pa.string())
            if is_number(dtype) or pa.types.is_temporal(dtype):
                decoded, unreadable = self._decode(name, as_array(values), dtype)
                columns.append(decoded)
                violations += unreadable
            else:
                columns.append(values)
        return pa.table(columns, names=table.column_names), violations

    def _decode(
        self, name: str, given: pa.Array, dtype: pa.DataType
    ) -> tuple[pa.Array, list[Violation]]:
        if self.decimal == "." or not is_number(dtype) or pa.types.is_integer(dtype):
            with suppress(pa.ArrowInvalid):
                return cast_plainly(given, dtype, self.spelling), []
        text = without_nulls(given, self.spelling)
        if not is_number(dtype):
            as_it_is = convert(text, dtype, self.spelling).is_valid()
            odd = pc.if_else(as_it_is, pa.scalar(None, pa.string()), text)
            return pc.coalesce(iso_dates(odd, dtype, self.orders.get(name)), text), []
        plain = plain_numbers(text, self.decimal)
        refused = pc.and_(pc.equal(plain, "?"), pc.not_equal(text, "?")).fill_null(_FALSE)
        if self.decimal is None and ambiguous(text).true_count:
            message = (
                f"{name} could have a decimal point or a decimal comma; set the option decimal"
            )
        else:
            message = f"{name} is not a number with a decimal comma"
        violation = Violation(refused, "type", message, name, (name,))
        return pc.if_else(refused, text, plain), [violation] if refused.true_count else []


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
    marks, unsettled, seen = set[str](), set(dates), 0
    for block in file.look_ahead() if numbers or dates else ():
        table, _ = file.parser.parse(block, [*numbers, *unsettled] or file.parser.names[:1])
        for name in numbers:
            marks |= marks_shown(table[name])
        for name in list(unsettled):
            values = as_array(table[name])
            dates[name] |= orders_shown(values)
            iso = (
                not dates[name]
                and pc.match_substring_regex(values, r"^\s*\d{4}|[A-Za-z]{3}").true_count
            )
            if dates[name] & {"day", "month"} or iso:
                unsettled.remove(name)
        seen += len(block.data)
        if seen >= SAMPLE_BYTES and not unsettled and (marks != {"?"} or delimiter == ","):
            break
    orders = {name: order for name, shown in dates.items() if (order := _order(file, name, shown))}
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


def _order(file: CsvFile, name: str, shown: set[str]) -> Order | None:
    fix = 'give its format, as in fields: {NAME: {format: "%d/%m/%Y"}}'
    if {"day", "month"} <= shown:
        raise CsvError(f"column {quoted(name)} has dates both day first and month first; {fix}")
    if "month" in shown:
        file.notify(f"dates in column {quoted(name)} were read month first")
        return "month"
    # No country writes the month first between dots.
    if "day" in shown or shown == {"."}:
        file.notify(f"dates in column {quoted(name)} were read day first")
        return "day"
    if shown:
        raise CsvError(f"nothing in column {quoted(name)} tells the day from the month; {fix}")
    return None
