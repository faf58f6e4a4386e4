"""The changes that have been read and are yet to be published. They wait on disk."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay_arrow.spool import serialize
from etlrelay_sql.cdc.pgoutput import TRUNCATE, UNSENT, Relation

KIND, LSN, XID, TIME, SEQUENCE = "kind", "lsn", "xid", "time", "sequence"
"""An event's columns besides its values: what it is, its transaction, and its place in that."""
EVENT = pa.schema(
    {KIND: pa.uint8(), LSN: pa.int64(), XID: pa.int64(), TIME: pa.int64(), SEQUENCE: pa.int64()}
)
BATCH_BYTES = 12 * 1024 * 1024
_TEXT = pa.string()


def column(events: pa.Table, name: str, dtype: pa.DataType = _TEXT) -> pa.Array:
    """A column of some events. It is all null if none of them has it."""
    return as_array(events[name]) if name in events.column_names else pa.nulls(len(events), dtype)


def with_columns(events: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    """`events`, with these columns added or replaced."""
    return pa.table(dict(zip(events.column_names, events.columns, strict=True)) | dict(columns))


@dataclass(frozen=True)
class Piece:
    """Some events of one relation, or one TRUNCATE. Those of one `block` may be interleaved."""

    block: int
    relation: Relation | None
    emptied: frozenset[int]
    kinds: frozenset[int]
    unsent: frozenset[str]
    last: int
    offset: int
    size: int


class Backlog:
    """Whole transactions, from the position `start` to `end`."""

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.size = self._block = 0
        self.unsent = False
        """Whether any event lacks a large value."""
        self._file = tempfile.SpooledTemporaryFile(BATCH_BYTES)  # noqa: SIM115
        self._pieces = defaultdict[int, list[Piece]](list)

    @property
    def relations(self) -> set[Relation]:
        """Those that have any row events."""
        pieces = (piece for own in self._pieces.values() for piece in own)
        return {piece.relation for piece in pieces if piece.relation}

    def add(self, events: Mapping[Relation, pa.Table]) -> None:
        """Append a block of row events."""
        self._block += 1
        for relation, table in events.items():
            self._pieces[relation.oid].append(piece := self._stored(table, relation))
            self.unsent |= bool(piece.unsent)

    def add_truncate(self, oids: Sequence[int], lsn: int, xid: int, time: int, place: int) -> None:
        self._block += 1
        event = pa.table([[TRUNCATE], [lsn], [xid], [time], [place]], schema=EVENT)
        piece = replace(self._stored(event, None), emptied=frozenset(oids))
        for oid in oids:
            self._pieces[oid].append(piece)

    def pieces(self, oids: Collection[int], since: int) -> list[Piece]:
        """Those with events of these relations from the position `since` on, in order."""
        found = {
            piece for oid in oids for piece in self._pieces.get(oid, ()) if piece.last >= since
        }
        return sorted(found, key=lambda piece: piece.offset)

    def events(
        self, pieces: Iterable[Piece], since: int, *, backwards: bool = False
    ) -> Iterator[pa.Table]:
        """The events of `pieces` from `since` on, in batches. Each batch is in order."""
        batches, size = [list[Piece]()], 0
        for _, block in groupby(pieces, lambda piece: piece.block):
            together = list(block)
            size += (more := sum(piece.size for piece in together))
            if size > BATCH_BYTES and batches[-1]:
                batches.append([])
                size = more
            batches[-1] += together
        for batch in filter(None, reversed(batches) if backwards else batches):
            table = pa.concat_tables(map(self._loaded, batch), promote_options="default")
            if len({piece.block for piece in batch}) < len(batch):
                table = table.sort_by([(LSN, "ascending"), (SEQUENCE, "ascending")])
            if table[LSN][0].as_py() < since:
                table = table.filter(pc.greater_equal(table[LSN], since))
            yield table.combine_chunks()

    def keep(self, events: Iterable[pa.Table]) -> list[Piece]:
        """Store events that only the caller will ask for, such as some that it has completed."""
        stored = []
        for table in events:
            self._block += 1
            stored.append(self._stored(table, None))
        return stored

    def close(self) -> None:
        self._file.close()

    def _stored(self, table: pa.Table, relation: Relation | None) -> Piece:
        data, offset = serialize(table), self.size
        self._file.seek(offset)
        self.size += self._file.write(data)
        kinds, names = frozenset(pc.unique(table[KIND]).to_pylist()), table.column_names
        masks = (name for name in names if name.startswith(UNSENT) and pc.any(table[name]).as_py())
        unsent, last = (
            frozenset(name.removeprefix(UNSENT) for name in masks),
            table[LSN][-1].as_py(),
        )
        return Piece(self._block, relation, frozenset(), kinds, unsent, last, offset, len(data))

    def _loaded(self, piece: Piece) -> pa.Table:
        self._file.seek(piece.offset)
        return pa.ipc.open_stream(self._file.read(piece.size)).read_all()
