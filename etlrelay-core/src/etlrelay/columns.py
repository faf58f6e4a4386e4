"""Finding columns by name, and saying how two sets of columns differ."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from etlrelay.diagnostics import no_such, quoted


def column_index(schema: pa.Schema, name: str) -> int:
    """The position of the one column called `name`; ValueError if there is none, or several."""
    found: list[int] = schema.get_all_field_indices(name)
    if not found:
        raise ValueError(no_such("column", name, schema.names))
    if len(found) > 1:
        positions = " and ".join(str(index + 1) for index in found)
        raise ValueError(f"column {quoted(name)} is ambiguous: columns {positions} have that name")
    return found[0]


def require_distinct(names: Iterable[str], where: str, fix: str) -> None:
    """Raise ValueError if a column name is repeated."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        listed = ", ".join(map(quoted, repeated))
        raise ValueError(f"duplicate column names in {where}: {listed}; {fix}")


def schema_difference(expected: pa.Schema, actual: pa.Schema) -> str | None:
    """The first difference in names, order, types or nullability. Metadata does not count."""
    if expected.equals(actual):
        return None
    if expected.names != actual.names:
        return f"its columns are {actual.names}, not {expected.names}"
    want, have = next(
        pair for pair in zip(expected, actual, strict=True) if not pair[0].equals(pair[1])
    )
    return f"column {quoted(have.name)} is {_declared(have)}, not {_declared(want)}"


def _declared(field: pa.Field) -> str:
    return str(field.type) if field.nullable else f"{field.type} (never null)"
