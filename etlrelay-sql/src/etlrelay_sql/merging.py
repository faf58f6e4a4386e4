"""The mode `upsert`, which `scd2` and `mirror` build on.

Each batch goes into a temporary table, and from there into the target with a few statements. That
needs no unique index. The databases' own upserts do, and MariaDB's matches on any such index.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay_arrow.modes import Mode
from etlrelay_sql.deleting import Deleter
from etlrelay_sql.dialects.generic import Expression, same_key
from etlrelay_sql.tables import Table
from etlrelay_sql.transaction import Transaction


class Upsert:
    """Keeps one row for each key: the last to come, or with `newer_by` the newest."""

    _also_staged: Sequence[str] = ()

    def __init__(
        self,
        transaction: Transaction,
        table: Table,
        names: Sequence[str],
        mode: Mode,
        cleared: Sequence[str] = (),
        version: str | None = None,
    ) -> None:
        """An update sets the `cleared` columns to null. `see` keeps the `version` with each key."""
        self._cleared, self.seen_by = (
            cleared,
            list(dict.fromkeys(filter(None, [*mode.key, version]))),
        )
        self._transaction, self._dialect = transaction, transaction.dialect
        self._execute = transaction.dialect.connection.execute
        self._table, self._names, self._mode, self._key = table, list(names), mode, list(mode.key)
        versioned = list(dict.fromkeys(filter(None, [*mode.key, mode.newer_by])))
        self._incoming = self._scratch([*names, *self._also_staged], unique=True)
        self._leaving = None
        if mode.delete_when or mode.logged:
            self._leaving = self._scratch([*versioned, *self._also_staged], unique=True)
        # Without this, an older row in a later batch would bring a deleted one back.
        self._deleted = self._scratch(versioned) if mode.delete_when and mode.newer_by else None
        self._seen = self._scratch(self.seen_by) if mode.deletes_unseen else None
        given = [column for column in table.columns if column.name not in mode.history.names]
        self._screen = self._dialect.screen(replace(table, columns=given), names, mode.key)
        self._changes, self._batch_changes = Counter[str](), Counter[str]()

    def see(self, rows: pa.Table) -> None:
        """Keep these keys from counting as missing."""
        assert self._seen is not None
        self._dialect.insert(self._seen, rows.select(self.seen_by))

    def has_missed_rows(self) -> bool:
        """Whether the table lacks a key that was seen, or has another version of it."""
        assert self._seen is not None
        table, seen, dialect = self._table, self._seen, self._dialect
        dialect.respell(seen, table, self._key)
        versions = (table.by_name[name] for name in self.seen_by if name not in self._key)
        same = (~dialect.differs(table.c[c.name], seen.c[c.name], c) for c in versions)
        held = sa.exists().where(*same_key(table, seen, self._key), *same)
        return dialect.has_rows(seen.sql, ~held)

    def apply(self, rows: pa.Table) -> None:
        """Merge a batch, with the same result as merging its rows one by one."""
        self._batch_changes = Counter()
        if not self._mode.logged and len(last := self._mode.latest(rows)) < rows.num_rows:
            rows = rows.take(last)
        self._dialect.plan_joins(self._table, self._key)
        leaves = self._mode.leaving(rows)
        staying = rows.filter(pc.invert(leaves)) if leaves.true_count else rows
        if staying.num_rows:
            self._screen(staying)
        if self._leaving is not None and leaves.true_count:
            self._remove(self._staged(self._leaving, rows.filter(leaves)))
        if staying.num_rows:
            self._put(self._staged(self._incoming, staying))
        self._changes.update(self._batch_changes)  # Not before: a batch that fails is rolled back.

    def finish(self, deleter: Deleter) -> None:
        """Delete the keys that the run did not write, or for scd2 close their versions."""
        assert self._seen is not None
        self._dialect.respell(self._seen, self._table, self._key)
        missing = ~sa.exists().where(*same_key(self._table, self._seen, self._key))
        self._batch_changes = Counter()
        self._delete_missing(missing, deleter)
        self._changes.update(self._batch_changes)

    def empty(self, deleter: Deleter, when: pa.Scalar) -> None:
        """Delete every key, as the source did at the time `when`."""
        self._changes["deleted"] += deleter.delete([], "TRUNCATE", "delete those rows first")

    def changes(self) -> dict[str, int]:
        return {kind: self._changes[kind] for kind in ("inserted", "updated", "deleted", "skipped")}

    def _scratch(self, names: Sequence[str], *, unique: bool = False) -> Table:
        # Keys that only the collation makes equal break a unique index. The batch is then halved
        # like any refused batch, until those rows are loaded separately.
        return self._transaction.scratch(self._table, names, self._key, unique=unique)

    def _staged(self, scratch: Table, rows: pa.Table) -> Table:
        """Fill `scratch` with `rows`, except those older than a row already stored or deleted."""
        self._dialect.refill(scratch, rows.select(list(scratch.by_name)))
        self._dialect.respell(scratch, self._table, self._key)
        if (name := self._mode.newer_by) is not None:
            column, ordered = self._table.by_name[name], self._dialect.ordered
            for other in filter(None, (self._table, self._deleted)):
                newer = ordered(other.c[name], column) > ordered(scratch.c[name], column)
                stale = sa.exists().where(*same_key(other, scratch, self._key), newer)
                self._execute(scratch.sql.delete().where(stale))
        if self._deleted is not None and scratch is self._leaving:
            gone = self._deleted.sql
            self._execute(gone.insert().from_select(list(gone.c), scratch.sql.select()))
        return scratch

    def _put(self, rows: Table) -> None:
        table, matched = self._table, same_key(self._table, rows, self._key)
        others = [table.by_name[name] for name in self._names if name not in self._key]
        for column in (column for column in others if column.insert_only):
            differs = table.c[column.name] != rows.c[column.name]
            if self._dialect.has_rows(table.sql, *matched, differs):
                cause = ValueError(f"{quoted(column.name)} is GENERATED ALWAYS, and cannot change")
                raise sa.exc.DataError(None, None, cause)
        if values := {table.c[col.name]: rows.c[col.name] for col in others if not col.insert_only}:
            changed = [*matched, self._changed(rows)]
            due = self._due(table.sql, *changed)
            nulls = {table.c[name]: None for name in self._cleared}
            done = self._execute(table.sql.update().where(*changed).values(values | nulls)).rowcount
            self._note("updated", done, due)
        self._insert_absent(rows, {})

    def _remove(self, keys: Table) -> None:
        due = self._due(self._table.sql, *same_key(self._table, keys, self._key))
        self._note("deleted", self._dialect.delete_matching(self._table, keys, self._key), due)

    def _delete_missing(self, missing: Expression, deleter: Deleter) -> None:
        advice = "delete those rows first, or load that table with delete_missing too"
        self._note("deleted", deleter.delete([missing], "delete_missing", advice))
        if self._table.may_skip and self._dialect.has_rows(self._table.sql, missing):
            cause = "a trigger, a rule or a policy keeps them"
            deleter.warn(f"some missing keys were not deleted; {cause}")

    def _due(self, rows: sa.FromClause, *where: Expression) -> int:
        """How many rows a statement should change; or 0 if the table cannot skip rows."""
        return self._dialect.count(rows, *where) if self._table.may_skip else 0

    def _note(self, kind: str, done: int, due: int = 0) -> None:
        self._batch_changes.update({kind: max(done, 0), "skipped": max(due - done, 0)})

    def _changed(self, rows: Table) -> Expression:
        table, differs = self._table, self._dialect.differs
        names = (name for name in self._names if name not in self._key)
        differences = (differs(table.c[name], rows.c[name], table.by_name[name]) for name in names)
        return sa.or_(sa.false(), *differences)

    def _insert_absent(self, rows: Table, more: dict[str, Expression], *among: Expression) -> None:
        table = self._table
        joined = rows.sql.outerjoin(table.sql, sa.and_(*same_key(table, rows, self._key), *among))
        absent, names = table.c[self._key[0]].is_(None), [*rows.c, *more]
        # If a required column is missing, MariaDB refuses even an insert of no rows.
        partial = any(column.required and column.name not in names for column in table.columns)
        if not partial or self._dialect.has_rows(joined, absent):
            query = sa.select(*rows.sql.c, *more.values()).select_from(joined).where(absent)
            due = self._due(joined, absent)
            self._note("inserted", self._dialect.insert_from(table, names, query), due)
