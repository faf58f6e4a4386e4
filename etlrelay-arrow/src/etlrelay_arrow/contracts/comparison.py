"""Comparing a contract with a schema, before any rows are read."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from etlrelay.contracts import Field
from etlrelay_arrow.contracts.conversion import assignable


def mismatches(
    fields: Iterable[Field],
    columns: Iterable[pa.Field],
    fits: Callable[[pa.DataType, pa.DataType], bool] = assignable,
) -> Iterator[tuple[Field, pa.Field | None]]:
    """Yield (field, column) where the types do not fit, and (field, None) if it is missing."""
    by_name = {column.name: column for column in columns}
    for field in fields:
        found = by_name.get(field.name)
        if found is None or not fits(found.type, field.type):
            yield field, found
