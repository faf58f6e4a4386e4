"""The base of the steps that need their whole input."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.plugins import REJECTED, Output, Shape, route
from etlrelay.types import is_sensitive
from etlrelay_duckdb.binding import visible
from etlrelay_duckdb.database import Connected, Database, brief_message


class WholeInput(Connected):
    """An operator with a database of its own, which spills to disk past the memory limit."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        inputs: Mapping[str, Shape],
        connect: Callable[[], Database],
    ) -> None:
        super().__init__(shapes, connect)
        fields = (field for shape in (*inputs.values(), *shapes.values()) for field in shape.schema)
        self._discreet = any(map(is_sensitive, fields))

    def keep(
        self, store: Callable[[pa.Table], None], table: pa.Table, reads: tuple[str, ...]
    ) -> Iterator[Output]:
        """Store the columns that some SQL `reads`. A row that DuckDB cannot hold is a bad row."""
        rows, unfit = visible(table, reads)
        for output in route(table, rows, unfit):
            if output.name == REJECTED:
                yield output
            else:
                with self.explained():
                    store(output.table)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Reword DuckDB's errors, which reach us as OSError when a result is being streamed."""
        try:
            yield
        except (duckdb.Error, OSError) as error:
            if "Out of Memory" in str(error):
                raise MemoryError("this cannot spill any further; raise memory_limit") from None
            if self._discreet and not getattr(error, "errno", None):
                kind = str(error).partition(":")[0]
                raise ValueError(f"{kind} (the rest could show a sensitive value)") from None
            raise ValueError(brief_message(error)) from None


def with_results(
    tables: Iterable[pa.Table], results: Iterator[pa.Table]
) -> Iterator[tuple[pa.Table, Iterator[pa.Table]]]:
    """Pair each table with the results for its rows. Consume those before taking the next pair.

    The first column of `results` is an ascending row number. It is returned relative to the start
    of its table.
    """
    pending = next(results, None)

    def until(start: int, end: int) -> Iterator[pa.Table]:
        nonlocal pending
        while pending is not None:
            count = pc.sum(pc.less(pending[0], pa.scalar(end, pa.int64()))).as_py() or 0
            part, pending = pending.slice(0, count), pending.slice(count)
            yield part.set_column(0, "row", pc.subtract(part[0], pa.scalar(start, pa.int64())))
            if pending.num_rows:
                return
            pending = next(results, None)

    start = 0
    for table in tables:
        yield table, until(start, start + table.num_rows)
        start += table.num_rows
