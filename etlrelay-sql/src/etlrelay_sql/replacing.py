"""The mode `replace`.

It uses DELETE rather than DROP or TRUNCATE, so the table keeps its indexes, grants and views, and
readers see the old rows until the commit.
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay_arrow.values import distinct_rows
from etlrelay_sql.deleting import Deleter
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.dialects.generic import Expression, same_key
from etlrelay_sql.fitting import fit_column
from etlrelay_sql.tables import Table
from etlrelay_sql.transaction import Transaction

_KEPT = "the old rows were not deleted; a trigger, a rule or a policy keeps them"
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
        raise ValueError(_KEPT)
    return deleted


class Slices:
    """For `replace_by`: empties each slice once, before its first new row."""

    def __init__(self, deleter: Deleter, by: Sequence[str], transaction: Transaction) -> None:
        self._deleter, self._by, self._dialect = deleter, list(by), transaction.dialect
        self._table, self.deleted = deleter.table, 0
        self._had_rows = not self._table.plain or self._dialect.has_rows(self._table.sql)
        if self._had_rows:
            self._due, self._done = (transaction.scratch(self._table, by, by) for _ in range(2))

    def empty(self, rows: pa.Table) -> None:
        """Delete the old rows of the slices of these rows, which have been fitted to the table."""
        if not (self._had_rows and (slices := distinct_rows(rows.select(self._by))).num_rows):
            return
        table, due, done, dialect = self._table, self._due, self._done, self._dialect
        dialect.refill(due, slices)
        dialect.respell(due, table, self._by)
        execute = dialect.connection.execute
        execute(due.sql.delete().where(sa.exists().where(*same_key(done, due, self._by))))
        within = sa.exists().where(*same_key(table, due, self._by))
        self.deleted += self._deleter.delete([within], "replace_by", _ADVICE)
        if (table.may_skip or not table.plain) and dialect.has_rows(table.sql, within):
            raise ValueError(_KEPT)
        execute(done.sql.insert().from_select(list(done.sql.c), due.sql.select()))


def _equals(table: Table, name: str, value: pa.Array, dialect: Dialect) -> Expression:
    column, stored = table.by_name[name], table.c[name]
    if value.null_count:
        return stored.is_(None)
    fitted = fit_column(value, column, dialect)
    if fitted.null_count:
        raise ValueError(f"replace_where: the value for {quoted(name)} does not fit that column")
    return dialect.equals(stored, dialect.parameter(fitted[0]), column)
