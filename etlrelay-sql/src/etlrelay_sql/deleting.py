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

    def delete(self, doomed: Sequence[Expression], doing: str, advice: str) -> int:
        """Delete the rows that meet the conditions, and count them."""
        dialect, table = self.dialect, self.table
        watched = (
            []
            if self.cascade
            else [referrer for referrer in dialect.referrers(table) if referrer.cascades]
        )
        before = {referrer: dialect.rows_changed(referrer) for referrer in watched}
        hit = [
            referrer
            for referrer in watched
            if before[referrer] is None and self._refers(referrer, doomed)
        ]
        if not hit:
            deleted = self._delete_only(doomed, doing)
            hit = [
                referrer
                for referrer in watched
                if dialect.rows_changed(referrer) != before[referrer]
            ]
        if hit:
            raise ValueError(
                f"{doing} would also delete or change rows of table {quoted(hit[0].name)}, through "
                f"its foreign key; {advice}, or set cascade: true"
            )
        if deleted and not self.cascade and dialect.hides_referrers(table):
            self._doubt("the tables that refer to this one")
        return deleted

    def _delete_only(self, doomed: Sequence[Expression], doing: str) -> int:
        """A table may also refer to itself."""
        dialect, rows = self.dialect, self.table.sql
        checks = doomed and not self.cascade and dialect.foreign_keys(self.table, self.table)
        staying = dialect.count(rows) - dialect.count(rows, *doomed) if checks else 0
        deleted = dialect.connection.execute(rows.delete().where(*doomed)).rowcount
        if staying and dialect.count(rows) < staying:
            raise ValueError(
                f"{doing} would also delete rows that refer to the deleted ones, through the "
                "table's foreign key to itself; mend those rows, or set cascade: true"
            )
        return deleted

    def _refers(self, referrer: Referrer, doomed: Sequence[Expression]) -> bool:
        dialect, table = self.dialect, self.table
        try:
            with dialect.connection.begin_nested():
                other = dialect.describe(referrer.name, referrer.schema)
                keys = dialect.foreign_keys(other, table) if other else []
                for key in keys:
                    assert other is not None
                    links = (other.c[theirs] == table.c[ours] for theirs, ours in key)
                    if dialect.has_rows(other.sql, *links, *doomed):
                        return True
                if keys and other and other.plain:
                    return False
        except (sa.exc.ProgrammingError, sa.exc.OperationalError):
            if dialect.connection.invalidated:
                raise
        self._doubt(f"which rows of table {quoted(referrer.name)} refer to this one")
        return False

    def _doubt(self, what: str) -> None:
        self.warn(
            f"this account cannot see {what}, so a foreign key's ON DELETE may have deleted or "
            "changed rows there; grant it rights on the whole database, or set cascade: true"
        )
