"""The mode `scd2`."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import as_array
from etlrelay_arrow.changes import COMMITTED_AT
from etlrelay_arrow.modes import VALID_FROM, VALID_TO, Mode
from etlrelay_sql.deleting import Deleter
from etlrelay_sql.dialects.generic import Expression, same_key
from etlrelay_sql.fitting import fit_column
from etlrelay_sql.merging import Upsert
from etlrelay_sql.tables import MICROSECOND_DIGITS, Table
from etlrelay_sql.transaction import Transaction


class History(Upsert):
    """Keeps every version of a row. A run makes at most one for each key."""

    def __init__(
        self,
        transaction: Transaction,
        table: Table,
        names: Sequence[str],
        mode: Mode,
        as_of: str | None = None,
    ) -> None:
        """The versions are dated `as_of`, if that is after all others, and otherwise now."""
        super().__init__(transaction, table, names, mode)
        self._from, self._to = table.c[VALID_FROM], table.c[VALID_TO]
        self._dates = [table.by_name[name] for name in (VALID_FROM, VALID_TO)]
        self._step = 10 ** (MICROSECOND_DIGITS - min(column.digits for column in self._dates))
        self._now = self._start(as_of)

    def _start(self, as_of: str | None) -> Expression:
        columns, step, ordered = self._dates, self._step, self._dialect.ordered
        for given in (*filter(None, [as_of]), None, None):
            clock = datetime.fromisoformat(given) if given else datetime.now(UTC)
            clock -= timedelta(microseconds=clock.microsecond % step)
            now = self._dialect.parameter(pa.scalar(clock).cast(columns[0].type))
            later = (ordered(self._table.c[col.name], col) >= ordered(now, col) for col in columns)
            if not self._dialect.has_rows(self._table.sql, sa.or_(*later)):
                return now
            time.sleep(step / 1e6)  # The last run may have been within the same tick.
        raise ValueError(
            "the table has versions that are dated after this machine's clock; "
            f"check the clock, and that {VALID_TO} is null in current rows"
        )

    def changes(self) -> dict[str, int]:
        """Count keys, not versions: a key that got a new version counts as updated."""
        added, closed, deleted = self._changes["inserted"], self._changes["closed"], 0
        if closed and (self._mode.delete_when or self._mode.delete_missing):
            later = self._table.sql.alias()
            same = (later.c[self._table.c[name].key] == self._table.c[name] for name in self._key)
            goes_on = sa.exists().where(*same, later.c[self._to.key].is_(None))
            deleted = self._dialect.count(self._table.sql, self._to == self._now, ~goes_on)
        updated = min(closed - deleted, added)
        counts = {"inserted": added - updated, "updated": updated, "deleted": deleted}
        return super().changes() | counts

    def _put(self, rows: Table) -> None:
        self._undo(rows)
        self._close(*same_key(self._table, rows, self._key), self._changed(rows), of_rows=True)
        self._insert_absent(rows, {VALID_FROM: self._now}, self._to.is_(None))

    def _remove(self, keys: Table) -> None:
        self._undo(keys)
        self._close(*same_key(self._table, keys, self._key), of_rows=True)

    def _delete_missing(self, missing: Expression, deleter: Deleter) -> None:
        self._close(missing, of_rows=False)

    def _close(self, *where: Expression, of_rows: bool) -> None:
        current = [*where, self._to.is_(None)]
        due = self._due(self._table.sql, *current) if of_rows else 0
        self._note("closed", self._set_end(self._now, *current), due)

    def _undo(self, keys: Table) -> None:
        """Undo what earlier batches of this run did to these keys."""
        added, same = self._delete_added(keys), same_key(self._table, keys, self._key)
        closed = self._set_end(None, *same, self._to == self._now)
        self._batch_changes.subtract({"inserted": added, "closed": closed})

    def _delete_added(self, keys: Table) -> int:
        return self._dialect.delete_matching(self._table, keys, self._key, self._from == self._now)

    def _set_end(self, end: Expression | None, *where: Expression) -> int:
        table = self._table
        unchanged = [table.c[column.name] for column in table.columns if column.changes_on_update]
        values = {**{column: column for column in unchanged}, self._to: end}
        return self._execute(table.sql.update().where(*where).values(values)).rowcount


class LoggedHistory(History):
    """Each row of a log is a version, which is valid from the commit of its transaction."""

    _also_staged = (VALID_FROM,)

    def _start(self, as_of: str | None) -> Expression:
        return sa.null()

    def apply(self, rows: pa.Table) -> None:
        super().apply(rows.append_column(VALID_FROM, self._stored(as_array(rows[COMMITTED_AT]))))

    def empty(self, deleter: Deleter, when: pa.Scalar) -> None:
        now, table = self._dialect.parameter(self._stored(pa.array([when]))[0]), self._table.sql
        self._changes["inserted"] -= self._execute(table.delete().where(self._from == now)).rowcount
        self._changes["deleted"] += self._set_end(now, self._to.is_(None))

    def changes(self) -> dict[str, int]:
        """Count versions: one that follows another counts as updated."""
        counts, closed = Upsert.changes(self), max(self._changes["closed"], 0)
        return counts | {"inserted": max(counts["inserted"] - closed, 0), "updated": closed}

    def _stored(self, times: pa.Array) -> pa.Array:
        times = pc.floor_temporal(times, self._step, "microsecond")
        column = self._table.by_name[VALID_FROM]
        return fit_column(times.cast(column.type), column, self._dialect)

    def _put(self, rows: Table) -> None:
        self._now = rows.c[VALID_FROM]
        self._undo(rows)
        self._close(*same_key(self._table, rows, self._key), self._changed(rows), of_rows=True)
        self._insert_absent(rows, {}, self._to.is_(None))

    def _remove(self, keys: Table) -> None:
        self._now = keys.c[VALID_FROM]
        self._undo(keys)
        current = *same_key(self._table, keys, self._key), self._to.is_(None)
        self._note("deleted", self._set_end(self._now, *current))

    def _delete_added(self, keys: Table) -> int:
        return self._dialect.delete_matching(self._table, keys, [*self._key, VALID_FROM])
