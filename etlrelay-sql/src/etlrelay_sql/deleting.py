"""Deleting the rows that a load replaces, or finds missing, and no others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.dialects.generic import Expression
from etlrelay_sql.tables import Referrer, Table


@dataclass(frozen=True)
class Deleter:
    """Stops before a foreign key's ON DELETE changes other rows, unless it is to `cascade`."""

    table: Table
    dialect: Dialect
    cascade: bool
    warn: Callable[[str], None]

    def delete(self, conditions: Sequence[Expression], action: str, advice: str) -> int:
        """Delete the rows that meet the conditions, and count them."""
        dialect, table = self.dialect, self.table
        referrers = () if self.cascade else dialect.referrers(table)
        watched = [other for other in referrers if other.cascades]
        before = {other: dialect.rows_changed(other) for other in watched}
        hit = [
            other for other in watched if before[other] is None and self._refers(other, conditions)
        ]
        if not hit:
            deleted = self._delete_only(conditions, action)
            hit = [other for other in watched if dialect.rows_changed(other) != before[other]]
        if hit:
            raise ValueError(
                f"{action} would also delete or change rows of table {quoted(hit[0].name)}, "
                f"through its foreign key; {advice}, or set cascade: true"
            )
        if deleted and not self.cascade and dialect.hides_referrers(table):
            self._warn_unseen("the tables that refer to this one")
        return deleted

    def _delete_only(self, conditions: Sequence[Expression], action: str) -> int:
        """Delete the rows; ValueError if a foreign key to the same table deletes others too."""
        dialect, rows = self.dialect, self.table.sql
        checks = conditions and not self.cascade and dialect.foreign_keys(self.table, self.table)
        staying = dialect.count(rows) - dialect.count(rows, *conditions) if checks else 0
        deleted = dialect.connection.execute(rows.delete().where(*conditions)).rowcount
        if staying and dialect.count(rows) < staying:
            raise ValueError(
                f"{action} would also delete rows that refer to the deleted ones, through the "
                "table's foreign key to itself; fix those rows, or set cascade: true"
            )
        return deleted

    def _refers(self, referrer: Referrer, conditions: Sequence[Expression]) -> bool:
        dialect, table = self.dialect, self.table
        try:
            with dialect.connection.begin_nested():
                other = dialect.describe(referrer.name, referrer.schema)
                keys = dialect.foreign_keys(other, table) if other else []
                for key in keys:
                    assert other is not None
                    links = (other.c[theirs] == table.c[ours] for theirs, ours in key)
                    if dialect.has_rows(other.sql, *links, *conditions):
                        return True
                if keys and other and other.plain:
                    return False
        except (sa.exc.ProgrammingError, sa.exc.OperationalError):
            if dialect.connection.invalidated:
                raise
        self._warn_unseen(f"which rows of table {quoted(referrer.name)} refer to this one")
        return False

    def _warn_unseen(self, what: str) -> None:
        self.warn(
            f"this account cannot see {what}, so a foreign key's ON DELETE may have deleted or "
            "changed rows there; grant it rights on the whole database, or set cascade: true"
        )
