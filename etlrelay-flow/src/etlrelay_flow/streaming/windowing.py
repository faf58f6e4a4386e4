"""The operator of `window` in a stream."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.plugins import LATE, MAIN, Mark, Operator, Output, Shape, Violation, describe_row
from etlrelay_flow.streaming.open_windows import OpenWindows
from etlrelay_flow.streaming.times import as_microseconds
from etlrelay_flow.streaming.watermark import BEGINNING, Watermark


class Windowing(Operator):
    """Holds each row until its window is released. A row whose window has closed is late."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        assign: Callable[[pa.Table], Iterable[Output]],
        column: str,
        windows: str,
        clock: Watermark,
        scratch: Path | None,
    ) -> None:
        super().__init__(shapes)
        self._assign, self._column, self._clock, self._scratch = assign, column, clock, scratch
        self._windows = f"windows of {windows}, by {column}"
        self._arrived: list[pa.Table] = []
        self._resources = ExitStack()

    @cached_property
    def _open(self) -> OpenWindows:
        """A temporary store for the rows, unless `open` gives a folder that outlasts the run."""
        folder = tempfile.TemporaryDirectory(dir=self._scratch)
        return OpenWindows(Path(self._resources.enter_context(folder)))

    def open(self, folder: Path) -> None:
        self._open = OpenWindows(folder)

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        """The rows wait for their mark, which tells their partition."""
        for output in self._assign(table):
            if output.name == MAIN:
                self._arrived.append(output.table)
            else:
                yield output

    def advance(self, mark: Mark) -> Iterator[Output]:
        """Judge each row by the watermark of the rows before it, wherever the chunks are cut."""
        if not self._arrived:
            self._clock.advance(mark, pa.array([], pa.int64()))
            return
        rows, self._arrived = pa.concat_tables(self._arrived), []
        met = self._clock.advance(mark, as_microseconds(as_array(rows[self._column])))
        late = pc.less_equal(as_array(rows["window_end"]).cast(pa.int64()), met)
        self._open.add(rows.filter(pc.invert(late)) if late.true_count else rows)
        if late.true_count:
            rows = rows.filter(late).select(self.shapes[LATE].schema.names)
            fault = Violation(pa.array([True]), LATE, "a row is late", shows=(self._column,))
            yield Output(rows, LATE, fault=f"{mark.partition}: {describe_row(rows, [fault], 0)}")

    def flush(self, checkpoint: bool) -> Iterable[Output]:
        """Rows that came with no mark, as a step's metrics do, count as their own partition."""
        return self.advance(Mark(partition="")) if self._arrived else ()

    def watermark(self) -> int | None:
        """None until every partition that counts has had a row."""
        return None if self._clock.value <= BEGINNING else self._clock.value

    def silence(self) -> float:
        return self._clock.silence()

    def release(self, until: int) -> Iterator[Output]:
        """Release the windows that end by `until`. Any later rows for them are late."""
        self._clock.value = max(self._clock.value, until)
        return map(Output, self._open.release(until))

    def finish(self) -> Iterator[Output]:
        """Release every window, since the stream has ended."""
        for table in self._arrived:
            self._open.add(table)
        return self.release(-BEGINNING)

    def snapshot(self) -> dict[str, Any]:
        """The state for a checkpoint. The rows stay in their files."""
        return {"holds": self._holds, "time": self._clock.snapshot(), "rows": self._open.snapshot()}

    def restore(self, state: dict[str, Any]) -> None:
        """ValueError if the snapshot is of other windows or columns, or its rows are gone."""
        (windows, columns), (ours, our_columns) = state["holds"], self._holds
        if windows != ours:
            raise ValueError(f"the checkpoint has {windows}, and the flow has {ours}")
        if columns != our_columns and state["rows"]["lengths"]:
            raise ValueError("the rows in the checkpoint's open windows have other columns")
        try:
            self._open.restore(state["rows"])
        except FileNotFoundError:
            raise ValueError("the state folder has lost the rows of the open windows") from None
        self._clock.restore(state["time"])

    def settle(self) -> None:
        self._open.settle()

    def close(self) -> None:
        """Drop the rows, unless they are part of a checkpoint."""
        self._resources.close()

    @property
    def _holds(self) -> list[str]:
        columns = [(field.name, str(field.type)) for field in self.shapes[MAIN].schema]
        return [self._windows, hashlib.sha256(repr(columns).encode()).hexdigest()[:16]]
