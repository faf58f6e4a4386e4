"""Giving a log's changes to an output that merges them.

Only rows go through the steps. Deletions, which have nothing but a key, go straight to the output.
"""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.plugins import Violation
from etlrelay.types import is_binary
from etlrelay_arrow.changes import COMMITTED_AT, OPERATION
from etlrelay_arrow.hexadecimal import to_hex
from etlrelay_arrow.tables import NeedsAllRows
from etlrelay_arrow.values import UTC, concat, text_of
from etlrelay_flow.running.writing import Write

FLAGS = pa.schema({OPERATION: pa.string(), COMMITTED_AT: UTC})


class LoggedOutput:
    """For each chunk: `announce` its events, and `write` or `keep` its rows. At last, `settle`."""

    def __init__(
        self, write: Write, schema: pa.Schema, key: Sequence[str], *, filtered: bool, dated: bool
    ) -> None:
        """Rows may be `filtered` out on their way. If `dated`, the output needs their times."""
        self._write, self._schema, self._key = write, schema, key
        self._filtered, self._dated = filtered and bool(key), dated
        self._expected = FLAGS.empty_table()
        """The events of the rows that are yet to arrive."""
        self.flagged = 0
        """How many of the rows that it has written only stand for a deletion."""

    def announce(self, events: pa.Table) -> None:
        """Deletions go first, since the output may take a row's old key and its new one for one."""
        self.settle()
        kinds = as_array(events[OPERATION])
        for name in self._key if kinds[0].as_py() != "truncate" else ():
            events = events.filter(events[name].is_valid())  # Such a row was never written.
        puts = pc.equal(as_array(events[OPERATION]), "put")
        self._send(events.filter(pc.invert(puts)))
        self._expected = events.filter(puts)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        times = pa.nulls(table.num_rows, UTC)
        if self._dated and table.num_rows:
            places = pc.index_in(self._keys(table), self._keys(self._expected))
            times = as_array(self._expected[COMMITTED_AT]).take(places)
        self.keep(table)
        table = table.append_column(OPERATION, pa.repeat("put", table.num_rows))
        return self._write(table.append_column(COMMITTED_AT, times))

    def keep(self, keys: pa.Table | None) -> None:
        """These rows were not filtered out: they have arrived, or were rejected."""
        if self._filtered and keys is None:
            raise NeedsAllRows("the key of a rejected row is not known")
        if self._filtered and self._expected.num_rows:
            arrived = pc.is_in(self._keys(self._expected), self._keys(keys))
            self._expected = self._expected.filter(pc.invert(arrived))

    def settle(self) -> None:
        """Delete the rows that no longer pass the steps."""
        gone, self._expected = self._expected, FLAGS.empty_table()
        if self._filtered and gone.num_rows:
            place = gone.schema.get_field_index(OPERATION)
            self._send(gone.set_column(place, OPERATION, pa.repeat("delete", gone.num_rows)))

    def _send(self, events: pa.Table) -> None:
        if not events.num_rows:
            return
        given, count = events.column_names, events.num_rows
        columns = {
            field.name: events[field.name] if field.name in given else pa.nulls(count, field.type)
            for field in (*self._schema, *FLAGS)
        }
        # A key that does not fit the table is not in it.
        refused = [one for one in self._write(pa.table(columns)) if one.rows.true_count]
        for violation in (one for one in refused if one.field is None):
            raise ValueError(f"a row could not be deleted: {violation.message}")
        self.flagged += count - sum(one.rows.true_count for one in refused[:1])

    def _keys(self, table: pa.Table) -> pa.Array:
        columns = (as_array(table[name]) for name in self._key)
        texts = (to_hex(one) if is_binary(one.type) else text_of(one) for one in columns)
        return concat(*texts, separator="\0")
