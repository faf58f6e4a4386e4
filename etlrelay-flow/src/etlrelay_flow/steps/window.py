"""The step `window`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from etlrelay.columns import as_array
from etlrelay.plugins import (
    LATE,
    MAIN,
    REJECTED,
    Extent,
    Operator,
    Origin,
    Output,
    Setting,
    Shape,
    Step,
    Transform,
    Violation,
    route,
)
from etlrelay.types import is_sensitive, sensitive
from etlrelay_flow.loading.option_types import Duration, Zone
from etlrelay_flow.streaming.times import as_microseconds, floor
from etlrelay_flow.streaming.watermark import Watermark
from etlrelay_flow.streaming.windowing import Windowing

_HOUR, _DAY = 3_600_000_000, 86_400_000_000
_NAIVE, _UTC = pa.timestamp("us"), pa.timestamp("us", "UTC")


class Window(Step):
    """Puts each row in a tumbling window of time. Whole-input steps then run once per window."""

    side_outputs = (LATE, REJECTED)
    row_by_row = True

    column: str
    """The row's time. A row without one is a bad row."""
    size: Annotated[Duration, Field(gt=0)]
    """The length of a window, such as `15m` or `1d`. Windows are aligned to the epoch."""
    lateness: Duration = 0
    """How long a stream waits for stragglers. Over finite input no row is late."""
    timezone: Zone | None = None
    """Align the windows to this zone's clocks rather than to UTC."""

    idle_after: Duration = Field(default="10s", validate_default=True)
    """How long a stream waits for a partition that is silent while others are not."""

    def windows(self) -> str:
        return f"{self.size / 1e6:g} s in {self.timezone or 'UTC'}"

    def extent(self, given: Extent) -> Extent:
        """A source that resumes would split a window between runs."""
        if given is Extent.PARTIAL:
            raise ValueError("each run reads only what is new, so a window would be incomplete")
        return given

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        if column in inputs[MAIN].schema.names:
            return Origin.copy(column)
        return Origin.computed([self.column], f"the window of {self.column}")

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape = inputs[MAIN]
        found = setting.column(shape, self.column, "column")
        zoned = bool(getattr(found.type, "tz", None))
        if self.timezone is None:
            fits = pa.types.is_timestamp(found.type) or pa.types.is_date(found.type)
            setting.expect(found, fits, "a timestamp or a date", "column")
        else:
            setting.expect(found, zoned, "a timestamptz, as timezone requires", "column")
            if self.size % _HOUR and _HOUR % self.size:
                message = "with a timezone, it has to divide an hour or be whole hours"
                setting.report(("size",), message, "invalid-option")
        added = dict.fromkeys(("window_start", "window_end"), _UTC if zoned else _NAIVE)
        if self.size % _DAY == 0:
            added["window_date"] = pa.date32()
        for name in added.keys() & set(shape.schema.names):
            setting.report((), f'the input has a column "{name}" already', "invalid-option")
            del added[name]
        mark = sensitive if is_sensitive(found) else lambda field: field
        windowed = shape.having([*shape.schema, *map(mark, pa.schema(added))])
        keys = tuple(key for key in shape.keys if key in shape.schema.names or not shape.regrouped)
        shapes = {MAIN: replace(windowed, groups=(*added, *keys), regrouped=False, keys=keys)}

        def assign(table: pa.Table) -> Iterable[Output]:
            times, result = as_array(table[self.column]), table
            for (name, dtype), values in zip(added.items(), self._bounds(times), strict=False):
                result = result.append_column(name, values.cast(dtype))
            message = f"{self.column} is null, so the row is in no window"
            missing = Violation(times.is_null(), "required", message, self.column)
            return route(table, result, [missing])

        shapes |= {LATE: shape, REJECTED: shape}
        if not setting.endless:
            return Transform(shapes, assign)
        clock = Watermark(self.lateness, self.idle_after / 1e6)
        return Windowing(shapes, assign, self.column, str(self.windows()), clock, setting.scratch)

    def _bounds(self, times: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
        """Each row's window: its start and its end, and its start on the local clock."""
        local = instants = as_microseconds(times)
        if self.timezone is not None:
            zoned = instants.cast(pa.timestamp("us", self.timezone))
            local = pc.local_timestamp(zoned).cast(pa.int64())
        opens, size = floor(local, self.size), pa.scalar(self.size, pa.int64())
        if self.timezone is None or self.size <= _HOUR:
            # When the clocks go back, the repeated hour gets windows of its own.
            start = pc.subtract(instants, pc.subtract(local, opens))
            return start, pc.add(start, size), opens.cast(_NAIVE)
        rules = {"ambiguous": "earliest", "nonexistent": "latest"}
        edges = (opens, pc.add(opens, size))
        start, end = (pc.assume_timezone(at.cast(_NAIVE), self.timezone, **rules) for at in edges)
        return start, end, opens.cast(_NAIVE)
