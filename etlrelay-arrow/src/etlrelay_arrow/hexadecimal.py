"""Bytes and UUIDs as hexadecimal text, and back, a whole column at a time."""

import binascii
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import joined, list_offsets, null_where

_UUID = r"^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$"
_DASHES = (20, 16, 12, 8)


def to_hex(values: pa.Array) -> pa.Array:
    """Encode binary values as hexadecimal text, with two digits for each byte."""
    return _recoded(values, binascii.hexlify, pc.multiply).cast(pa.string())


def from_hex(text: pa.Array) -> pa.Array:
    """The inverse of `to_hex`."""
    return _recoded(text, binascii.unhexlify, pc.divide)


def uuids_as_text(values: pa.Array) -> pa.Array:
    """Format UUIDs as text, in the usual five groups with dashes."""
    text = to_hex(values.storage)
    for place in _DASHES:
        text = pc.binary_replace_slice(text, place, place, "-")
    return text


def uuids_from_text(text: pa.Array) -> pa.Array:
    """Parse text as UUIDs, with null for each value that is not one."""
    text = null_where(text, pc.invert(pc.match_substring_regex(text, _UUID)))
    return from_hex(pc.replace_substring(text, "-", "")).cast(pa.binary(16)).cast(pa.uuid())


def _recoded(
    values: pa.Array, recode: Callable[[memoryview], bytes], resize: Callable[..., pa.Array]
) -> pa.Array:
    values = values.cast(pa.binary())
    data = recode(joined(values.drop_null()))
    offsets = list_offsets(resize(pc.binary_length(values), 2))
    buffers = [None, offsets.buffers()[1], pa.py_buffer(data)]
    return null_where(pa.Array.from_buffers(pa.binary(), len(values), buffers), values.is_null())
