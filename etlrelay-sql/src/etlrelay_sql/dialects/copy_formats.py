"""The formats of PostgreSQL's COPY, made and parsed by Arrow with no Python object per row."""

import sys
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from etlrelay.columns import as_array, joined
from etlrelay.types import is_list
from etlrelay_arrow.values import NAIVE, UTC, concat
from etlrelay_sql.dialects.postgres import spelt
from etlrelay_sql.tables import Column

Part = Any
"""Part of a binary row: bytes that are the same in every row, or an array."""

BINARY_START, BINARY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_NULL = pa.scalar(b"\xff" * 4, pa.binary())
_NO_LENGTH, _NO_BYTES = pa.scalar(-1, pa.int32()), pa.scalar(b"", pa.binary())
_DAYS_TO_2000 = 10_957
_FAST_TYPES = (pa.int16(), pa.int32(), pa.int64(), pa.float64(), pa.date32(), NAIVE)
_PARSED_AS = {UTC: NAIVE, **{dtype: dtype for dtype in _FAST_TYPES}}
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


def has_binary_form(column: Column) -> bool:
    """Whether `binary_rows` can write the column. The server loads that twice as fast as text."""
    dtype = column.type
    plain = not (column.opaque or pa.types.is_decimal(dtype) or is_list(dtype))
    return plain and sys.byteorder == "little"


def binary_rows(rows: pa.Table, columns: Sequence[Column]) -> memoryview:
    """Encode rows of exactly the types of `columns`: a field count, then each length and value."""
    parts: list[Part] = [rows.num_columns.to_bytes(2)]
    for column, values in zip(columns, rows.columns, strict=True):
        parts += _field(as_array(values), column)
    # Joining costs time for each piece, so adjacent fixed-width parts are packed first.
    pieces: list[pa.Array] = []
    for varies, run in groupby(parts, lambda part: getattr(part, "type", None) == pa.binary()):
        adjacent = list(run)
        pieces += adjacent if varies else [_packed(adjacent, rows.num_rows)]
    return joined(concat(*pieces))


def _field(values: pa.Array, column: Column) -> list[Part]:
    dtype = values.type
    if isinstance(dtype, pa.BaseExtensionType) or dtype in (pa.string(), pa.binary()):
        data = getattr(values, "storage", values).cast(pa.binary())
        data = concat(b"\1", data) if column.declared == "jsonb" else data  # Its format's version.
        return [pc.binary_length(data).fill_null(_NO_LENGTH), data.fill_null(_NO_BYTES)]
    if pa.types.is_boolean(dtype):
        values = values.cast(pa.int8())
    elif pa.types.is_date(dtype):
        values = pc.subtract(values.view(pa.int32()), pa.scalar(_DAYS_TO_2000, pa.int32()))
    elif pa.types.is_timestamp(dtype):
        offset = pa.scalar(_DAYS_TO_2000 * 86_400 * 10**6, pa.int64())
        values = pc.subtract(values.view(pa.int64()), offset)
    parts = [values.type.byte_width.to_bytes(4), values]
    if values.null_count:
        return [pc.if_else(values.is_valid(), _packed(parts, len(values)), _NULL)]
    return parts


def _packed(parts: Sequence[Part], count: int) -> pa.Array:
    """Pack constants and numbers side by side in each row, with the numbers big-endian."""
    row = b"".join(p if isinstance(p, bytes) else bytes(p.type.byte_width) for p in parts)
    packed, at = bytearray(row) * count, 0
    for part in parts:
        width = len(part) if isinstance(part, bytes) else part.type.byte_width
        at += width
        if not isinstance(part, bytes):
            data = part.buffers()[1].slice(part.offset * width, count * width).to_pybytes()
            for index in range(width):
                packed[at - 1 - index :: len(row)] = data[index::width]
    buffers = [None, pa.py_buffer(packed)]
    return pa.Array.from_buffers(pa.binary(len(row)), count, buffers).cast(pa.binary())


def text_rows(rows: pa.Table) -> memoryview:
    """Encode rows of any types as tab-separated fields, with backslash escapes."""
    fields = [_escaped(spelt(as_array(values))).fill_null(r"\N") for values in rows.columns]
    return joined(concat(concat(*fields, separator="\t"), "\n"))


def _escaped(text: pa.Array) -> pa.Array:
    """Looking through all the bytes at once takes a twentieth of the time of a regex."""
    data = bytes(joined(text.drop_null()))
    for character, escape in _ESCAPES.items():
        if character.encode() in data:
            text = pc.replace_substring(text, character, escape)
    return text


def csv_header(count: int) -> bytearray:
    """A header line for a block of CSV. Without one, Arrow would drop a leading U+FEFF."""
    return bytearray(",".join(map(str, range(count))) + "\n", "ascii")


def parse_csv(block: bytearray, columns: Sequence[Column]) -> pa.Table:
    """Parse whole rows after `csv_header`: typed where that is fast, and otherwise as text."""
    try:
        table = _parse(block, [_PARSED_AS.get(column.type, pa.string()) for column in columns])
    except pa.ArrowInvalid:  # Such as a date of infinity.
        table = _parse(block, [pa.string()] * len(columns))
    return table.rename_columns([column.name for column in columns])


def _parse(block: bytearray, types: list[pa.DataType]) -> pa.Table:
    """Only an empty field without quotes is null."""
    return csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types={str(index): dtype for index, dtype in enumerate(types)},
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
