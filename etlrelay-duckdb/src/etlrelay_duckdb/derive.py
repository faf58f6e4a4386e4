"""The step `derive`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pydantic import Field

from etlrelay.columns import with_column
from etlrelay.plugins import MAIN, REJECTED, Operator, Origin, Output, Setting, Shape, route
from etlrelay_duckdb.binding import Bound, SqlStep, origin_of
from etlrelay_duckdb.database import Database
from etlrelay_duckdb.evaluation import Evaluator
from etlrelay_duckdb.syntax import Expression, with_names_in


class Derive(SqlStep):
    """Adds or replaces columns. A row on which an expression fails is a bad row."""

    side_outputs = (REJECTED,)
    row_by_row = True
    holds_sql = frozenset({"columns"})

    columns: Mapping[str, Expression] = Field(min_length=1)
    """A SQL expression for each column. Each sees the ones before it."""

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        """The columns that the expressions read, in place of those that they produce."""
        for name, sql in reversed([*self.columns.items()]):
            wanted = with_names_in(sql, wanted and wanted - {name})
        return wanted

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        """A column computed from an earlier derived column inherits that column's origin."""
        origins = {name: Origin.copy(name) for name in inputs[MAIN].schema.names}
        for name, sql in self.columns.items() if output == MAIN else ():
            own = origin_of(sql, list(origins))
            read = [origins[source] for _, source in own.columns]
            columns = tuple(dict.fromkeys(pair for origin in read for pair in origin.columns))
            origins[name] = read[0] if own.copied else replace(own, columns=columns)
        return origins[column]

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape, bound = inputs[MAIN], {}
        with self.binder(setting) as binder:
            for name, sql in self.columns.items():
                bound[name] = binder.expression(sql, shape, "columns", name)
                fields = {field.name: field for field in shape.schema}
                shape = shape.having((fields | {name: bound[name].field(name)}).values())
        shapes = {MAIN: shape, REJECTED: inputs[MAIN]}
        return _Deriving(shapes, partial(self.database, setting), bound)


class _Deriving(Evaluator):
    def __init__(
        self, shapes: Mapping[str, Shape], connect: Callable[[], Database], bound: dict[str, Bound]
    ) -> None:
        super().__init__(shapes, connect)
        # A query costs more than most expressions, so those that are independent share one.
        self._rounds: list[dict[str, Bound]] = []
        for name, expression in bound.items():
            if not self._rounds or self._rounds[-1].keys() & set(expression.reads):
                self._rounds.append({})
            self._rounds[-1][name] = expression

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        derived, violations = table, []
        for group in self._rounds:
            for name, computed in zip(group, self.compute(derived, [*group.values()]), strict=True):
                derived = with_column(derived, computed.bound.field(name), computed.values)
                violations += computed.violations(name)
        return route(table, derived, violations)
