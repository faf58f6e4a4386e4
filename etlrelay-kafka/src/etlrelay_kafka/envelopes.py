"""What a message has besides its value, and the columns that it comes from."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, list_items, list_offsets
from etlrelay.diagnostics import no_such
from etlrelay.plugins import Violation
from etlrelay.types import is_binary, is_list, is_text, type_name, value_type
from etlrelay_arrow.jsontext import encode

HEADERS = pa.list_(pa.struct({"key": pa.string(), "value": pa.binary()}))
"""A list, since a message may have a header twice, and their order counts."""


def _is_bytes(dtype: pa.DataType) -> bool:
    return is_text(dtype) or is_binary(dtype) or dtype in (pa.json_(), pa.null())


def _is_headers(dtype: pa.DataType) -> bool:
    if pa.types.is_struct(dtype):
        return not any(pa.types.is_nested(part.type) for part in dtype)
    pair = dtype.field(0).type if is_list(dtype) or pa.types.is_map(dtype) else dtype
    named = pa.types.is_struct(pair) and sorted(pair.names) == ["key", "value"]
    return pair == pa.null() or (named and all(_is_bytes(part.type) for part in pair))


_NEEDS: dict[str, tuple[Callable[[pa.DataType], bool], str]] = {
    "key": (lambda _: True, ""),
    "delete_when": (pa.types.is_boolean, "bool"),
    "value": (_is_bytes, "text or bytes"),
    "headers": (_is_headers, "a record, a map, or a list of {key, value}"),
    "timestamp": (lambda dtype: pa.types.is_timestamp(dtype) and dtype.tz, "timestamptz"),
    "partition": (pa.types.is_integer, "int"),
}


@dataclass(frozen=True)
class Envelope:
    """Each attribute is an option of the sink, and names a column."""

    key: str | None
    delete_when: str | None
    value: str | None
    headers: str | None
    timestamp: str | None
    partition: str | None

    def refusals(self, schema: pa.Schema) -> Iterator[str]:
        for option, name in asdict(self).items():
            fits, needed = _NEEDS[option]
            if name and name not in schema.names:
                yield f"{option}: {no_such('column', name, schema.names, 'no')}"
            elif name and not (
                fits(dtype := value_type(schema.field(name).type)) or dtype == pa.null()
            ):
                yield f"{option}: the column is {type_name(dtype)}, not {needed}"

    def body(self, rows: pa.Table) -> pa.Table:
        """The columns that make the value."""
        return rows.drop_columns(list(filter(None, [self.delete_when, self.headers])))

    def living(self, rows: pa.Table) -> pa.Array:
        """The mask of the rows that are no tombstones."""
        return pc.invert(_column(rows, self.delete_when).cast(pa.bool_()).fill_null(False))

    def keys(self, rows: pa.Table) -> pa.Array:
        return _as_bytes(_column(rows, self.key))

    def partitions(self, rows: pa.Table) -> pa.Array:
        return _column(rows, self.partition).cast(pa.int64(), safe=False)

    def times(self, rows: pa.Table) -> pa.Array:
        """In whole milliseconds."""
        times = _column(rows, self.timestamp).cast(pa.timestamp("ms", "UTC"), safe=False)
        return times.cast(pa.int64())

    def headers_of(self, rows: pa.Table) -> pa.Array:
        """As `HEADERS`. A record's fields that are null are left out."""
        given = _column(rows, self.headers)
        if pa.types.is_map(given.type):
            given = given.cast(pa.list_(given.type.field(0).type))
        if not pa.types.is_struct(given.type):
            return given.cast(HEADERS)
        fields = zip(given.type.names, map(_as_bytes, given.flatten()), strict=True)
        records = pa.table(dict(fields)).to_pylist()
        return pa.array([[p for p in row.items() if p[1] is not None] for row in records], HEADERS)

    def violations(self, rows: pa.Table, partitions: Callable[[], int]) -> Iterator[Violation]:
        """The rows whose envelope the client would change, or refuse."""
        if self.key and self.delete_when:
            keyless = pc.and_not(self.keys(rows).is_null(), self.living(rows))
            yield Violation(keyless, "required", "a tombstone needs a key", self.key)
        if name := self.timestamp:  # The client would put the time of sending in its place.
            early = pc.less_equal(self.times(rows), 0).fill_null(False)
            yield Violation(early, "type", f"{name} is not after 1970-01-01", name, (name,))
        if name := self.partition:
            given, count = self.partitions(rows), partitions()
            absent = pc.or_(pc.less(given, 0), pc.greater_equal(given, count)).fill_null(False)
            message = f"{name} is not one of the topic's partitions, 0 to {count - 1}"
            yield Violation(absent, "type", message, name, (name,))
        if name := self.headers:
            headers = self.headers_of(rows)
            nameless = _sums(headers, list_items(headers).flatten()[0].is_null())
            yield Violation(pc.greater(nameless, 0), "required", "a header needs a key", name)

    def sizes(self, rows: pa.Table) -> pa.Array:
        """The bytes of each row's key and headers."""
        sizes = pc.binary_length(self.keys(rows)).fill_null(0)
        if self.headers:
            headers = self.headers_of(rows)
            for part in list_items(headers).flatten():
                lengths = pc.add(pc.binary_length(part).fill_null(0), _LENGTH_BYTES)
                sizes = pc.add(sizes, _sums(headers, lengths))
        return sizes


_LENGTH_BYTES = 3


def _column(rows: pa.Table, name: str | None) -> pa.Array:
    values = as_array(rows[name]) if name else pa.nulls(rows.num_rows)
    return values.cast(value_type(values.type))


def _as_bytes(values: pa.Array) -> pa.Array:
    """Text and bytes as they are, and anything else as in JSON, without quotes."""
    if not (is_text(values.type) or is_binary(values.type) or values.type == pa.null()):
        values = pc.utf8_trim(encode(values, strict=False), '"')
    return values.cast(pa.binary())


def _sums(lists: pa.Array, numbers: pa.Array) -> pa.Array:
    """For each list, the total of its items' `numbers`."""
    totals = list_offsets(numbers).take(list_offsets(pc.list_value_length(lists)))
    return pc.subtract(totals[1:], totals[:-1])
