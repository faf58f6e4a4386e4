"""Loading one table within a run's transaction."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.diagnostics import plural
from etlrelay.plugins import Publication, Violation, WriteRequest
from etlrelay_arrow.changes import COMMITTED_AT, OPERATION
from etlrelay_arrow.tables import SourceTable
from etlrelay_sql import replacing, shaping
from etlrelay_sql.deleting import Deleter
from etlrelay_sql.evolving import Changes, Wanted
from etlrelay_sql.fitting import fit, mismatch
from etlrelay_sql.history import History, LoggedHistory
from etlrelay_sql.merging import Upsert
from etlrelay_sql.refusing import REFUSED, SelfLinks, good_rows, load_what_fits
from etlrelay_sql.tables import Table
from etlrelay_sql.transaction import Transaction

if TYPE_CHECKING:
    from etlrelay_sql.staging import TableSink

logger = logging.getLogger("etlrelay.sinks.sql")


class TableStage:
    """A `Stage` that also `Adopts`, `KeepsKeys` and `CountsChanges`."""

    def __init__(
        self, sink: "TableSink", transaction: Transaction, publication: Publication
    ) -> None:
        self.transaction = transaction
        self._sink, self._mode, self._publication = sink, sink.mode, publication
        self._dialect = transaction.dialect
        self._merge: Upsert | None = None
        self._slices: replacing.Slices | None = None
        self._empty: Callable[[], int] = lambda: 0
        self._finish: Callable[[], None] = lambda: None
        self._inserted = self._skipped = self._truncated = 0
        self._knows_every_key = True
        self._is_new = False
        """Whether the table was made in this transaction, so that nothing else can concern it."""

    def begin(self, request: WriteRequest) -> None:
        """Create the table or add its new columns, and wait for other loads of it."""
        sink, mode, schema = self._sink, self._mode, request.schema
        if unfit := sink.refusals_by(schema, self._dialect):
            raise ValueError(unfit[0])
        self._request, self._slice = request, mode.slice(schema)
        self._state = self.transaction.claim(sink.place, self._publication)
        self._names = mode.stored(schema).names
        self._table = table = self._ensure_table(mode.stored(schema))
        mode = self._mode  # A mirror has chosen one by now.
        for doubt in table.doubts:
            self._warn(doubt)
        self._dialect.lock(table, shared=mode.name == "append")
        self._deleter = Deleter(table, self._dialect, mode.cascade, self._warn)
        links = None if self._is_new else self._dialect.foreign_keys(table, table)
        self._links = SelfLinks(links, mode.key if mode.merges else ()) if links else None
        place = self.transaction.qualified(sink.place)
        if mode.merges:
            self._merge = self._merger(table)
            self.transaction.unfinished[place] = self._finish = cache(self._delete_missing)
        elif mode.replace_by:
            self._slices = replacing.Slices(self._deleter, mode.replace_by, self.transaction)
        elif mode.name == "replace" and not self._is_new:
            # Deferred, since a slice is left alone if the run turns out to have no new rows.
            empty = partial(replacing.empty, self._deleter, self._slice, self.transaction)
            self._empty = cache(empty)
            if not self._slice:
                self.transaction.unemptied[place] = self._empty

    def _ensure_table(self, schema: pa.Schema) -> Table:
        """Create the table or add its missing columns, and describe it."""
        name, within, mode = self._sink.table_name, self._sink.schema, self._mode
        table = self._dialect.describe(name, within)
        if table is None:
            columns = shaping.new_columns(pa.schema([*schema, *mode.history]), mode, self._dialect)
            self.transaction.create(Table(name, within, columns), shaping.primary_key(mode))
        elif mode.widens_columns:
            self._evolve(
                Wanted(schema, self._sink.followed or SourceTable(), mode, self._dialect).changes(
                    table
                )
            )
        elif missing := pa.schema(field for field in schema if field.name not in table.by_name):
            self.transaction.add_columns(table, shaping.new_columns(missing, mode, self._dialect))
        else:
            return table
        table = self._dialect.describe(name, within)
        assert table is not None
        return table

    def _evolve(self, changes: Changes) -> None:
        self.transaction.redefine(changes.table, [*changes.widened, *changes.relaxed])
        if changes.gained:
            self.transaction.add_columns(changes.table, changes.gained)

    def _merger(self, table: Table) -> Upsert:
        given = self.transaction, table, self._names, self._mode
        if self._mode.name != "scd2":
            return Upsert(*given)
        as_of = (self._sink.followed or SourceTable()).as_of
        return LoggedHistory(*given) if self._mode.logged else History(*given, as_of)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Load the rows that fit the table, and that it does not refuse."""
        if not table.num_rows:
            return ()
        if self._mode.logged and table[OPERATION][0].as_py() != "put":
            if self._mode.keeps_deleted:
                return ()
            if table[OPERATION][0].as_py() == "truncate":
                self._truncate(table[COMMITTED_AT][0])
                return ()
        self._empty()
        rows, unfit = fit(self._table, table.select(self._names), self._dialect)
        violations = [*self._mode.violations(table, self._slice), *unfit]
        for name in table.column_names if self._merge else ():
            rows = rows if name in self._names else rows.append_column(name, table[name])
        if self._mode.deletes_unseen:
            self._keep_keys(rows)  # A bad row still shows that its key exists.
        if self._slices is not None:
            self._slices.empty(rows)
        refused = self._load(rows, good_rows(rows, violations))
        if self._request.sensitive:  # A trigger's own message may quote anything.
            refused = [replace(violation, message=REFUSED) for violation in refused]
        return [*violations, *refused]

    def _truncate(self, when: pa.Scalar) -> None:
        """A table that is only upserted may have rows from elsewhere."""
        if self._merge is None:
            self._truncated += self._deleter.delete([], "TRUNCATE", "delete those rows first")
        elif self._mode.delete_missing or self._mode.name == "scd2":
            self._merge.empty(self._deleter, when)
        else:
            self._warn("its source was truncated, and it keeps its rows; see delete_missing")

    def _load(self, rows: pa.Table, good: pa.Array) -> list[Violation]:
        load, routes = self._merge.apply if self._merge else self._insert, self._request.routes
        return load_what_fits(load, rows, good, self._dialect, go_on=routes, links=self._links)

    @cached_property
    def _screen(self) -> Callable[[pa.Table], None]:
        """Where any refusal fails the run, it is not worth a query for each batch."""
        thorough = bool(self._request.routes or self._links)
        return self._dialect.screen(self._table, self._names, (), thorough=thorough)

    def _insert(self, rows: pa.Table) -> None:
        self._screen(rows)
        self._count(self._dialect.insert(self._table, rows), rows.num_rows)

    def _count(self, inserted: int, given: int) -> None:
        self._inserted += inserted
        self._skipped += max(given - inserted, 0)

    def keep(self, keys: pa.Table | None) -> None:
        """Keep delete_missing from deleting these keys; or for replace_by, empty these slices."""
        columns, dialect = self._table.by_name, self._dialect
        if self._slices is not None and keys is not None:
            for reason in filter(
                None, (mismatch(columns[k.name], k.type, dialect) for k in keys.schema)
            ):
                raise ValueError(f"replace_by: among the parents, {reason}")
            self._slices.empty(fit(self._table, keys, dialect)[0])
        if not self._mode.deletes_unseen:
            return
        if keys is None or any(mismatch(columns[k.name], k.type, dialect) for k in keys.schema):
            self._knows_every_key = False
        else:
            self._keep_keys(fit(self._table, keys, dialect)[0])

    def _keep_keys(self, fitted: pa.Table) -> None:
        assert self._merge is not None
        keys = fitted.select(self._merge.seen_by)
        # A key that is null, or does not fit the table, could be a mistyped form of any key.
        if any(keys[name].null_count for name in self._mode.key):
            self._knows_every_key = False
        if self._knows_every_key:
            every_row = good_rows(keys, ())
            refused = load_what_fits(self._merge.see, keys, every_row, self._dialect, go_on=False)
            self._knows_every_key = not refused

    def can_adopt(self) -> bool:
        """Whether the database supports pieces, and the account may create tables."""
        return self._dialect.stages_pieces and self._sink.pieces(self._publication).are_allowed()

    def adopt(self, receipts: Sequence[str | None]) -> None:
        """Copy the workers' tables."""
        pieces = self._sink.pieces(self._publication)
        for name in filter(None, receipts):
            self._empty()
            try:
                self._count(*pieces.copy(name, self._table, self._names, self._dialect))
            except sa.exc.DBAPIError as error:
                if (reason := self._dialect.refusal(error)) is None:
                    raise
                said = "" if self._request.sensitive else f": {reason}"
                fix = "to see which, send this step's rejected output somewhere"
                raise ValueError(f"the database refused a row{said}; {fix}") from None

    def prepare(self) -> None:
        """Do everything but commit."""
        self._empty()
        self._finish()
        if self._publication.positions:
            self._store_positions()
        if self._publication.journal:
            self._state.annotate(self._publication)
        self._dialect.check_deferred()
        self._changes = self._merge.changes() if self._merge else self._plain_changes()
        if self._changes["inserted"] and not self._is_new:
            for warning in self._dialect.advance_sequences(self._table, self._names):
                self._warn(warning)
        if skipped := self._changes["skipped"]:
            by = "a trigger, a rule, a policy or a conflict clause"
            self._warn(f"{by} skipped {plural(skipped, 'row')} without an error")

    def changes(self) -> Mapping[str, int]:
        return self._changes

    def _plain_changes(self) -> dict[str, int]:
        deleted = {"deleted": self._empty()} if self._mode.name == "replace" else {}
        deleted |= {"deleted": self._slices.deleted} if self._slices else {}
        deleted |= {"deleted": self._truncated} if self._mode.logged else {}
        return {"inserted": self._inserted, **deleted, "skipped": self._skipped}

    def _delete_missing(self) -> None:
        """Delete the missing keys, starting with the tables that refer to this one."""
        if self._merge is None or not self._mode.deletes_unseen:
            return
        if not self._knows_every_key:
            self._warn("the key of a rejected row is not known, so delete_missing deleted nothing")
            return
        for other in self._dialect.referrers(self._table):
            if finish := self.transaction.unfinished.pop((other.schema, other.name), None):
                finish()
        self._merge.finish(self._deleter)

    def _store_positions(self) -> None:
        sink, pipeline = self._sink, self._publication.pipeline
        stored = self._state.positions(pipeline, lock=True)
        if sink.told.get(pipeline) not in (None, stored):
            raise ValueError("another run has loaded these rows meanwhile; run again")
        if sink.mode.empties:
            self._state.forget()  # The rows of every other pipeline are gone.
        self._state.store(pipeline, self._publication.positions)

    def commit(self) -> None:
        """Commit every table of the transaction."""
        self.transaction.commit()
        # A stream's next checkpoint goes on from here.
        if positions := self._publication.positions:
            self._sink.told[self._publication.pipeline] = json.loads(json.dumps(positions))

    def close(self) -> None:
        self.transaction.close()

    def _warn(self, message: str) -> None:
        logger.warning("table %s: %s", ".".join(filter(None, self._sink.place)), message)
