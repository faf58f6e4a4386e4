"""The mode `replace`.

It uses DELETE rather than DROP or TRUNCATE, so the table keeps its indexes, grants and views, and
readers see the old rows until the commit.
"""

from collections.abc import Mapping

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay_sql.deleting import Deleter
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.dialects.generic import Expression
from etlrelay_sql.fitting import fit_column
from etlrelay_sql.tables import Table
from etlrelay_sql.transaction import Transaction

_ADVICE = "use mode: upsert with delete_missing, which keeps the rows that stay"


def empty(deleter: Deleter, within: Mapping[str, pa.Array], transaction: Transaction) -> int:
    """Delete and count the rows that have the values `within`; all rows if that is empty."""
    dialect, table = transaction.dialect, deleter.table
    conditions = [_equals(table, name, value, dialect) for name, value in within.items()]
    for other in dialect.referrers(table):
        if empty_first := transaction.unemptied.pop((other.schema, other.name), None):
            empty_first()
    deleted = deleter.delete(conditions, "replacing", _ADVICE)
    # In a plain table, any rows that are there by now are those of other writers.
    if (table.may_skip or not table.plain) and dialect.has_rows(table.sql, *conditions):
        raise ValueError("the old rows were not deleted; a trigger, a rule or a policy keeps them")
    return deleted


def _equals(table: Table, name: str, value: pa.Array, dialect: Dialect) -> Expression:
    column, stored = table.by_name[name], table.c[name]
    if value.null_count:
        return stored.is_(None)
    fitted = fit_column(value, column, dialect)
    if fitted.null_count:
        raise ValueError(f"replace_where: the value for {quoted(name)} does not fit that column")
    return dialect.equals(stored, dialect.parameter(fitted[0]), column)
