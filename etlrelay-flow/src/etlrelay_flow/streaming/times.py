"""Times as whole numbers."""

import pyarrow as pa
import pyarrow.compute as pc


def as_microseconds(times: pa.Array) -> pa.Array:
    """Dates or timestamps as microseconds since the epoch."""
    if pa.types.is_timestamp(times.type) and times.type.unit == "ns":
        times = floor(times.cast(pa.int64()), 1000).cast(pa.timestamp("ns"))
    return times.cast(pa.timestamp("us")).cast(pa.int64())


def floor(numbers: pa.Array, step: int) -> pa.Array:
    """Each number, rounded down to a multiple of `step`."""
    size = pa.scalar(step, pa.int64())
    towards_zero = pc.multiply(pc.divide(numbers, size), size)
    rounded_up = pc.greater(towards_zero, numbers)
    return pc.if_else(rounded_up, pc.subtract(towards_zero, size), towards_zero)
