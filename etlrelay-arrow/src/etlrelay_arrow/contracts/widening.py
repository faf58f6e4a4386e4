"""Choosing columns that hold the rows of several tables, and bringing rows to them."""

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
    """Every column of any part, in a type that holds its values in each.

    Where `wider` has none, `otherwise` is given the column's name, its type so far and the new one.
    """
    types: Types = {}
    for name, dtype in (column for part in parts for column in part.items()):
        if (before := types.setdefault(name, dtype)) != dtype:
            found = wider(before, dtype)
            types[name] = otherwise(name, before, dtype) if found is None else found
    return types


def widened(table: pa.Table, schema: pa.Schema) -> tuple[pa.Table, list[Violation]]:
    """`table` under `schema`, with null in the columns that it lacks, and the rows that do not fit.

    Those are rare, such as a whole number of 17 digits in a column of floats.
    """
    if table.schema.equals(schema):
        return table, []
    table = without_views(table)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    differing = [
        field
        for field in schema
        if field.name in columns and columns[field.name].type != field.type
    ]
    contract = Contract("", tuple(Field.of(one.name, one.type) for one in differing))
    converted, violations = conform(table, contract)
    columns.update(zip(converted.column_names, converted.columns, strict=True))
    arrays = [
        columns[field.name] if field.name in columns else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema), violations
