"""Taking the rows of MySQL's text protocol apart by column, with Arrow.

A row is a packet: three bytes of length, a sequence number, and then each value after its own
length. PyMySQL still reads any packet that is not plainly a row, and so raises its usual errors.
"""

import io
import struct
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import quoted

_BLOCK_BYTES, _BUFFER_BYTES = 4 * 1024 * 1024, 1024 * 1024
_HEADER, _LENGTH_MASK = 4, 0xFFFFFF
_NULL, _END_OR_ERROR = 251, 254
# By the first byte of a value: the size of its length; that length; or the mask of a longer one.
_SKIPPED = pa.array([1] * 252 + [3, 4, 9, 1], pa.int64())
_SHORT = pa.array([*range(_NULL), 0, 0, 0, 0, 0], pa.int64())
_LONG = pa.array([0] * 252 + [0xFFFF, 0xFFFFFF, 0xFFFFFFFF, 0], pa.int64())
_NUMBERS = pa.array(range(25), pa.int64())
_NO_INDEX = pa.scalar(None, pa.int64())

Block = tuple[bytearray, "array[int]"]
"""Some packets, and where the first value of each starts."""


def widen_buffer(driver: Any) -> None:
    """Call this between two queries, when the buffer is empty."""
    if type(driver._rfile) is io.BufferedReader:
        driver._rfile = _Wide(driver._rfile.detach(), _BUFFER_BYTES)


class _Wide(io.BufferedReader):
    pass


def blocks(driver: Any, result: Any) -> Iterator[Block]:
    """The rows of an unbuffered `result`, a few megabytes at a time."""
    data, starts = bytearray(), array("q")
    while result.unbuffered_active:
        with suppress(OSError):  # PyMySQL is about to meet it too.
            _take_arrived(driver, data, starts)
        if result._check_packet_is_eof(packet := driver._read_packet()):
            result.unbuffered_active = False
        else:
            starts.append(len(data))
            data += packet.get_all_data()
        if starts and (len(data) >= _BLOCK_BYTES or not result.unbuffered_active):
            yield data, starts
            data, starts = bytearray(), array("q")


def _take_arrived(driver: Any, data: bytearray, starts: "array[int]") -> None:
    """Add the whole rows that are in the buffer."""
    arrived = driver._rfile.peek()
    at, size, before, base = 0, len(arrived), len(starts), len(data) + _HEADER
    header_at, note = struct.Struct("<IB").unpack_from, starts.append
    while at + _HEADER < size:
        header, first = header_at(arrived, at)
        end = at + _HEADER + (header & _LENGTH_MASK)
        if end > size or first >= _END_OR_ERROR:
            break
        note(base + at)
        at = end
    data += driver._rfile.read(at)
    driver._next_seq_id = (driver._next_seq_id + len(starts) - before) % 256


def parse(block: Block, names: Sequence[str], are_text: Sequence[bool]) -> pa.Table:
    """The values as they were sent: as text, or else as bytes."""
    data, starts = block
    data += bytes(4)  # So that a long length can be looked for after any value.
    buffer, count = pa.py_buffer(data), len(starts)
    codes = pa.Array.from_buffers(pa.uint8(), len(data), [None, buffer])
    at = pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(starts)])
    # Values and the gaps between them take turns, so one array of offsets describes both.
    slots = pa.arange(0, 2 * count)
    is_end = pc.bit_wise_and(slots, _NUMBERS[1])
    in_turns = pc.add(
        pc.shift_right(slots, _NUMBERS[1]), pc.multiply(is_end, pa.scalar(count, pa.int64()))
    )
    values, columns = pa.arange(0, 2 * count, 2), []
    for name, is_text in zip(names, are_text, strict=True):
        first = codes.take(at)
        start, length, greatest = (
            pc.add(at, _SKIPPED.take(first)),
            _SHORT.take(first),
            pc.max(first),
        )
        if greatest.as_py() > _NULL:
            length = pc.add(length, pc.bit_wise_and(_word_after(codes, at), _LONG.take(first)))
        at = pc.add(start, length)
        offsets = pa.concat_arrays([start, at]).take(in_turns).cast(pa.int32()).buffers()[1]
        spans = pa.Array.from_buffers(pa.binary(), 2 * count - 1, [None, offsets, buffer])
        spans.validate(full=True)
        is_null = pc.equal(first, pa.scalar(_NULL, pa.uint8()))
        column = spans.take(
            pc.if_else(is_null, _NO_INDEX, values) if is_null.true_count else values
        )
        is_empty = column.null_count == count
        columns.append(pa.nulls(count) if is_empty else _text(column, name) if is_text else column)
    return pa.table(columns, names=list(names))


def _text(column: pa.Array, name: str) -> pa.Array:
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        raise ValueError(
            f"column {quoted(name)} has text that is not UTF-8; mend it, or read a query that "
            "selects it as CAST(... AS BINARY)"
        ) from None


def _word_after(codes: pa.Array, at: pa.Array) -> pa.Array:
    """The four bytes after each of these, as a little-endian number."""
    word = _NUMBERS[0]
    for place in range(4):
        byte = codes.take(pc.add(at, _NUMBERS[place + 1])).cast(pa.int64())
        word = pc.add(word, pc.shift_left(byte, _NUMBERS[8 * place]))
    return word
