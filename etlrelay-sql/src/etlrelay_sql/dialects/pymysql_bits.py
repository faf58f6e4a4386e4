"""Decoding the BIT columns of a query's result.

A stored BIT arrives as bytes. One that is computed, as by max() or coalesce(), arrives as bytes
or as decimal digits, depending on the server's plan, and the result does not say which.
"""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.diagnostics import quoted
from etlrelay_arrow.contracts import each_distinct

_BIT, _BINARY = 16, 128


def with_bits(table: pa.Table, fields: Sequence[Any]) -> pa.Table:
    """`table` with its BIT columns as numbers. `fields` are PyMySQL's."""
    for index, field in enumerate(fields):
        if field.type_code == _BIT and table[index].null_count < table.num_rows:
            numbers = _numbers(as_array(table[index]).cast(pa.binary()), field)
            table = table.set_column(index, field.name, numbers)
    return table


def _numbers(sent: pa.Array, field: Any) -> pa.Array:
    values, limit = sent.unique().drop_null().to_pylist(), 2**field.length
    size = (field.length + 7) // 8
    as_bytes = all(len(value) == size and int.from_bytes(value) < limit for value in values)
    as_digits = all(value.isdigit() and int(value) < limit for value in values)
    may_be_computed = field.flags & _BINARY or not field.org_name
    if as_bytes and not (as_digits and may_be_computed):
        return each_distinct(sent, pa.uint64(), int.from_bytes)
    if as_digits and not as_bytes:
        return each_distinct(sent, pa.uint64(), int)
    raise ValueError(
        f"column {quoted(field.name)} is a computed BIT, which the server sends in an unclear "
        "form; select it as CAST(... AS UNSIGNED)"
    )
