"""The step `aggregate`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa
from pydantic import Field

from etlrelay.plugins import MAIN, Names, Operator, Origin, Output, Setting, Shape
from etlrelay_arrow.concurrency import Pump
from etlrelay_duckdb.binding import Bound, SqlStep, case_twins, origin_of
from etlrelay_duckdb.database import ROW, Database, identifier, restored
from etlrelay_duckdb.ordering import follows_order
from etlrelay_duckdb.syntax import Expression, with_names_in
from etlrelay_duckdb.whole import WholeInput


class Aggregate(SqlStep):
    """Gives one row for each group, in the order that the groups first appear."""

    needs_whole_input = True
    rows = "reshaped"
    holds_sql = frozenset({"columns"})

    by: Names = Field(default_factory=list)
    """The columns to group by. With none, all rows are one group."""
    columns: Mapping[str, Expression]
    """A SQL aggregate for each new column, such as `sum(price)`."""

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        """Only the keys, and the columns that the aggregates read."""
        needed: frozenset[str] | None = frozenset(self.by)
        for sql in self.columns.values():
            needed = with_names_in(sql, needed)
        return needed

    def spread_by(self, inputs: Mapping[str, Shape]) -> dict[str, list[str]] | None:
        keys = [*Setting().groups(inputs[MAIN]), *self.by]
        return {MAIN: keys} if keys else None

    def follows_order(self) -> bool:
        """True if an aggregate depends on row order, as `first()` does."""
        return any(follows_order(f"select {sql}\n") for sql in self.columns.values())

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        if column not in self.columns:
            return Origin.copy(column)
        return origin_of(self.columns[column], inputs[MAIN].schema.names)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape = inputs[MAIN]
        windows = [name for name in setting.groups(shape) if name not in self.by]
        keys = [shape.schema.field(name) for name in windows]
        keys += [setting.column(shape, name, "by", n) for n, name in enumerate(self.by)]
        added = [key for key in keys if key.name not in shape.schema.names]
        known = shape.having([*shape.schema, *added])
        grouping, bound = ", ".join(identifier(key.name) for key in keys), {}
        with self.binder(setting) as binder:
            for name, sql in self.columns.items():
                if name in (key.name for key in keys):
                    message = f'"{name}" is a key already'
                    setting.report(("columns", name), message, "invalid-option")
                else:
                    bound[name] = binder.aggregate(sql, grouping, known, "columns", name)
        read = {*(key.name for key in keys), *(n for expr in bound.values() for n in expr.reads)}
        if twins := case_twins(read):
            setting.report((), twins)
        if not keys and not bound:
            setting.report((), "needs by, columns, or both", "invalid-option")
        result = shape.having([*keys, *(expr.field(name) for name, expr in bound.items())])
        connect = partial(self.database, setting, stores=True)
        shapes = {MAIN: replace(result, regrouped=True)}
        return _Aggregating(shapes, inputs, connect, [key.name for key in keys], [*bound.values()])


class _Aggregating(WholeInput):
    def __init__(
        self,
        shapes: Mapping[str, Shape],
        inputs: Mapping[str, Shape],
        connect: Callable[[], Database],
        keys: list[str],
        aggregates: list[Bound],
    ) -> None:
        super().__init__(shapes, inputs, connect)
        read = (name for aggregate in aggregates for name in aggregate.reads)
        self._reads = tuple(dict.fromkeys([*keys, *read]))
        items = [*map(identifier, keys), *(f"({aggregate.sql}\n)" for aggregate in aggregates)]
        selection = ", ".join(f"{sql} as __etlrelay_{n}" for n, sql in enumerate(items))
        grouping = ", ".join(map(identifier, keys)) or "()"
        self._query = f"select {selection} from arriving group by {grouping} order by min({ROW})"
        self._pump, self._rows = Pump(self._aggregate), 0

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        return self.keep(self._hand_over, table, self._reads)

    def finish(self) -> Iterator[Output]:
        schema = self.shapes[MAIN].schema
        with self.explained():
            self._pump.finish()
            for table in self.database.stream("from result"):
                columns = list(map(restored, table.columns, schema.types))
                yield Output(pa.table(columns, schema=schema))

    def close(self) -> None:
        self._pump.cancel()
        super().close()

    def _hand_over(self, table: pa.Table) -> None:
        first, self._rows = self._rows, self._rows + table.num_rows
        self._pump.put(table.append_column(ROW, pa.arange(first, self._rows)))

    def _aggregate(self, given: Iterable[pa.Table]) -> None:
        """One query takes the rows as they come, in order, while the flow reads on."""
        tables = iter(given)
        first = next(tables)
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        self.database.show("arriving", pa.RecordBatchReader.from_batches(first.schema, batches))
        self.database.run(f"create table result as {self._query}")
        deque(tables, 0)  # A query of constants needs none of them.
