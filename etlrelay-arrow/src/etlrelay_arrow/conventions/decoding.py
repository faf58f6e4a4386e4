"""Decoding text by the conventions of the file that it came from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import Spelling
from etlrelay.plugins import Violation
from etlrelay.types import is_number
from etlrelay_arrow.contracts import cast_plainly, convert, without_nulls
from etlrelay_arrow.conventions.dates import Order, iso_dates
from etlrelay_arrow.conventions.numbers import ambiguous, plain_numbers

_FALSE = pa.scalar(False, pa.bool_())


@dataclass(frozen=True)
class Conventions:
    """A file's decimal mark, if known, and the day and month order of each date column."""

    spelling: Spelling
    """What means null."""
    decimal: str | None
    """The decimal mark, if it is known."""
    orders: Mapping[str, Order] = field(default_factory=dict)
    """By column, the order of day, month and year in its dates."""

    def decode(
        self, table: pa.Table, types: Mapping[str, pa.DataType]
    ) -> tuple[pa.Table, list[Violation]]:
        """Cast number and time columns to `types`, or else rewrite their text in plain form."""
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
            is_plain = convert(text, dtype, self.spelling).is_valid()
            odd = pc.if_else(is_plain, pa.scalar(None, pa.string()), text)
            return pc.coalesce(iso_dates(odd, dtype, self.orders.get(name)), text), []
        plain = plain_numbers(text, self.decimal)
        refused = pc.and_(pc.equal(plain, "?"), pc.not_equal(text, "?")).fill_null(_FALSE)
        if self.decimal is None and ambiguous(text).true_count:
            reason = "could have a decimal point or a decimal comma; set the option decimal"
        else:
            reason = "is not a number with a decimal comma"
        violation = Violation(refused, "type", f"{name} {reason}", name, (name,))
        return pc.if_else(refused, text, plain), [violation] if refused.true_count else []
