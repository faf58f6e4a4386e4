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
from etlrelay_duckdb.deciding import forgiving

_OF_A_VALUE = (duckdb.DataError, duckdb.InvalidInputException, duckdb.NotImplementedException)


@dataclass(frozen=True)
class Computed:
    """An expression's values. They are null on the rows where it `failed`."""

    bound: Bound
    values: pa.Array
    failed: pa.Array | None = None
    unfit: Sequence[Violation] = ()
    """The rows with a value that it reads, and that DuckDB cannot hold. They are null too."""

    def truth(self) -> pa.Array:
        """True where a condition is; false where it is false or null."""
        return self.values.cast(pa.bool_()).fill_null(pa.scalar(False, pa.bool_()))

    def violations(self, field: str | None) -> list[Violation]:
        """The failure, if there was one."""
        if self.failed is None:
            return list(self.unfit)
        message = f"cannot compute {quoted(self.bound.sql.strip())}"
        message += f" for {field}" if field else ""
        return [*self.unfit, Violation(self.failed, "expression", message, field, self.bound.reads)]


class Evaluator(Connected):
    """An operator that works out expressions row by row."""

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        """Subclasses call `compute` here."""
        raise NotImplementedError

    def compute(self, table: pa.Table, expressions: Sequence[Bound]) -> list[Computed]:
        """Each expression over `table`. Only a table that holds a bad row pays to find it."""
        if not expressions:
            return []
        reads = tuple(
            dict.fromkeys(name for expression in expressions for name in expression.reads)
        )
        if len({name.casefold() for name in reads}) < len(reads):
            return [self.compute(table, [expression])[0] for expression in expressions]
        rows, unfit = visible(table, reads)
        return [_without(unfit, computed) for computed in self._compute(rows, expressions)]

    def _compute(self, rows: pa.Table, expressions: Sequence[Bound]) -> list[Computed]:
        try:
            columns = self._select(rows, [f"({expression.sql}\n)" for expression in expressions])
        except _OF_A_VALUE:
            return [self._with_care(rows, expression) for expression in expressions]
        return [_computed(one, values) for one, values in zip(expressions, columns, strict=True)]

    def _with_care(self, rows: pa.Table, bound: Bound) -> Computed:
        # Inside a list, a null result can be told from the null that stands for an error.
        for sql in dict.fromkeys([forgiving(bound.sql), bound.sql]):
            with suppress(duckdb.BinderException, *_OF_A_VALUE):  # As for error() or random().
                [boxes] = self._select(rows, [f"try([({sql}\n)])"])
                break
        else:
            box = pa.list_(bound.schema.types[0])
            boxes = pa.chunked_array(self._halving(rows, f"[({bound.sql}\n)]", box), box)
        return _computed(bound, pc.list_element(boxes, 0), as_array(boxes.is_null()))

    def _halving(self, rows: pa.Table, sql: str, dtype: pa.DataType) -> list[pa.Array]:
        try:
            return [as_array(self._select(rows, [sql])[0].cast(dtype))]
        except _OF_A_VALUE:
            if len(rows) <= 1:
                return [pa.nulls(len(rows), dtype)]
            halves = rows.slice(0, len(rows) // 2), rows.slice(len(rows) // 2)
            return [part for half in halves for part in self._halving(half, sql, dtype)]

    def _select(self, rows: pa.Table, expressions: list[str]) -> list[pa.ChunkedArray]:
        self.database.show(ROWS, rows)
        items = ", ".join(f"{sql} as __etlrelay_{n}" for n, sql in enumerate(expressions))
        return list(self.database.query(f"select {items} from {ROWS}").columns)


def _computed(bound: Bound, values: pa.ChunkedArray, failed: pa.Array | None = None) -> Computed:
    return Computed(bound, as_array(restored(values, bound.schema.types[0])), failed)


def _without(unfit: list[Violation], computed: Computed) -> Computed:
    own = [violation for violation in unfit if violation.shows[0] in computed.bound.reads]
    if (bad := bad_rows(own)) is None:
        return computed
    return replace(computed, values=null_where(computed.values, bad), unfit=own)
