"""The step `deduplicate`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from etlrelay.plugins import MAIN, Names, Operator, Output, Setting, Shape
from etlrelay_arrow.spool import Spool
from etlrelay_duckdb.binding import SqlStep
from etlrelay_duckdb.database import ROW, Database, for_duckdb
from etlrelay_duckdb.json_columns import json_warning
from etlrelay_duckdb.whole import WholeInput, with_results
from etlrelay_duckdb.wide_decimals import sortable

DUPLICATES = "duplicates"


class Deduplicate(SqlStep):
    """Keeps one row for each key. The rows stay in their order."""

    needs_whole_input = True
    keeps_columns = True
    copies_values = True
    side_outputs = (DUPLICATES,)

    by: Names = Field(min_length=1)
    """The columns of the key. Nulls equal each other."""
    keep: Literal["first", "last"] = "first"
    """Which of a key's rows to keep."""
    order_by: Names = Field(default_factory=list)
    """The columns that say which is first, each optionally followed by `desc`. A null never wins,
    and ties go by the order of the input."""

    def spread_by(self, inputs: Mapping[str, Shape]) -> dict[str, list[str]]:
        return {MAIN: [*Setting().groups(inputs[MAIN]), *self.by]}

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape, last = inputs[MAIN], self.keep == "last"
        keys = setting.groups(shape)
        keys += [setting.column(shape, name, "by", n).name for n, name in enumerate(self.by)]
        columns, order = list(keys), []
        for index, term in enumerate(self.order_by):
            is_column = term in shape.schema.names
            words = None if is_column else re.fullmatch(r"(?i)(.+)\s+(asc|desc)", term)
            descending = words is not None and words[2].lower() == "desc"
            order.append(f"c{len(columns)} {'desc' if descending != last else 'asc'} nulls last")
            column = setting.column(shape, words[1] if words else term, "order_by", index)
            if column.type == pa.json_():
                setting.warn(("order_by", index), json_warning(column.name))
            columns.append(column.name)
        order.append(f"{ROW} {'desc' if last else 'asc'}")
        partition = ", ".join(f"c{index}" for index in range(len(keys)))
        query = (
            f"select {ROW} from kept qualify row_number() over "
            f"(partition by {partition} order by {', '.join(order)}) = 1 order by {ROW}"
        )
        shapes = dict.fromkeys((MAIN, DUPLICATES), replace(shape, regrouped=True))
        connect = partial(self.database, setting, stores=True)
        return _Deduplicating(shapes, inputs, connect, columns, query, Spool(setting.scratch))


class _Deduplicating(WholeInput):
    """DuckDB sees only the keys, and says which rows to keep. The rows wait in a spool."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        inputs: Mapping[str, Shape],
        connect: Callable[[], Database],
        columns: list[str],
        query: str,
        spool: Spool,
    ) -> None:
        super().__init__(shapes, inputs, connect)
        self._columns, self._query, self._spool = columns, query, spool

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        self._spool.add(table)
        keys = (
            sortable(key, key.type) if pa.types.is_decimal256(key.type) else key
            for key in (table[name] for name in self._columns)
        )
        with self.explained():
            self.database.store("kept", for_duckdb(keys))
        return ()

    def finish(self) -> Iterator[Output]:
        with self.explained():
            results = self.database.stream(self._query)
            for table, parts in with_results(self._spool.drain(), results):
                chunks = [chunk for part in parts for chunk in part[0].chunks]
                kept = pc.is_in(pa.arange(0, table.num_rows), pa.chunked_array(chunks, pa.int64()))
                yield Output(table.filter(kept))
                yield Output(table.filter(pc.invert(kept)), DUPLICATES)

    def close(self) -> None:
        self._spool.close()
        super().close()
