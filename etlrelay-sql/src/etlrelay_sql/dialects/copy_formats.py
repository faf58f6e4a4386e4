"""The formats of PostgreSQL's COPY, made and parsed by Arrow with no Python object per row."""

import sys
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from etlrelay.columns import as_array
from etlrelay.types import is_list
from etlrelay_sql.dialects.postgres import spelt
from etlrelay_sql.tables import Column
from etlrelay_sql.values import concat, joined

BINARY_START, BINARY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_NULL = pa.scalar(b"\xff" * 4, pa.binary())
_DAYS_TO_2000 = 10_957
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


def has_binary_form(column: Column) -> bool:
    """Whether `binary_rows` can write it. The server takes that in half the time of text."""
    dtype = column.type
    plain = not (column.opaque or pa.types.is_decimal(dtype) or is_list(dtype))
    return plain and sys.byteorder == "little"


def binary_rows(rows: pa.Table, columns: Sequence[Column]) -> memoryview:
    """Rows in exactly the types of `columns`: a count of fields, then each after its length."""
    pieces: list[bytes | pa.Array] = [rows.num_columns.to_bytes(2)]
    for column, values in zip(columns, rows.columns, strict=True):
        field = _field(as_array(values), column)
        pieces += [concat(*field).fill_null(_NULL)] if values.null_count else field
    return joined(concat(*pieces))


def _field(values: pa.Array, column: Column) -> list[bytes | pa.Array]:
    dtype = values.type
    if isinstance(dtype, pa.BaseExtensionType) or dtype in (pa.string(), pa.binary()):
        data = getattr(values, "storage", values).cast(pa.binary())
        data = concat(b"\1", data) if column.declared == "jsonb" else data  # Its format's version.
        return [_big_endian(pc.binary_length(data)), data]
    if pa.types.is_boolean(dtype):
        values = values.cast(pa.int8())
    elif pa.types.is_date(dtype):
        values = pc.subtract(values.view(pa.int32()), pa.scalar(_DAYS_TO_2000, pa.int32()))
    elif pa.types.is_timestamp(dtype):
        offset = pa.scalar(_DAYS_TO_2000 * 86_400 * 10**6, pa.int64())
        values = pc.subtract(values.view(pa.int64()), offset)
    return [values.type.byte_width.to_bytes(4), _big_endian(values)]


def _big_endian(numbers: pa.Array) -> pa.Array:
    return pc.binary_reverse(numbers.view(pa.binary(numbers.type.byte_width)).cast(pa.binary()))


def text_rows(rows: pa.Table) -> memoryview:
    """Rows of any types: fields parted by tabs, with backslash escapes."""
    fields = [_escaped(spelt(as_array(values))).fill_null(r"\N") for values in rows.columns]
    return joined(concat(concat(*fields, separator="\t"), "\n"))


def _escaped(text: pa.Array) -> pa.Array:
    if pc.match_substring_regex(text, r"[\\\t\n\r]").true_count:
        for character, escape in _ESCAPES.items():
            text = pc.replace_substring(text, character, escape)
    return text


def csv_header(count: int) -> bytearray:
    """What a block of CSV starts with. Arrow would drop a U+FEFF that came first."""
    return bytearray(",".join(map(str, range(count))) + "\n", "ascii")


def parse_csv(block: bytearray, names: list[str]) -> pa.Table:
    """Whole rows after `csv_header`, as text. Only an empty field without quotes is null."""
    table = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(map(str, range(len(names))), pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return table.rename_columns(names)
