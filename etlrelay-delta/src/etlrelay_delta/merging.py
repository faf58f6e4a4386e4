"""The mode `upsert`, which a mirror builds on. The rows wait on disk, and their keys in memory."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table, with_column
from etlrelay_arrow.modes import Mode
from etlrelay_arrow.spool import Spool
from etlrelay_arrow.tables import NeedsAllRows
from etlrelay_arrow.values import text_of
from etlrelay_delta.snapshot import DataFile, Snapshot


class Incoming:
    """The rows of a run, in the table's `schema`.

    A row that is updated keeps its values in the `carried` columns. With `version`, the table is
    expected to have each kept key already, with the same value in that column.
    """

    def __init__(
        self, schema: pa.Schema, mode: Mode, carried: Sequence[str], version: str | None
    ) -> None:
        self.schema, self.mode, self.carried, self.version = schema, mode, carried, version
        self.compared = list(dict.fromkeys(filter(None, [*mode.key, mode.newer_by])))
        self.rows = Spool()
        self.keys = [empty_table(schema).select(self.compared)]
        self.leaving = [pa.array([], pa.bool_())]
        self.kept: list[pa.Table] = []
        self.knows_every_key = True

    def add(self, rows: pa.Table, leaving: pa.Array) -> None:
        self.rows.add(rows)
        self.keys.append(rows.select(self.compared))
        self.leaving.append(leaving)

    def keep(self, keys: pa.Table) -> None:
        """Keep these keys from counting as missing. A null could be a mistyped form of any key."""
        if any(keys[name].null_count for name in self.mode.key):
            self.knows_every_key = False
        self.kept.append(keys)


class Merge:
    """Merges into one version of the table: `going` for each file, and then `arriving`."""

    def __init__(self, incoming: Incoming, snapshot: Snapshot | None) -> None:
        self._incoming, self._snapshot, self._mode = incoming, snapshot, incoming.mode
        self._given = pa.concat_tables(incoming.keys)
        self._leaving = pa.concat_arrays(incoming.leaving)
        self._on = [str(number) for number in range(len(self._mode.key))]
        self.latest = self._mode.latest(self._given)
        self._winners = self._keys(self._given.take(self.latest)).append_column("row", self.latest)
        self._deletes = self._mode.deletes_unseen and incoming.knows_every_key
        self._seen = pa.concat_tables(map(self._keys, [self._given, *incoming.kept]))
        audited = [kept for kept in incoming.kept if incoming.version in kept.column_names]
        self._expected = pa.concat_tables(map(self._versions, audited)) if audited else None
        self._found = 0
        self._stale, self._updating = [self.latest[:0]], [self.latest[:0]]
        self._carried: list[pa.Table] = []
        self.changes = Counter[str]()

    def going(self, file: DataFile) -> pa.Array | None:
        """The mask of a file's rows that are replaced or deleted; None if it has none."""
        if not (self._deletes or self._may_overlap(file)):
            return None
        incoming, version = self._incoming, self._incoming.version
        stored = self._read(file, [*incoming.compared, *filter(None, [version])])
        places = pa.arange(0, stored.num_rows)
        keys = self._keys(stored).append_column("at", places)
        pairs = self._without_stale(self._winners.join(keys, self._on, join_type="inner"), stored)
        gone = [as_array(pairs["at"])]
        if self._deletes:
            gone.append(as_array(self._seen.join(keys, self._on, join_type="right anti")["at"]))
        if self._expected is not None:
            same = self._expected.column_names
            self._found += len(
                self._expected.join(self._versions(stored), same, join_type="left semi")
            )
        updates = pairs.filter(pc.invert(self._leaving.take(as_array(pairs["row"]))))
        self._updating.append(as_array(updates["row"]))
        if incoming.carried and updates.num_rows:
            self._carried.append(self._read(file, incoming.carried).take(updates["at"]))
        self.changes["deleted"] += sum(map(len, gone))
        return pc.is_in(places, pa.concat_arrays(gone))

    def arriving(self) -> Iterator[pa.Table]:
        """The rows to add."""
        if self._deletes and self._expected is not None and self._found < len(self._expected):
            raise NeedsAllRows("some rows changed behind the cursor")
        numbers, updating = pa.arange(0, len(self._given)), pa.concat_arrays(self._updating)
        passed_over = pc.or_(self._leaving, pc.is_in(numbers, pa.concat_arrays(self._stale)))
        wanted = pc.and_not(pc.is_in(numbers, self.latest), passed_over)
        updated = pc.count_distinct(updating).as_py()
        self.changes.update(inserted=wanted.true_count - updated, updated=updated, deleted=-updated)
        old = pa.concat_tables(self._carried).combine_chunks() if self._carried else pa.table({})
        places, start = pc.index_in(numbers, updating), 0
        for rows in self._incoming.rows.replay():
            for field, values in zip(old.schema, old.columns, strict=True):
                rows = with_column(rows, field, values.take(places.slice(start, rows.num_rows)))
            yield rows.filter(wanted.slice(start, rows.num_rows))
            start += rows.num_rows

    def _without_stale(self, pairs: pa.Table, stored: pa.Table) -> pa.Table:
        """Leave out the incoming rows that are older than the stored ones."""
        if (name := self._mode.newer_by) is None:
            return pairs
        newer = pc.greater(stored[name].take(pairs["at"]), self._given[name].take(pairs["row"]))
        stale = as_array(pairs["row"].filter(newer))
        self._stale.append(stale)
        return pairs.filter(pc.invert(pc.is_in(pairs["row"], stale)))

    def _may_overlap(self, file: DataFile) -> bool:
        first = self._mode.key[0]
        least, greatest = file.least.get(first), file.greatest.get(first)
        if least is None or greatest is None or not pa.types.is_integer(self._winners[0].type):
            return bool(self._winners.num_rows)
        within = (
            pc.greater_equal(self._winners[0], least),
            pc.less_equal(self._winners[0], greatest),
        )
        return bool(pc.any(pc.and_(*within)).as_py())

    def _read(self, file: DataFile, names: Sequence[str]) -> pa.Table:
        assert self._snapshot is not None
        return self._snapshot.columns_of(file, self._incoming.schema, names)

    def _keys(self, rows: pa.Table) -> pa.Table:
        return pa.table([rows[name] for name in self._mode.key], self._on)

    def _versions(self, rows: pa.Table) -> pa.Table:
        """A join would match no null."""
        version = text_of(as_array(rows[self._incoming.version])).fill_null("")
        return self._keys(rows).append_column("version", version)
