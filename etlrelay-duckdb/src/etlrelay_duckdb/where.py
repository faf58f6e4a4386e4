"""The step `where`."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import pyarrow as pa

from etlrelay.plugins import MAIN, REJECTED, Operator, Output, Setting, Shape, route
from etlrelay_duckdb.binding import Bound, SqlStep
from etlrelay_duckdb.database import Database
from etlrelay_duckdb.evaluation import Evaluator
from etlrelay_duckdb.syntax import Expression, with_names_in


class Where(SqlStep):
    """Keeps the rows where a condition is true. A row on which it fails stops the run."""

    rows = "filtered"
    keeps_columns = True
    copies_values = True
    row_by_row = True
    holds_sql = frozenset({"condition"})

    condition: Expression
    """A SQL expression."""

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        return with_names_in(self.condition, wanted)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        with self.binder(setting) as binder:
            bound = binder.condition(self.condition, inputs[MAIN], "condition")
        return _Filtering(inputs, partial(self.database, setting), bound)


class _Filtering(Evaluator):
    def __init__(
        self, shapes: Mapping[str, Shape], connect: Callable[[], Database], bound: Bound
    ) -> None:
        super().__init__(shapes, connect)
        self._bound = bound

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        [computed] = self.compute(table, [self._bound])
        kept = computed.truth()
        for output in route(table, table, computed.violations(None)):
            if output.name == REJECTED:
                # The rows before the failure may be all that a later limit wants.
                yield Output(table[: output.first].filter(kept[: output.first]))
                yield output
                return
        yield Output(table.filter(kept))
