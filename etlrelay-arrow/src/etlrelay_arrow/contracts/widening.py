"""Finding a schema that fits several tables, and converting tables to it."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from etlrelay.columns import common_type, without_views
from etlrelay.contracts import Contract, Field
from etlrelay.plugins import Violation
from etlrelay_arrow.contracts.conformance import conform

Types = dict[str, pa.DataType]


def merged_types(
    parts: Iterable[Types],
    otherwise: Callable[[str, pa.DataType, pa.DataType], pa.DataType],
    wider: Callable[[pa.DataType, pa.DataType], pa.DataType | None] = common_type,
) -> Types:
    """Map every column of any part to a type that holds its values in all the parts.

    If `wider` finds no such type, call `otherwise(name, type so far, new type)`.
    """
    types: Types = {}
    for name, dtype in (column for part in parts for column in part.items()):
        if (before := types.setdefault(name, dtype)) != dtype:
            found = wider(before, dtype)
            types[name] = otherwise(name, before, dtype) if found is None else found
    return types


def widened(table: pa.Table, schema: pa.Schema) -> tuple[pa.Table, list[Violation]]:
    """Convert `table` to `schema`, filling missing columns with null, and report rows that fail.

    Failures are rare: one example is a 17-digit integer in a column of floats.
    """
    if table.schema.equals(schema):
        return table, []
    table = without_views(table)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    present = [field for field in schema if field.name in columns]
    differing = [field for field in present if columns[field.name].type != field.type]
    contract = Contract("", tuple(Field.of(field.name, field.type) for field in differing))
    converted, violations = conform(table, contract)
    columns.update(zip(converted.column_names, converted.columns, strict=True))
    arrays = [
        columns[field.name] if field.name in columns else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema), violations
