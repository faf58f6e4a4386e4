"""The step `write`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import Contract
from etlrelay.plugins import (
    MAIN,
    REJECTED,
    Operator,
    Output,
    Shape,
    Violation,
    WriteRequest,
    bad_rows,
    route,
)
from etlrelay.types import inferred_like, is_sensitive
from etlrelay_arrow.contracts import Uniqueness, conform
from etlrelay_arrow.spool import Spool
from etlrelay_flow.checking.columns import window_columns, written_schema
from etlrelay_flow.loading.nested_names import renamed
from etlrelay_flow.loading.time_formats import format_times
from etlrelay_flow.plan import Dataset, External, Node

Write = Callable[[pa.Table], Sequence[Violation]]
"""Writes rows, and gives the violations of any that the sink refused."""
OpenOutput = Callable[[Dataset, WriteRequest], Write]
"""Gives an output its columns, and returns the function that writes its rows."""


class Writing(Operator):
    """Checks rows against the dataset's contract, writes them, and passes on those accepted."""

    def __init__(
        self, dataset: Dataset, shape: Shape, open_output: Callable[[], Write], *, may_repeat: bool
    ) -> None:
        """Where a row `may_repeat`, as it does among changes, `unique` is not judged."""
        super().__init__({MAIN: shape, REJECTED: shape})
        self.dataset, self._open_output = dataset, open_output
        self._uniqueness = Uniqueness(
            (None if may_repeat else dataset.contract) or Contract("", ())
        )

    def begin(self) -> None:
        """Open the output, before the first row."""
        self._write = self._open_output()

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        """Rows that break the contract are rejected first, and then those that the sink refuses."""
        rows, violations = table, list[Violation]()
        if self.dataset.contract is not None:
            rows, violations = conform(table, self.dataset.contract)
            violations = self._uniqueness.check(rows, violations)
        bad = bad_rows(violations)
        good = None if bad is None else pc.invert(bad)
        ours = {external.name: name for name, external in self.dataset.fields.items()}
        external = self._external(rows if good is None else rows.filter(good))
        for violation in self._store(external, table, good):
            refused = violation.rows
            if good is not None:
                refused = pc.replace_with_mask(good, good, refused)
            violations.append(replace(violation.renamed(ours), rows=refused))
        return route(table, table, violations)

    def _store(self, rows: pa.Table, given: pa.Table, good: pa.Array | None) -> Sequence[Violation]:
        """`rows` are the `good` ones among those `given`, as the system is to get them."""
        return self._write(rows)

    def _external(self, table: pa.Table) -> pa.Table:
        fields, columns = [], []
        for field, values in zip(table.schema, table.columns, strict=True):
            external = self.dataset.fields.get(field.name, External(field.name))
            if external.format:
                values = format_times(as_array(values), external.format)
            if external.nested:
                values = renamed(as_array(values), external.nested.type)
            fields.append(inferred_like(pa.field(external.name, values.type), field))
            columns.append(values)
        return pa.table(columns, schema=pa.schema(fields))


class WritingLatest(Writing):
    """Holds the last window's rows until a checkpoint, since a later window may close before it."""

    def __init__(
        self, dataset: Dataset, shape: Shape, open_output: Callable[[], Write], scratch: Path | None
    ) -> None:
        super().__init__(dataset, shape, open_output, may_repeat=True)
        self._column, self._held = window_columns(shape)[0], Spool(scratch)
        self._latest: pa.Scalar | None = None

    def flush(self, checkpoint: bool) -> Iterable[Output]:
        for table in self._held.drain() if checkpoint and self._held.rows else ():
            for refused in (found for found in self._write(table) if found.rows.true_count):
                raise ValueError(refused.message)
        return ()

    def finish(self) -> Iterable[Output]:
        return self.flush(True)

    def close(self) -> None:
        self._held.close()

    def _store(self, rows: pa.Table, given: pa.Table, good: pa.Array | None) -> Sequence[Violation]:
        windows = given[self._column] if good is None else given[self._column].filter(good)
        if (latest := pc.max(windows)).is_valid:
            if self._latest is None or pc.greater(latest, self._latest).as_py():
                self._latest = latest
                self._held.clear()
            self._held.add(rows.filter(pc.equal(windows, self._latest)))
        return ()


def write_request(node: Node, shape: Shape) -> WriteRequest:
    """The request that opens the output of a `write` step whose input has `shape`."""
    assert node.dataset is not None
    sensitive = any(map(is_sensitive, shape.schema))
    return WriteRequest(written_schema(node.dataset, shape), REJECTED in node.consumed, sensitive)
