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
    """An edge that another stage takes: whole, or dealt into buckets by `keys`."""

    edge: Edge
    keys: Sequence[str]
    buckets: int
    needed: frozenset[str] | None
    """The only columns that the taker looks at, besides its groups. The others do not travel."""

    def narrowed(self, table: pa.Table, shape: Shape) -> pa.Table:
        """`table`, with the columns that travel."""
        if self.needed is None:
            return table
        needed = {name.casefold() for name in (*self.needed, *self.keys, *shape.groups)}
        return table.select(
            [name for name in table.column_names if name.casefold() in needed] or [0]
        )

    def sent(self, tables: list[pa.Table], task: int) -> Any:
        """What Dask is given to carry."""
        if not self.keys:
            return tables
        from etlrelay_dask.buckets import pack

        return pack(tables, self.keys, self.buckets, task)


class Awaited:
    """Rows that are fetched one task's at a time, since they may not fit in memory together.

    It is not a dataclass, in which Dask would find the keys and fetch them all at once.
    """

    def __init__(self, keys: Iterable[Any]) -> None:
        self.keys = list(keys)

    def fetch(self, client: Any, result: Callable[[Any], Any]) -> Iterator[pa.Table]:
        """In order. `result` waits for a future."""
        for key in self.keys:
            yield from result(client.submit(list, distributed.Future(key), pure=False))


def received(rows: Any) -> Generator[pa.Table, None, None]:
    """On a worker: the tables in what a port was given."""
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
    """Whether its rows have to be added up."""

    def give(self, runner: Runner, tables: Iterable[pa.Table]) -> None:
        """Feed it, in batches, with nulls for the columns that did not travel."""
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
            columns = [
                rows[field.name]
                if field.name in rows.column_names
                else pa.nulls(len(rows), field.type)
                for field in schema
            ]
            yield pa.table(columns, schema=schema)
