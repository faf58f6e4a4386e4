"""The messages of `pgoutput`, protocol version 1. Rows are parsed by Arrow, a column at a time."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

BEGIN, COMMIT, RELATION, TRUNCATE, INSERT, UPDATE, DELETE = b"BCRTIUD"
NEW, OLD, UNSENT = "new:", "old:", "unsent:"
"""What comes before a column's name in `parse_rows`."""
MICROSECONDS_TO_2000 = 946_684_800 * 10**6
PADDING = bytes(4)
"""It follows a block's last message, so that a length can be read after a null too."""

_NEW_TUPLE, _TEXT, _UNCHANGED = (pa.scalar(byte, pa.uint8()) for byte in b"Ntu")
_MARKER_AT, _FIRST_COLUMN_AT = 5, 8


@dataclass(frozen=True)
class Relation:
    """A table, or one partition, as it was when some rows were changed."""

    oid: int
    name: str
    columns: tuple[tuple[str, int, int], ...]
    """Each name, with the oid and the modifier of its type. Generated columns are left out."""
    identity: frozenset[str]
    """The columns by which a change says which row it is about."""

    @classmethod
    def parse(cls, message: bytes) -> "Relation":
        _schema, table, rest = message[5:].split(b"\0", 2)
        count, rest = int.from_bytes(rest[1:3]), rest[3:]
        columns, identity = [], set()
        for _ in range(count):
            flags, (spelt, rest) = rest[0], rest[1:].split(b"\0", 1)
            oid, modifier = struct.unpack_from(">Ii", rest)
            columns.append((name := spelt.decode(), oid, modifier))
            identity.update([name] * (flags & 1))
            rest = rest[8:]
        own = int.from_bytes(message[1:5]), table.decode()
        return cls(*own, tuple(columns), frozenset(identity))


def truncated(message: bytes) -> Sequence[int]:
    """The oids of the relations in a TRUNCATE message."""
    return struct.unpack_from(f">{int.from_bytes(message[1:5])}I", message, 6)


class Block:
    """Row messages, end to end."""

    def __init__(self, data: bytearray) -> None:
        self._buffer = pa.py_buffer(data)
        self._bytes = pa.Array.from_buffers(pa.uint8(), len(data), [None, self._buffer])

    def kinds(self, starts: pa.Array) -> pa.Array:
        """INSERT, UPDATE or DELETE for the message at each offset."""
        return self._bytes.take(starts)

    def relations(self, starts: pa.Array) -> pa.Array:
        return self._numbers(_plus(starts, 1))

    def parse_rows(self, starts: pa.Array, relation: Relation) -> dict[str, pa.Array]:
        """The values, as text, of messages about one relation. A deletion's are its `NEW` ones.

        `OLD` columns are there if any update has the row's old identity, and `UNSENT` masks if any
        has left out a large value because it is unchanged.
        """
        marked = pc.not_equal(self._bytes.take(_plus(starts, _MARKER_AT)), _NEW_TUPLE)
        has_both = pc.and_(marked, pc.equal(self.kinds(starts), UPDATE))
        at, names = _plus(starts, _FIRST_COLUMN_AT), [one[0] for one in relation.columns]
        found: dict[str, pa.Array] = {}
        if has_both.true_count:
            places = pc.replace_with_mask(
                pa.nulls(len(starts), pa.int64()), has_both, pa.arange(0, has_both.true_count)
            )
            for name, (values, _, ends) in zip(names, self._tuple(at.filter(has_both))):  # noqa: B905
                found[OLD + name], after = values.take(places), ends
            at = pc.replace_with_mask(at, has_both, _plus(after, _FIRST_COLUMN_AT - _MARKER_AT))
            found[OLD] = has_both
        for name, (values, unsent, _) in zip(names, self._tuple(at)):  # noqa: B905
            if unsent.true_count and OLD + name in found:
                values = pc.if_else(unsent, found[OLD + name], values)
                unsent = pc.and_(unsent, values.is_null())
            found[NEW + name] = values
            found |= {UNSENT + name: unsent} if unsent.true_count else {}
        return found

    def _tuple(self, at: pa.Array) -> Iterator[tuple[pa.Array, pa.Array, pa.Array]]:
        """For one column after another: its values, which were not sent, and where each ends."""
        count = len(at)
        both = pa.arange(0, 2 * count)
        alternating = pc.add(pc.shift_right(both, 1), pc.multiply(pc.bit_wise_and(both, 1), count))
        evens = pa.arange(0, 2 * count, 2)
        while True:
            kinds = self._bytes.take(at)
            is_text = pc.equal(kinds, _TEXT)
            starts = pc.if_else(is_text, _plus(at, 5), _plus(at, 1))
            ends = pc.add(starts, self._numbers(_plus(at, 1)).cast(pa.int32(), safe=False))
            at = pc.if_else(is_text, ends, starts)
            # Cut the block at each start and each end. Every other piece is then a value.
            cuts = pa.concat_arrays([starts, at]).take(alternating).buffers()[1]
            pieces = pa.Array.from_buffers(pa.binary(), 2 * count - 1, [None, cuts, self._buffer])
            values = pieces.take(pc.if_else(is_text, evens, None)).cast(pa.string())
            yield values, pc.equal(kinds, _UNCHANGED), at

    def _numbers(self, at: pa.Array) -> pa.Array:
        """The big-endian 32-bit number at each offset."""
        eight, total = pa.scalar(8, pa.uint32()), self._bytes.take(at).cast(pa.uint32())
        for place in range(1, 4):
            total = pc.bit_wise_or(pc.shift_left(total, eight), self._bytes.take(_plus(at, place)))
        return total


def _plus(offsets: pa.Array, step: int) -> pa.Array:
    return pc.add(offsets, pa.scalar(step, pa.int32()))
