"""Spark's INT96 timestamps (a Julian day and nanoseconds), which Arrow can misread in two ways.

Arrow wraps around outside the range of the requested unit. And it reads both parts as unsigned,
though Spark writes negative ones for its most distant years. No value wraps in milliseconds, so
reading in that unit shows which values are affected.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    import pyarrow.parquet as pq

_DAY_MS = 86_400_000
_NANOSECONDS_REACH_MS = 2**63 // 10**6 - 1
_FIRST_NEGATIVE_DAY_MS = (2**31 - 2_440_588) * _DAY_MS


def int96_paths(file: "pq.ParquetFile") -> list[str]:
    """The paths of the leaf columns that hold INT96 timestamps."""
    leaves = map(file.schema.column, range(file.metadata.num_columns))
    return [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]


def overflow_nanoseconds(in_milliseconds: Iterable[pa.RecordBatch]) -> bool:
    """Whether any value, such as 9999-12-31, needs a coarser unit."""
    return any(
        (pc.max(pc.abs(values.cast(pa.int64()))).as_py() or 0) > _NANOSECONDS_REACH_MS
        for batch in in_milliseconds
        for column in batch.columns
        for values in _timestamps(column)
    )


def whole_microseconds(in_nanoseconds: Iterable[pa.RecordBatch]) -> bool:
    """Whether every value is whole microseconds. One that has wrapped around usually is not."""
    try:
        for batch in in_nanoseconds:
            for column in batch.columns:
                for values in _timestamps(column):
                    values.cast(pa.timestamp("us", values.type.tz))
    except pa.ArrowInvalid:
        return False
    return True


def beyond_nanoseconds(in_microseconds: pa.RecordBatch, paths: list[str]) -> bool:
    """Whether an INT96 column has a value so distant that its sign may be wrong."""
    return any(
        abs(extreme.as_py() or 0) > _NANOSECONDS_REACH_MS * 1000
        for name, values in zip(in_microseconds.schema.names, in_microseconds.columns, strict=True)
        if name in paths
        for extreme in pc.min_max(values.view(pa.int64())).values()
    )


def with_signs(microseconds: pa.ChunkedArray, milliseconds: pa.Array) -> pa.ChunkedArray:
    """A column read in microseconds, with its negative days and times corrected."""
    coarse = milliseconds.cast(pa.int64())
    if (pc.max(coarse).as_py() or 0) < _FIRST_NEGATIVE_DAY_MS:
        return microseconds

    def signed(value: int | None, ms: int) -> int | None:
        if value is None or ms < _FIRST_NEGATIVE_DAY_MS:
            return value
        excess = 2**32 * _DAY_MS * 1000 + (2**64 // 1000 if ms % _DAY_MS else 0)
        return (value - excess + 2**63) % 2**64 - 2**63

    values = map(signed, microseconds.cast(pa.int64()).to_pylist(), coarse.to_pylist())
    return pa.chunked_array([pa.array(values, pa.int64()).cast(microseconds.type)])


def _timestamps(array: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_timestamp(array.type):
        yield array
    elif pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from _timestamps(child)
    elif pa.types.is_nested(array.type):
        yield from _timestamps(array.values)
