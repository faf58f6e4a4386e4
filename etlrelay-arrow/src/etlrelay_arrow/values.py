"""Small conversions of whole columns, for connectors."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, list_items, list_offsets, null_where
from etlrelay.contracts import Spelling
from etlrelay.types import is_binary, is_list
from etlrelay_arrow import jsontext
from etlrelay_arrow.contracts import convert, each_distinct

PLAIN = Spelling()
"""The spelling in which no string means null."""
WIDEST_PRECISION = 76
"""The most digits that a decimal has in Arrow."""
NAIVE = pa.timestamp("us")
"""The type `timestamp`."""
UTC = pa.timestamp("us", "UTC")
"""The type `timestamptz`."""


def text_of(values: pa.Array) -> pa.Array:
    """Format each value as text, in full. Nested values become JSON; bytes are read as UTF-8."""
    dtype = values.type
    if dtype == pa.json_():
        return values.storage
    if pa.types.is_nested(dtype):
        return jsontext.encode(values, "a nested column")
    if pa.types.is_interval(dtype):
        return pc.utf8_trim(jsontext.encode(values), '"')
    if pa.types.is_timestamp(dtype) and dtype.tz:
        return concat(text_of(without_zone(values)), "Z")  # Arrow's own way is ten times slower.
    text = convert(values, pa.string(), PLAIN)
    if pa.types.is_decimal(dtype) and (tiny := pc.match_substring(text, "E")).true_count:
        spelt = each_distinct(text.filter(tiny), pa.string(), lambda value: f"{Decimal(value):f}")
        return pc.replace_with_mask(text, tiny.fill_null(False), spelt)
    return text


def without_zone(values: pa.Array) -> pa.Array:
    """Convert zoned timestamps to naive ones in UTC. Other values stay as they are."""
    zoned = pa.types.is_timestamp(values.type) and values.type.tz
    return values.cast(pa.timestamp(values.type.unit)) if zoned else values


def concat(*pieces: str | bytes | pa.Array, separator: str = "") -> pa.Array:
    """Join text, or bytes, row by row. A null piece makes the row null."""
    sample = next(piece for piece in pieces if isinstance(piece, pa.Array))
    dtype = pa.binary() if is_binary(sample.type) else pa.string()
    typed = (piece if isinstance(piece, pa.Array) else pa.scalar(piece, dtype) for piece in pieces)
    return pc.binary_join_element_wise(*typed, pa.scalar(separator, dtype))


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Rebuild `lists` from their converted `items`. A list is null if an item failed to convert."""
    offsets = list_offsets(pc.list_value_length(lists))
    rebuilt = pa.ListArray.from_arrays(offsets, items, mask=lists.is_null())
    owners = pc.list_parent_indices(rebuilt).filter(lost(list_items(lists), items))
    return null_where(rebuilt, pc.is_in(pa.arange(0, len(lists)), owners))


def with_parts(
    values: pa.Array, dtype: pa.DataType, work: Callable[[pa.Array, pa.DataType, int], pa.Array]
) -> pa.Array:
    """Rebuild lists, records or maps as `dtype`. A value is null if a part failed to convert.

    `work` converts each part: a list's items, a record's field, or a map's keys and then its
    values. It is given the part's type in `dtype` and its number. A missing field is null.
    """
    if values.null_count == len(values):
        return pa.nulls(len(values), dtype)
    if is_list(dtype):
        return with_items(values, work(list_items(values), dtype.value_type, 0))
    if pa.types.is_map(dtype):
        pairs = [values.type.key_field, values.type.item_field]
        entries = pa.ListArray.from_buffers(
            pa.list_(pa.struct(pairs)),
            *(len(values), values.buffers()[:2]),
            offset=values.offset,
            children=[values.values],
        )
        keys, items = list_items(entries).flatten()
        wanted = pa.struct({"key": dtype.key_type, "value": dtype.item_type})
        records = pa.StructArray.from_arrays([keys, items], wanted.names)
        lists = with_items(entries, with_parts(records, wanted, work))
        offsets = list_offsets(pc.list_value_length(lists))
        return pa.MapArray.from_arrays(offsets, *list_items(lists).flatten(), mask=lists.is_null())
    given = dict(zip(values.type.names, values.flatten(), strict=True))
    parts, absent = [], values.is_null()
    for number, field in enumerate(dtype):
        part = given.get(field.name, pa.nulls(len(values)))
        parts.append(work(part, field.type, number))
        absent = pc.or_(absent, lost(part, parts[-1]))
    return pa.StructArray.from_arrays(parts, dtype.names, mask=absent)


def unchanged_as(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    """`values` as the flat type `dtype`, with null for each that would change.

    Unlike a contract, it takes for a 32-bit float only what that equals, or prints as.
    """
    if dtype != pa.float32() or values.type == dtype:
        return convert(values, dtype, PLAIN)
    doubles = convert(values, pa.float64(), PLAIN)
    singles = doubles.cast(dtype, safe=False)
    printed = singles.cast(pa.string()).cast(pa.float64())
    same = pc.or_(pc.equal(singles.cast(pa.float64()), doubles), pc.equal(printed, doubles))
    return null_where(singles, pc.invert(pc.or_(same, pc.is_nan(doubles))))


def lost(given: pa.Array, converted: pa.Array) -> pa.Array:
    """The mask of the values that a conversion made null."""
    return pc.and_(given.is_valid(), converted.is_null())


def in_calendar(values: pa.Array) -> pa.Array:
    """Dates or timestamps, with null outside the years 1 to 9999 that all databases share."""
    if getattr(values.type, "unit", None) == "ns":
        return values  # They span only a few centuries.
    per_day = 1 if values.type == pa.date32() else 86_400 * 10**6
    days = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
    first, last = next(days) * per_day, (next(days) + 1) * per_day - 1
    numbers = values.view(pa.int32() if per_day == 1 else pa.int64())
    least, most = (extreme.as_py() or 0 for extreme in pc.min_max(numbers).values())
    if first <= least and most <= last:
        return values
    return null_where(values, pc.or_(pc.less(numbers, first), pc.greater(numbers, last)))


def whole_days(values: pa.Array) -> pa.Array:
    """Timestamps as dates, with null for each that has a time of day."""
    naive = without_zone(values)
    dates = naive.cast(pa.date32())
    return null_where(dates, pc.not_equal(dates.cast(naive.type), naive))


def distinct_rows(table: pa.Table) -> pa.Table:
    """Each row once, leaving out those that have a null."""
    plain = pa.table(
        [getattr(v, "storage", v) for v in map(as_array, table.columns)], table.column_names
    )
    found = plain.drop_null().group_by(plain.column_names, use_threads=False).aggregate([])
    return found.cast(table.schema)
