"""The step `sql`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from etlrelay.columns import require_distinct
from etlrelay.plugins import MAIN, Operator, Origin, Output, Setting, Shape
from etlrelay_duckdb.binding import Bound, SqlStep
from etlrelay_duckdb.database import ROW, Database, identifier, restored
from etlrelay_duckdb.ordering import follows_order
from etlrelay_duckdb.syntax import Query
from etlrelay_duckdb.whole import WholeInput


class Sql(SqlStep):
    """Runs any SELECT over the table `input`."""

    needs_whole_input = True
    rows = "reshaped"
    holds_sql = frozenset({"query"})

    query: Query
    """The SELECT, in DuckDB's dialect. It can read no file."""

    def spread_by(self, inputs: Mapping[str, Shape]) -> dict[str, list[str]] | None:
        """Rows can be split among workers only by window or partition."""
        groups = Setting().groups(inputs[MAIN])
        return {MAIN: groups} if groups else None

    def follows_order(self) -> bool:
        return follows_order(self.query)

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        """Origins come from the query, except for window columns that it does not select."""
        if column in inputs[MAIN].groups:
            with self.binder(Setting()) as binder:
                if column not in binder.query(self.query, inputs[MAIN]).schema.names:
                    return Origin.copy(column)
        return Origin(query=self.query)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape = inputs[MAIN]
        windows = setting.groups(shape)
        before = len(setting.problems)
        with self.binder(setting) as binder:
            bound = binder.query(self.query, shape, "query")
        try:
            require_distinct(bound.schema.names, "the result", "tell them apart with AS")
        except ValueError as error:
            setting.report(("query",), str(error), "invalid-option")
        kept = [shape.schema.field(name) for name in windows if name not in bound.schema.names]
        result = replace(shape.having([*kept, *bound.schema]), regrouped=True)
        shapes = {MAIN: result} if len(setting.problems) == before else {}
        connect = partial(self.database, setting, stores=True)
        return _Querying(shapes, inputs, connect, bound, windows)


class _Querying(WholeInput):
    def __init__(
        self,
        shapes: Mapping[str, Shape],
        inputs: Mapping[str, Shape],
        connect: Callable[[], Database],
        bound: Bound,
        windows: list[str],
    ) -> None:
        super().__init__(shapes, inputs, connect)
        self._bound, self._windows = bound, windows
        self._reads = tuple(dict.fromkeys([*bound.reads, *windows]))

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        return self.keep(partial(self.database.store, "__etlrelay_kept"), table, self._reads)

    def finish(self) -> Iterator[Output]:
        schema = self.shapes[MAIN].schema
        with self.explained():
            for window in self._each_window():
                for table in self.database.stream(self._bound.sql):
                    kept = schema.names[: len(schema) - table.num_columns]
                    repeated = (pa.chunked_array([pa.repeat(window[n], len(table))]) for n in kept)
                    columns = map(restored, [*repeated, *table.columns], schema.types)
                    yield Output(pa.table(list(columns), schema=schema))

    def _each_window(self) -> Iterator[dict[str, pa.Scalar]]:
        """Point the view `input` at each window's rows in turn; with no windows, at all rows."""
        view = f"create or replace view input as select * exclude ({ROW}) from __etlrelay_kept"
        if not self._windows:
            self.database.run(view)
            yield {}
            return
        names = list(map(identifier, self._windows))
        same = (
            f"{name} is not distinct from getvariable('window_{n}')" for n, name in enumerate(names)
        )
        view += f" where {' and '.join(same)}"
        query = f"select distinct {', '.join(names)} from __etlrelay_kept order by all"
        windows = self.database.query(query)
        for row in range(windows.num_rows):
            for index, column in enumerate(windows.columns):
                self.database.bind(f"window_{index}", column[row])
            self.database.run(view)
            yield {name: windows[name][row] for name in self._windows}
