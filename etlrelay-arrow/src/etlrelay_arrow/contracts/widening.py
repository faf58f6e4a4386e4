"""Bringing rows to columns that were chosen to hold them and others."""

import pyarrow as pa

from etlrelay.columns import without_views
from etlrelay.contracts.conformance import conform
from etlrelay.contracts.model import Contract, Field
from etlrelay.core.violations import Violation


def widened(table: pa.Table, schema: pa.Schema) -> tuple[pa.Table, list[Violation]]:
    """`table` under `schema`, with null in the columns that it lacks, and the rows that do not fit.

    Those are rare, such as a whole number of 17 digits in a column of floats.
    """
    if table.schema.equals(schema):
        return table, []
    table = without_views(table)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    differing = [
        one for one in schema if one.name in columns and columns[one.name].type != one.type
    ]
    contract = Contract("", tuple(Field.of(one.name, one.type) for one in differing))
    converted, violations = conform(table, contract)
    columns.update(zip(converted.column_names, converted.columns, strict=True))
    arrays = [
        columns[one.name] if one.name in columns else pa.nulls(len(table), one.type)
        for one in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema), violations
