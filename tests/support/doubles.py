"""Small components and streams of the kind that users write for their own tests."""

import io
from itertools import pairwise

import pyarrow as pa

from etlrelay.core import Batch


def batch(**columns):
    return Batch(pa.table(columns))


def joined(batches):
    return pa.concat_tables(one.table for one in batches)


def cut(table, points):
    """`table` as batches that end at `points`. Equal points give an empty batch."""
    edges = [0, *sorted(min(point, table.num_rows) for point in points), table.num_rows]
    return [Batch(table.slice(a, b - a)) for a, b in pairwise(edges)]


def then_fail(batches, error):
    yield from batches
    raise error


def encoded(writer, batches):
    stream = io.BytesIO()
    writer.write(batches, stream)
    return stream.getvalue()


class ListSource:
    def __init__(self, batches):
        self.batches = batches

    def read(self):
        return self.batches


class ListSink:
    """Keeps what it is given. `batches` stays None if it is never called."""

    batches = None

    def write(self, batches):
        self.batches = []
        for one in batches:
            self.batches.append(one)


class Pipe(io.RawIOBase):
    """A stream that cannot seek, and gives at most `most` bytes at a time."""

    def __init__(self, data, most=1 << 20):
        self._data, self._most = io.BytesIO(data), most

    def readable(self):
        return True

    def read(self, size=-1):
        return self._data.read(min(size, self._most) if size >= 0 else -1)


class BrokenStream(io.BytesIO):
    """Fails every read and write."""

    def read(self, size=-1):
        raise OSError("the disk is gone")

    def write(self, data):
        raise OSError("the disk is gone")
