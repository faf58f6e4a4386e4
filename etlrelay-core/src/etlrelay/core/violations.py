"""Why rows are bad, kept as masks so that finding them takes no Python object per row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import list_offsets
from etlrelay.diagnostics import quoted
from etlrelay.types import is_sensitive

VIOLATIONS = pa.list_(
    pa.struct([("field", pa.string()), ("code", pa.string()), ("message", pa.string())])
)
"""The type of the column that lists a rejected row's violations."""


@dataclass(frozen=True)
class Violation:
    """One reason why rows are bad. All its rows share the message, so that holds no value."""

    rows: pa.Array
    """A mask with no nulls that is true for each row with this violation."""
    code: str
    """The `reason_code` of the rejected rows."""
    message: str
    """Their `reason`. It holds no value of theirs."""
    field: str | None = None
    """The field at fault, or None if the whole row is."""
    shows: tuple[str, ...] = ()
    """The columns whose values are shown in an error message."""
    fix: str | None = None
    """What to do, where the fault is not the rows' own, and so routing them is no remedy."""

    def among(self, kept: pa.Array) -> "Violation":
        """The same violation, for the table filtered by the mask `kept`."""
        return replace(self, rows=self.rows.filter(kept))

    def renamed(self, names: Mapping[str, str]) -> "Violation":
        """The same violation, with its columns renamed by `names` (old to new)."""
        shows = tuple(names.get(name, name) for name in self.shows)
        return replace(self, field=names.get(self.field or "", self.field), shows=shows)


def outside_slice(values: pa.Array, wanted: pa.Array, name: str) -> Violation:
    """The violation for rows whose column `name` differs from its value in `replace_where`."""
    values, wanted = (getattr(array, "storage", array) for array in (values, wanted))
    message = f"{name} is outside the slice that replace_where gives"
    return Violation(pc.invert(pc.is_in(values, wanted)), "replace_where", message, name, (name,))


def bad_rows(violations: Sequence[Violation]) -> pa.Array | None:
    """The mask of rows with any violation, or None if there is no such row."""
    masks = [violation.rows for violation in violations if violation.rows.true_count]
    return reduce(pc.or_, masks) if masks else None


def list_violations(violations: Sequence[Violation]) -> pa.Array:
    """Build a column of type `VIOLATIONS` that lists each row's violations, in the order given."""
    entries = [(violation.field, violation.code, violation.message) for violation in violations]
    kinds = pa.array(entries, VIOLATIONS.value_type)
    rows = [pc.indices_nonzero(violation.rows) for violation in violations]
    which = [pa.repeat(pa.scalar(index, pa.int32()), len(hits)) for index, hits in enumerate(rows)]
    ordered = pa.concat_arrays(which).take(pc.sort_indices(pa.concat_arrays(rows)))
    counts = reduce(pc.add, (violation.rows.cast(pa.int32()) for violation in violations))
    return pa.ListArray.from_arrays(list_offsets(counts), kinds.take(ordered))


def describe_row(table: pa.Table, violations: Sequence[Violation], row: int) -> str:
    """A row's first violation, with the values behind it unless their fields are sensitive."""
    first = next(violation for violation in violations if violation.rows[row].as_py())
    values = []
    for name in first.shows:
        if name in table.column_names:
            index = table.column_names.index(name)
            values.append(f"{name} = {_shown(table.field(index), table[index][row])}")
    return f"{first.message} ({', '.join(values)})" if values else first.message


def _shown(field: pa.Field, value: pa.Scalar) -> str:
    if is_sensitive(field):
        return "***"
    try:
        return quoted(value) if value.is_valid else "null"
    except (ValueError, OverflowError):  # Python has no such date.
        return quoted(value.cast(pa.string()))
