"""The step `limit`."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
from pydantic import Field

from etlrelay.plugins import Extent, Operator, Output, Setting, Shape, Step


class Limit(Step):
    """Takes the first rows. A source that nothing else needs is not read any further."""

    rows = "filtered"
    keeps_columns = True
    copies_values = True
    stops_early = True

    count: int = Field(ge=0)
    """The number of rows to take."""

    def extent(self, given: Extent) -> Extent:
        """A limit ends a stream. After a source that resumes, it would skip rows for good."""
        if given is Extent.PARTIAL:
            raise ValueError("the rows past the limit would count as read, and never come again")
        return Extent.FINITE

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        return wanted

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        return _Limiting(inputs, self.count)


class _Limiting(Operator):
    def __init__(self, shapes: Mapping[str, Shape], count: int) -> None:
        super().__init__(shapes)
        self._left = count

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        taken = table.slice(0, min(self._left, table.num_rows))
        self._left -= taken.num_rows
        self.done = not self._left
        yield Output(taken)
