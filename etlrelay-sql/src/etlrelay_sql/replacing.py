"""The mode `replace`.

Rows are deleted, where others drop or truncate. So the table keeps its indexes, grants and views,
and readers see the old rows until the commit.
"""

from collections.abc import Mapping

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.dialects.generic import Expression
from etlrelay_sql.fitting import fit_column
from etlrelay_sql.tables import Table
from etlrelay_sql.transaction import Transaction


def empty(table: Table, within: Mapping[str, pa.Array], transaction: Transaction) -> int:
    """Delete the rows that have the values `within`, which with none is all, and count them."""
    dialect = transaction.dialect
    doomed = [_equals(table, name, value, dialect) for name, value in within.items()]
    for schema, name, cascades in dialect.referrers(table):
        if empty_first := transaction.unemptied.pop((schema, name), None):
            empty_first()
        if cascades and _refers_to(schema, name, table, doomed, dialect):
            raise ValueError(
                f"replacing would also delete or change rows of table {quoted(name)}, through its "
                "foreign key; use mode: upsert with delete_missing, which keeps the rows that stay"
            )
    deleted = dialect.connection.execute(table.sql.delete().where(*doomed)).rowcount
    if dialect.has_rows(table.sql, *doomed):
        raise ValueError("the old rows were not deleted; a trigger, a rule or a policy keeps them")
    return deleted


def _equals(table: Table, name: str, value: pa.Array, dialect: Dialect) -> Expression:
    column, stored = table.by_name[name], table.c[name]
    if value.null_count:
        return stored.is_(None)
    fitted = fit_column(value, column, dialect)
    if fitted.null_count:
        raise ValueError(f"replace_where: the value for {quoted(name)} does not fit that column")
    wanted = dialect.parameter(fitted[0])
    return dialect.ordered(stored, column) == dialect.ordered(wanted, column)


def _refers_to(
    schema: str | None, name: str, table: Table, doomed: list[Expression], dialect: Dialect
) -> bool:
    other = dialect.describe(name, schema)
    assert other is not None
    for key in sa.inspect(dialect.connection).get_foreign_keys(name, schema):
        if key["referred_table"] == table.name:
            pairs = zip(key["constrained_columns"], key["referred_columns"], strict=True)
            links = (other.c[theirs] == table.c[ours] for theirs, ours in pairs)
            if dialect.has_rows(other.sql, *links, *doomed):
                return True
    return False
