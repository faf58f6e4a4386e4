"""The mode `mirror`, which comes down to replacing the table or merging into it."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay.plugins import Publication, Violation, WriteRequest
from etlrelay_arrow.modes import Mode
from etlrelay_arrow.tables import NeedsAllRows, SourceTable
from etlrelay_sql.evolving import Changes, Wanted
from etlrelay_sql.merging import Upsert
from etlrelay_sql.stage import TableStage
from etlrelay_sql.tables import Table, as_text
from etlrelay_sql.transaction import Transaction

if TYPE_CHECKING:
    from etlrelay_sql.staging import TableSink


def require_enough(source: SourceTable, mode: Mode, changes: Changes | None) -> None:
    """Raise NeedsAllRows if only changed rows are coming, and the mirror needs the others too."""
    if source.changes_only and changes is None:
        raise NeedsAllRows("the mirror is missing")
    # A log gives the versions that it has first, and then all rows with their new columns.
    comes_later = mode.logged and mode.name == "scd2"
    if source.changes_only and changes and (changes.renews or (changes.gained and not comes_later)):
        raise NeedsAllRows("the mirror's columns or key have to change")


class MirrorStage(TableStage):
    """Chooses the mode once it has seen the table."""

    def __init__(
        self, sink: "TableSink", transaction: Transaction, publication: Publication
    ) -> None:
        super().__init__(sink, transaction, publication)
        self._lost: Sequence[str] = ()
        self._swap: tuple[Table, Table] | None = None
        """A table, and the one that is loaded to take its place."""
        self._given, self._adds_key = 0, False
        self._stream = ExitStack()
        self._send: Callable[[pa.Table], None] | None = None

    @property
    def _source(self) -> SourceTable:
        return self._sink.followed or SourceTable()

    def begin(self, request: WriteRequest) -> None:
        self.transaction.require_schema(self._sink.schema)
        super().begin(request)

    def _ensure_table(self, schema: pa.Schema) -> Table:
        sink, dialect, source = self._sink, self._dialect, self._source
        wanted, name = Wanted(schema, source, sink.mode, dialect), sink.table_name
        table = dialect.describe(name, sink.schema)
        changes = wanted.changes(table) if table else None
        require_enough(source, sink.mode, changes)
        self._mode = replace(sink.mode, name="replace")
        if changes is None:
            # Only where no rejected rows are routed, since a repeated key is then found too late.
            self._adds_key = dialect.adds_keys_later and source.verbatim and bool(sink.mode.key)
            key = () if self._adds_key else sink.mode.key
            self.transaction.create(Table(name, sink.schema, wanted.columns()), key)
            self._is_new = not dialect.ddl_commits
        elif changes.renews:
            name = self._renew(changes)
        else:
            self._evolve(changes)
            self._lost = [column.name for column in changes.lost]
            if self._has_to_merge(changes):
                self._mode = replace(sink.mode, name="upsert", delete_missing=self._deletes)
            elif source.logged:  # With no key, it is sent no updates and no deletions.
                self._mode = replace(sink.mode, name="append")
        table = dialect.describe(name, sink.schema)
        assert table is not None
        if not source.verbatim:
            return table
        dialect.read_verbatim(but=())  # The same settings decide how text is parsed.
        spelt = {field.name for field in schema if field.type == pa.string()}
        return replace(table, columns=[as_text(c) if c.name in spelt else c for c in table.columns])

    @property
    def _deletes(self) -> bool:
        return not self._mode.keeps_deleted

    def _has_to_merge(self, changes: Changes) -> bool:
        """Replacing is quicker, but would drop rows and values that are to stay."""
        source = self._source
        others = any(not (c.name in self._names or c.generated) for c in changes.table.columns)
        keeps = not self._deletes or others or not source.unfiltered or source.changes_only
        return bool(self._mode.key and (keeps or self._dialect.referrers(changes.table)))

    def _renew(self, changes: Changes) -> str:
        """Empty the table and change it, and return the name of the table to load."""
        old, new, key = changes.table, changes.renewed(), changes.key
        if not self._deletes and self._dialect.has_rows(old.sql):
            raise ValueError(
                f"it {'; '.join(changes.in_words())}, which would drop the deleted rows that it "
                "keeps; rename the table or drop it"
            )
        for referrer in self._dialect.referrers(old):
            raise ValueError(
                f"it has to be loaded anew, but table {quoted(referrer.name)} refers to it; "
                "drop that foreign key"
            )
        if not self._dialect.ddl_commits:
            self._dialect.renew(old, new, key)
            return old.name
        # If the run ends before the swap, the next one finds the same changes, and starts over.
        digest = hashlib.sha256(old.name.encode()).hexdigest()[:16]
        successor = replace(new, name=f"_etlrelay_next_{digest}")
        self._swap = old, successor
        self._drop(successor)
        self.transaction.create(self._with_full_types(successor), key)
        return successor.name

    def _with_full_types(self, table: Table) -> Table:
        """The catalogue leaves out clauses of a type, such as its collation."""
        wanted = Wanted(self._request.schema, self._source, self._sink.mode, self._dialect)
        columns = {column.name: column for column in wanted.columns()}
        return replace(table, columns=[columns.get(c.name, c) for c in table.columns])

    def _merger(self, table: Table) -> Upsert:
        source = self._source
        version = source.cursor if source.changes_only and source.unfiltered else None
        return Upsert(self.transaction, table, self._names, self._mode, self._lost, version)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        violations = super().write(table)
        self._given += table.num_rows - sum(v.rows.true_count for v in violations)
        return violations

    def _load(self, rows: pa.Table, good: pa.Array) -> list[Violation]:
        """Where no row can be routed, one COPY takes them all, and the server never waits."""
        table, alone = self._table, self.transaction.has_one_table
        simple = table.plain and not (self._merge or table.may_skip or self._request.sensitive)
        if not (self._source.verbatim and simple and alone) or self._source.logged:
            return super()._load(rows, good)
        if self._send is None:
            self._send = self._stream.enter_context(self._dialect.streaming(table, self._names))
        self._send(rows.filter(good) if good.false_count else rows)
        self._count(good.true_count, good.true_count)
        return []

    def _delete_missing(self) -> None:
        source, merge = self._source, self._merge
        audits = source.changes_only and source.unfiltered and self._mode.deletes_unseen
        if merge and audits and merge.has_missed_rows():
            raise NeedsAllRows("some rows changed behind the cursor")
        super()._delete_missing()
        unique = set(source.key) == set(self._mode.key)
        if not (unique or source.logged) and self._dialect.count(self._table.sql) < self._given:
            raise ValueError("several rows have the same key; choose another, or leave key out")

    def prepare(self) -> None:
        """A load with no position stores an empty one, since an older one would skip changes."""
        self._stream.close()
        if self._adds_key:
            name = self._dialect.quote(self._table.schema, self._table.name)
            key = self._dialect.listed(self._mode.key)
            self._dialect.run(f"ALTER TABLE {name} ADD PRIMARY KEY ({key})")
        pipeline = self._publication.pipeline
        earlier = [] if self._is_new else self._state.pipelines()
        for other in (name for name in earlier if name != pipeline):
            self._warn(f"it was last loaded by {other}, whose rows this run replaces")
        super().prepare()
        if not self._publication.positions:
            if earlier:
                self._state.forget()
            self._state.store(pipeline, {})

    def commit(self) -> None:
        super().commit()
        if self._swap is not None:
            with self.transaction.separately() as dialect:
                dialect.swap(*self._swap)
            self._swap = None

    def close(self) -> None:
        with suppress(sa.exc.SQLAlchemyError, InterruptedError), self._stream:
            raise InterruptedError  # So that a COPY in progress is given up, and not finished.
        super().close()
        if self._swap is not None:
            with suppress(sa.exc.SQLAlchemyError):
                self._drop(self._swap[1])

    def _drop(self, table: Table) -> None:
        with self.transaction.separately() as dialect:
            dialect.run(f"DROP TABLE IF EXISTS {dialect.quote(table.schema, table.name)}")
