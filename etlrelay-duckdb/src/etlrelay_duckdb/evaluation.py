"""Computing expressions over a table, and finding the rows on which they fail."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, null_where
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Output, Violation, bad_rows
from etlrelay_duckdb.binding import ROWS, Bound, visible
from etlrelay_duckdb.database import Connected, restored
from etlrelay_duckdb.deciding import short_circuited
from etlrelay_duckdb.syntax import as_written

_VALUE_ERRORS = (duckdb.DataError, duckdb.InvalidInputException, duckdb.NotImplementedException)


@dataclass(frozen=True)
class Computed:
    """An expression's values. They are null on the rows where it `failed`."""

    bound: Bound
    values: pa.Array
    failed: pa.Array | None = None
    unfit: Sequence[Violation] = ()
    """Rows whose input DuckDB cannot hold. The result is null for them too."""

    def truth(self) -> pa.Array:
        """The values of a condition, with null as false."""
        return self.values.cast(pa.bool_()).fill_null(pa.scalar(False, pa.bool_()))

    def violations(self, field: str | None) -> list[Violation]:
        if self.failed is None:
            return list(self.unfit)
        message = f"cannot compute {quoted(as_written(self.bound.sql))}"
        message += f" for {field}" if field else ""
        return [*self.unfit, Violation(self.failed, "expression", message, field, self.bound.reads)]


class Evaluator(Connected):
    """An operator that evaluates expressions row by row."""

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        raise NotImplementedError

    def compute(self, table: pa.Table, expressions: Sequence[Bound]) -> list[Computed]:
        """Evaluate each expression. Only a batch with a bad row pays the cost of finding it."""
        if not expressions:
            return []
        reads = tuple(dict.fromkeys(name for bound in expressions for name in bound.reads))
        if len({name.casefold() for name in reads}) < len(reads):
            return [self.compute(table, [expression])[0] for expression in expressions]
        rows, unfit = visible(table, reads)
        return [_null_unfit_rows(unfit, computed) for computed in self._compute(rows, expressions)]

    def _compute(self, rows: pa.Table, expressions: Sequence[Bound]) -> list[Computed]:
        try:
            columns = self._select(rows, [f"({expression.sql}\n)" for expression in expressions])
        except _VALUE_ERRORS:
            return [self._isolate_failures(rows, expression) for expression in expressions]
        return [
            _computed(bound, values) for bound, values in zip(expressions, columns, strict=True)
        ]

    def _isolate_failures(self, rows: pa.Table, bound: Bound) -> Computed:
        # Inside a list, a null result can be told from the null that stands for an error.
        for sql in dict.fromkeys([short_circuited(bound.sql), bound.sql]):
            with suppress(duckdb.BinderException, *_VALUE_ERRORS):  # As for error() or random().
                [boxes] = self._select(rows, [f"try([({sql}\n)])"])
                break
        else:
            box = pa.list_(bound.schema.types[0])
            boxes = pa.chunked_array(self._bisect(rows, f"[({bound.sql}\n)]", box), box)
        return _computed(bound, pc.list_element(boxes, 0), as_array(boxes.is_null()))

    def _bisect(self, rows: pa.Table, sql: str, dtype: pa.DataType) -> list[pa.Array]:
        try:
            return [as_array(self._select(rows, [sql])[0].cast(dtype))]
        except _VALUE_ERRORS:
            if len(rows) <= 1:
                return [pa.nulls(len(rows), dtype)]
            halves = rows.slice(0, len(rows) // 2), rows.slice(len(rows) // 2)
            return [part for half in halves for part in self._bisect(half, sql, dtype)]

    def _select(self, rows: pa.Table, expressions: list[str]) -> list[pa.ChunkedArray]:
        items = ", ".join(f"{sql} as __etlrelay_{n}" for n, sql in enumerate(expressions))
        return list(self.database.query_batch(f"select {items} from {ROWS}", ROWS, rows).columns)


def _computed(bound: Bound, values: pa.ChunkedArray, failed: pa.Array | None = None) -> Computed:
    return Computed(bound, as_array(restored(values, bound.schema.types[0])), failed)


def _null_unfit_rows(unfit: list[Violation], computed: Computed) -> Computed:
    own = [violation for violation in unfit if violation.shows[0] in computed.bound.reads]
    if (bad := bad_rows(own)) is None:
        return computed
    return replace(computed, values=null_where(computed.values, bad), unfit=own)
