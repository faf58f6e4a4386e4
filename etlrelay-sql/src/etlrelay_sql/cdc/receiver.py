"""Reading a slot's stream into a backlog."""

import struct
import threading
import time
from array import array
from collections.abc import Callable
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay_sql.cdc import pgoutput
from etlrelay_sql.cdc.backlog import KIND, LSN, SEQUENCE, TIME, XID, Backlog
from etlrelay_sql.cdc.pgoutput import BEGIN, COMMIT, DELETE, INSERT, UPDATE, Block, Relation
from etlrelay_sql.cdc.replication import HEADER, KEEPALIVE, Replication

_BLOCK_BYTES = 8 * 1024 * 1024
_IDLE_SECONDS = 10
"""Then a stream that is not being read is closed, since it would hold up the server's shutdown."""
_REPORT_SECONDS = 1
_ROWS = (INSERT, UPDATE, DELETE)
_begin, _lsn = struct.Struct(">QqI").unpack_from, struct.Struct(">Q").unpack_from


class Receiver:
    """Connects when it is asked to read. After an error, the backlog has to be given up."""

    def __init__(self, engine: sa.Engine, slot: str, publication: str) -> None:
        self._engine, self._names = engine, (slot, publication)
        self._stream: Replication | None = None
        self._timer: threading.Timer | None = None
        self._ahead: memoryview | None = None
        """The BEGIN of a transaction that is past the end of the last read."""
        self._relations: dict[int, Relation] = {}
        self._block = _Rows()
        self.seen: set[Relation] = set()

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    def read(self, backlog: Backlog, until: int, enough: Callable[[], bool]) -> None:
        """Add the transactions that commit before `until`, or fewer once that is `enough`."""
        self._stay_open()
        if backlog.end < until:
            if self._stream is None:
                self._stream = Replication(self._engine)
                self._stream.start(*self._names, backlog.end)
            self._read(self._stream, backlog, until, enough)
            self._flush(backlog)
        self._close_when_idle()

    def confirm(self, lsn: int) -> bool:
        """Have the slot move on to `lsn`. False if there is no stream to say so."""
        self._stay_open()
        if self._stream is not None:
            try:
                self._stream.report(lsn, flushed=lsn)
                self._stream.report(lsn)  # So that it holds up no shutdown.
            except sa.exc.DBAPIError:
                self.close()
        is_open = self.is_open
        self._close_when_idle()
        return is_open

    def close(self) -> None:
        """End the stream. The next read starts another."""
        self._stay_open()
        self._disconnect()

    def _read(
        self, stream: Replication, backlog: Backlog, until: int, enough: Callable[[], bool]
    ) -> None:
        """This loop sees every change, so it only copies them. `_flush` parses them in bulk."""
        stream.report(backlog.end, ask=True)
        rows, within, reported = self._block, False, time.monotonic()
        ahead, self._ahead = self._ahead, None
        for message in chain([ahead] if ahead else [], stream.messages()):
            if message is None or message[0] == KEEPALIVE:
                if message and not within:
                    backlog.end = max(backlog.end, min(until, *_lsn(message, 1)))
                if message and message[-1]:  # It wants an answer.
                    stream.report(*_lsn(message, 1))
                elif not message and time.monotonic() > reported + _REPORT_SECONDS:
                    stream.report(backlog.end, ask=True)
                    reported = time.monotonic()
                if not within and (backlog.end >= until or enough()):
                    return
            elif (kind := message[HEADER]) in _ROWS:
                rows.starts.append(len(rows.data) + HEADER)
                rows.data += message
                if len(rows.data) > _BLOCK_BYTES:
                    rows = self._flush(backlog)
                    stream.report(backlog.end)
            elif kind == BEGIN:
                transaction = _begin(message, HEADER + 1)
                if transaction[0] >= until:
                    backlog.end, self._ahead = until, message
                    return
                rows.transactions += (*transaction, len(rows.starts))
                within = True
            elif kind == COMMIT:
                (backlog.end,), within = _lsn(message, HEADER + 10), False
                if backlog.end >= until or enough():
                    backlog.end = min(backlog.end, until)
                    return
            else:
                rows = self._note(bytes(message[HEADER:]), backlog)

    def _note(self, message: bytes, backlog: Backlog) -> "_Rows":
        """Take in a message that is not about one row."""
        if message[0] == pgoutput.RELATION:
            relation = Relation.parse(message)
            if self._relations.get(relation.oid, relation) != relation:
                self._flush(backlog)
            self._relations[relation.oid] = relation
            self.seen.add(relation)
        elif message[0] == pgoutput.TRUNCATE:
            *transaction, first = self._flush(backlog).transactions
            lsn, committed, xid = transaction
            backlog.add_truncate(pgoutput.truncated(message), lsn, xid, committed, -first)
            self._block.transactions[-1] -= 1
        return self._block

    def _flush(self, backlog: Backlog) -> "_Rows":
        rows, self._block = self._block, self._block.successor()
        if rows.starts:
            backlog.add(rows.events(self._relations))
        return self._block

    def _close_when_idle(self) -> None:
        if self._stream is not None:
            self._timer = threading.Timer(_IDLE_SECONDS, self._disconnect)
            self._timer.daemon = True
            self._timer.start()

    def _stay_open(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()

    def _disconnect(self) -> None:
        stream, self._stream, self._ahead, self._block = self._stream, None, None, _Rows()
        if stream is not None:
            stream.close()


class _Rows:
    """Row messages that are yet to be parsed."""

    def __init__(self) -> None:
        self.data, self.starts = bytearray(), array("i")
        self.transactions: list[int] = []
        """Four numbers each: its LSN, its time, its id, and the index here of its first row."""

    def successor(self) -> "_Rows":
        """An empty block, in which the last transaction may go on."""
        rows = _Rows()
        if self.transactions:
            *transaction, first = self.transactions[-4:]
            rows.transactions = [*transaction, first - len(self.starts)]
        return rows

    def events(self, relations: dict[int, Relation]) -> dict[Relation, pa.Table]:
        self.data += pgoutput.PADDING
        block, count = Block(self.data), len(self.starts)
        starts = pa.Array.from_buffers(pa.int32(), count, [None, pa.py_buffer(self.starts)])
        lsn, committed, xid, first = (pa.array(self.transactions[n::4]) for n in range(4))
        bounds = pa.array([0, *self.transactions[7::4], count], pa.int32())
        owner = pc.list_parent_indices(pa.ListArray.from_arrays(bounds, starts))
        shared = {KIND: block.kinds(starts), LSN: lsn.take(owner), XID: xid.take(owner)}
        shared[TIME] = committed.take(owner)
        shared[SEQUENCE] = pc.subtract(pa.arange(0, count), first.take(owner))
        oids, found = block.relations(starts), {}
        for oid in pc.unique(oids):
            chosen, relation = pc.equal(oids, oid), relations[oid.as_py()]
            columns = {name: values.filter(chosen) for name, values in shared.items()}
            found[relation] = pa.table(columns | block.parse_rows(starts.filter(chosen), relation))
        return found
