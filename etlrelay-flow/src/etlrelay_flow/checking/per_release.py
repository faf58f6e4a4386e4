"""A whole-input step in a stream."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.plugins import MAIN, Operator, Output, Shape
from etlrelay_arrow.spool import Spool


class PerRelease(Operator):
    """Runs the step anew on each set of closed windows. Finite inputs are given to it each time."""

    def __init__(
        self,
        make: Callable[[], Operator],
        inputs: Mapping[str, Shape],
        endless: Sequence[str],
        scratch: Path | None,
    ) -> None:
        with closing(make()) as sample:
            super().__init__(sample.shapes)
        self._make, self._inputs, self._endless = make, inputs, endless
        main_last = sorted(inputs, key=lambda port: port == MAIN)
        self._held = {port: Spool(scratch) for port in main_last}

    def push(self, table: pa.Table, port: str) -> tuple[()]:
        self._held[port].add(table)
        return ()

    def flush(self, checkpoint: bool) -> Iterator[Output]:
        """Run the step, if the rows of any window have arrived."""
        if not any(self._held[port].rows for port in self._endless):
            return
        with closing(self._make()) as operator:
            for port, held in self._held.items():
                if not held.rows:
                    yield from operator.push(empty_table(self._inputs[port].schema), port)
                for table in held.drain() if port in self._endless else held.replay():
                    yield from operator.push(table, port)
            yield from operator.finish()

    def finish(self) -> Iterator[Output]:
        """Run the step on the last windows of a stream that a limit ends."""
        return self.flush(False)

    def close(self) -> None:
        for held in self._held.values():
            held.close()
