"""The constraint `unique`, which has to remember every value that has passed."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import Contract
from etlrelay.plugins import Violation, bad_rows


class Uniqueness:
    """Finds duplicates across the batches of one run. The first valid row with a value is kept."""

    def __init__(self, contract: Contract) -> None:
        self._seen = {field.name: _Seen() for field in contract.fields if field.unique}

    def check(self, table: pa.Table, violations: Sequence[Violation]) -> list[Violation]:
        """Return `violations`, followed by those for duplicates. Nulls are never duplicates."""
        if not self._seen or not table.num_rows:
            return list(violations)
        bad = bad_rows(violations)
        columns = {name: _comparable(as_array(table[name])) for name in self._seen}
        if bad is None and all(self._seen[name].rises(values) for name, values in columns.items()):
            for name, values in columns.items():
                self._seen[name].runs.append(values)
            return list(violations)

        sets = [seen.as_set() for seen in self._seen.values()]
        rejected = [False] * table.num_rows if bad is None else bad.to_pylist()
        repeats = []
        rows = zip(*(values.to_pylist() for values in columns.values()), strict=True)
        for row, already_bad in zip(rows, rejected, strict=True):
            repeats.append([value in seen for value, seen in zip(row, sets, strict=True)])
            if not already_bad and not any(repeats[-1]):
                for value, seen in zip(row, sets, strict=True):
                    if value is not None:
                        seen.add(value)
        found = (
            Violation(pa.array(mask, pa.bool_()), "unique", f"{name} must be unique", name, (name,))
            for name, mask in zip(columns, zip(*repeats, strict=True), strict=True)
        )
        return [*violations, *found]


class _Seen:
    """A column's values so far. While they only increase, as ids do, they stay in Arrow arrays."""

    def __init__(self) -> None:
        self.runs: list[pa.Array] = []
        self._values: set[Any] = set()

    def rises(self, values: pa.Array) -> bool:
        if self._values or values.null_count:
            return False
        joined = pa.concat_arrays([*(run[-1:] for run in self.runs[-1:]), values])
        return not pc.less(joined[:-1], joined[1:]).false_count

    def as_set(self) -> set[Any]:
        while self.runs:
            self._values.update(self.runs.pop().to_pylist())
        return self._values


def _comparable(values: pa.Array) -> pa.Array:
    """View times as integers, which are far cheaper to convert to Python objects."""
    if pa.types.is_temporal(values.type):
        return values.view(pa.int64() if values.type.bit_width == 64 else pa.int32())
    return values
