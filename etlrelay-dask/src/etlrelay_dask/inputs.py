"""The rows that pass from one stage to the next."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import distributed
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.plugins import Shape
from etlrelay_flow.backends import Runner
from etlrelay_flow.plans import Edge

_ROWS_AT_A_TIME = 131_072


@dataclass(frozen=True)
class Outlet:
    """An edge that another stage consumes: whole, or split into buckets by `keys`."""

    edge: Edge
    keys: Sequence[str]
    buckets: int
    needed: frozenset[str] | None
    """The columns that the consumer reads, besides its groups. The others are not sent."""

    def narrowed(self, table: pa.Table, shape: Shape) -> pa.Table:
        """`table` with only the columns that have to be sent."""
        if self.needed is None:
            return table
        needed = {name.casefold() for name in (*self.needed, *self.keys, *shape.groups)}
        kept = [name for name in table.column_names if name.casefold() in needed]
        return table.select(kept or [0])

    def sent(self, tables: list[pa.Table], task: int) -> Any:
        """The tables in the form that Dask carries: packed into buckets if there are keys."""
        if not self.keys:
            return tables
        from etlrelay_dask.buckets import pack

        return pack(tables, self.keys, self.buckets, task)


class Awaited:
    """Rows that are fetched from one task at a time, since they may not all fit in memory.

    This is not a dataclass, because Dask would find the keys in one and fetch them all at once.
    """

    def __init__(self, keys: Iterable[Any]) -> None:
        self.keys = list(keys)

    def fetch(self, client: Any, result: Callable[[Any], Any]) -> Iterator[pa.Table]:
        """Yield the tables in order. `result` waits for a future."""
        for key in self.keys:
            yield from result(client.submit(list, distributed.Future(key), pure=False))


def received(rows: Any) -> Generator[pa.Table, None, None]:
    """On a worker, yield the tables of a port's input, in whichever form they were sent."""
    if isinstance(rows, list):
        yield from rows
    elif isinstance(rows, Awaited):
        with distributed.worker_client() as client:
            yield from rows.fetch(client, distributed.Future.result)
    else:
        from etlrelay_dask.buckets import unpack

        yield from unpack(rows)


@dataclass(frozen=True)
class Port:
    """An input of a step, which another stage feeds."""

    step: str
    name: str
    summary: bool
    """Whether each task sends a row of partial totals, which have to be summed."""

    def give(self, runner: Runner, tables: Iterable[pa.Table]) -> None:
        """Feed the port in batches, with nulls for the columns that were not sent."""
        tables = [_total(list(tables))] if self.summary else tables
        runner.give(self.step, self.name, _batches(tables, runner.columns(self.step, self.name)))


def _total(tables: list[pa.Table]) -> pa.Table:
    whole = pa.concat_tables(tables)
    sums = [pa.array([pc.sum(column).as_py()], column.type) for column in whole.columns]
    return pa.table(sums, names=whole.column_names)


def _batches(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    for table in tables:
        for start in range(0, table.num_rows, _ROWS_AT_A_TIME):
            rows = table.slice(start, _ROWS_AT_A_TIME)
            sent, size = rows.column_names, len(rows)
            columns = [rows[f.name] if f.name in sent else pa.nulls(size, f.type) for f in schema]
            yield pa.table(columns, schema=schema)
