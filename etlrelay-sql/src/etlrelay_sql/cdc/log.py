"""The log of one PostgreSQL database, through one slot and one publication."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay_arrow.changes import Changes, LogRequest, Subscriber
from etlrelay_sql import identity
from etlrelay_sql.cdc import leftovers
from etlrelay_sql.cdc import moment as moments
from etlrelay_sql.cdc.backlog import Backlog
from etlrelay_sql.cdc.moment import Moment
from etlrelay_sql.cdc.options import CdcOptions, spelt_lsn
from etlrelay_sql.cdc.publication import signed_for
from etlrelay_sql.cdc.receiver import Receiver
from etlrelay_sql.cdc.replication import Replication
from etlrelay_sql.cdc.round import Descriptions, Round
from etlrelay_sql.cdc.slot import RELOAD, Slot, lack_of_slots, require_unbroken, server_problems
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.errors import explain
from etlrelay_sql.retries import is_transient, retrying

T = TypeVar("T")

PREFIX = "etlrelay_"
_ROUND_BYTES = 512 * 1024 * 1024
"""A backlog past this is published in parts, where that can be done."""
_RETRIES_OF_A_STREAM = 8
"""They take a minute."""
_QUIET_SECONDS = 5
_NEVER = 2**63 - 1
_STANDBYS = "SELECT current_setting('synchronous_standby_names')"


class PostgresLog:
    """A `Log`. Its names, unless given, are those in the positions, or follow the reader."""

    def __init__(
        self, engine: sa.Engine, names: CdcOptions, retries: int, request: LogRequest
    ) -> None:
        self._engine, self._request = engine, request
        self._retries = max(retries, _RETRIES_OF_A_STREAM * request.endless)
        saved = [one for one in request.positions if "slot" in one]
        last: Mapping[str, Any] = max(saved, key=lambda one: one.get("lsn", 0), default={})
        pipeline, *outputs = request.reader
        self._family = f"{PREFIX}{identity.hashed(pipeline, engine.url.database)[:10]}_"
        self._slot = names.slot or last.get("slot") or self._family + identity.hashed(outputs)[:10]
        kept = last["publication"] if last.get("slot") == self._slot else None
        self._publication = names.publication or kept or self._slot
        self._former = sorted({one["slot"] for one in saved} - {self._slot})
        made = any(one["own_slot"] for one in saved if one["slot"] == self._slot)
        self._owns_slot = made or self._slot.startswith(PREFIX)
        self._receiver = Receiver(engine, self._slot, self._publication)
        self._descriptions = Descriptions(secrets.token_hex(4))
        self._backlog: Backlog | None = None
        self._held = ExitStack()
        self._confirmed = self._reached = 0
        self._is_checked = self._is_new = self._is_unused = self._has_standbys = False
        self.caught_up, self.lag_bytes = False, 0
        self.left_behind = leftovers.in_words(self._slot, [self._publication])

    def foresee(self, subscribers: Mapping[str, Subscriber]) -> Mapping[str, Changes]:
        def ask(dialect: Dialect) -> Mapping[str, Changes]:
            current = self._checked(subscribers, dialect)
            self._can_load(current, dialect)
            return current.foreseen()

        return self._connected(ask)

    def read(
        self, subscribers: Mapping[str, Subscriber], *, are_all: bool
    ) -> Mapping[str, Changes]:
        def attempt() -> Mapping[str, Changes]:
            try:
                return self._read(subscribers, are_all)
            except BaseException:
                self._give_up()
                raise

        return retrying(attempt, self._retries, lambda: not self._request.stopping())

    def wait(self, seconds: float) -> None:
        """The stream is read meanwhile. After a failure, the next `read` starts it again."""
        self._release()
        deadline, stopping = time.monotonic() + seconds, self._request.stopping

        def is_over() -> bool:
            return stopping() or time.monotonic() >= deadline

        if self._backlog is not None:
            backlog = self._backlog_from(self._backlog.end)
            try:
                self._receiver.read(backlog, _NEVER, lambda: is_over() or _is_full(backlog))
            except sa.exc.DBAPIError:
                self._give_up()
            else:
                return
        while not is_over():
            time.sleep(min(0.05, seconds))

    def acknowledge(self, positions: Collection[Any]) -> None:
        """With no position at all, every table is yet to be loaded, and needs no earlier log."""
        self._release()
        lsns = [position["lsn"] for position in positions if "lsn" in position]
        self._is_unused = self._is_new and not lsns
        if (lsn := min(lsns, default=self._reached)) > self._confirmed:
            self._confirmed = lsn
            if self._has_standbys:  # The stream's word could pass for that of a synchronous one.
                self._receiver.close()
            if not self._receiver.confirm(lsn):
                self._advance()

    def status(self) -> Mapping[str, Any]:
        self._connected(self._warn_of_leftovers)
        slot = self._connected(partial(Slot.find, name=self._slot))
        lsns = [one["lsn"] for one in self._request.positions if "lsn" in one]
        status = {"slot": self._slot, "publication": self._publication}
        if slot is None or slot.is_invalid:
            return status | {"status": "invalid" if slot else "missing" if lsns else "not made yet"}
        return status | {
            "status": "idle" if slot.holder is None else "in use",
            "lag_bytes": max(slot.end - min(lsns, default=slot.confirmed or slot.end), 0),
            "retained_wal_bytes": slot.end - (slot.oldest or slot.end),
        }

    def remove(self) -> Sequence[str]:
        return self._connected(lambda dialect: list(self._remove(dialect)), writes=True)

    def close(self) -> None:
        """A slot that was made for loads which have all failed would hold the log for nothing."""
        self._give_up()
        if self._is_unused:
            with suppress(sa.exc.DBAPIError, ValueError):
                self.remove()
        elif self._confirmed:
            self._advance()

    def _read(self, subscribers: Mapping[str, Subscriber], are_all: bool) -> Mapping[str, Changes]:
        """Look at the catalogue, and read the log up to that moment; again, until the two agree."""
        exact = False
        while True:
            self._release()
            if not self._is_checked:  # On a server that lacks something, there is no moment.
                self._connected(partial(self._checked, subscribers))
                self._connected(partial(Slot.released, name=self._slot))
                self._is_checked = True
            moment = self._exact_moment() if exact else self._enter(moments.now(self._engine))
            current = self._round(subscribers, moment.dialect)
            if statements := current.statements(prunes=are_all):
                self._release()
                self._connected(partial(_run_all, statements), writes=True)
                continue
            self._has_standbys = bool(moment.dialect.row(_STANDBYS)[0])
            if not exact and (exact := self._can_load(current, moment.dialect)):
                continue
            if (backlog := self._follow(current, moment)) is None:
                continue
            current.examine(backlog, moment)
            if not exact and (exact := self._can_load(current, moment.dialect)):
                continue
            changes = current.changes(backlog, moment, self._names())
            for warning in current.warnings(backlog):
                self._request.warn(warning)
            self._reached, self.lag_bytes = backlog.end, max(moment.lsn - backlog.end, 0)
            self.caught_up = backlog.end >= moment.lsn and not current.has_put_off_a_load
            if not any(one.why_whole for one in changes.values()):
                self._release()  # A snapshot keeps the server from vacuuming.
            return changes

    def _follow(self, current: Round, moment: Moment) -> Backlog | None:
        """Read up to `moment`. None if a table was created or altered after it."""
        if (start := current.start) is None:
            self._receiver.close()
            return self._backlog_from(moment.lsn)
        backlog, before = self._backlog_from(start), set(self._receiver.seen)
        if not self._receiver.is_open:
            Slot.released(moment.dialect, self._slot)
        may_end_early = not (moment.is_exact or current.has_changed)
        self._receiver.read(
            backlog, moment.lsn, lambda: may_end_early and _is_full(backlog) and not backlog.unsent
        )
        if backlog.end < moment.lsn and backlog.unsent:  # They were in its last block.
            self._receiver.read(backlog, moment.lsn, lambda: False)
        # Had another moved the slot just before we took it, the server would have skipped ahead.
        require_unbroken(Slot.find(moment.dialect, self._slot), self._slot, start)
        return backlog if current.knows(self._receiver.seen - before) else None

    def _backlog_from(self, start: int) -> Backlog:
        """The one that there is, if it has changes from `start` on. Otherwise an empty one."""
        old = self._backlog
        if old is not None and (old.start <= start < old.end or old.start == start):
            return old
        if old is None or old.end != start:
            self._receiver.close()
        if old is not None:
            old.close()
        self._backlog = Backlog(start)
        return self._backlog

    def _round(self, subscribers: Mapping[str, Subscriber], dialect: Dialect) -> Round:
        return Round(subscribers, dialect, self._slot, self._publication, self._descriptions)

    def _checked(self, subscribers: Mapping[str, Subscriber], dialect: Dialect) -> Round:
        """Raise ValueError with all that the server lacks."""
        if dialect.row("SELECT pg_is_in_recovery()")[0]:
            raise ValueError("this server is a standby; connect to the primary")
        slot, problems = Slot.find(dialect, self._slot), [*server_problems(dialect)]
        positions = (one.position or {} for one in subscribers.values())
        for former in {one["slot"] for one in positions if "lsn" in one} - {self._slot}:
            if slot is None:
                cause = f"the saved positions are of the slot {quoted(former)}"
                raise ValueError(f"{cause}; name that one again, or {RELOAD}")
        problems += (current := self._round(subscribers, dialect)).problems()
        if slot is None and current.needs_exact_moment:
            problems += filter(None, [lack_of_slots(dialect)])
        if problems:
            raise ValueError("\n  ".join(problems))
        if slot and not (
            self._owns_slot or self._request.positions or signed_for(dialect, slot.name)
        ):
            self._request.warn(
                f"the slot {quoted(slot.name)} is there already, and a run discards what it holds; "
                "make sure that no other program reads it"
            )
        self._warn_of_leftovers(dialect)
        return current

    def _warn_of_leftovers(self, dialect: Dialect) -> None:
        ours = self._slot, self._publication
        for warning in leftovers.find(dialect, self._family, self._former, *ours):
            self._request.warn(warning)

    def _can_load(self, current: Round, dialect: Dialect) -> bool:
        """Whether an exact moment is wanted. With no slot to spare, those that want it fail."""
        if current.needs_exact_moment:
            slot = Slot.find(dialect, self._slot)
            if slot and not slot.is_invalid and (lack := lack_of_slots(dialect)):
                current.refuse_loads(lack)
        return current.needs_exact_moment

    def _exact_moment(self) -> Moment:
        """Only making a slot gives one: ours if that is missing, and otherwise a temporary one."""

        def ready(dialect: Dialect) -> tuple[bool, str]:
            if (slot := Slot.find(dialect, self._slot)) is not None and slot.is_invalid:
                slot.drop(dialect)  # No subscriber has a position, or the run would have stopped.
            if lack := lack_of_slots(dialect):
                raise ValueError(lack)
            return slot is None or slot.is_invalid, moments.clock(dialect)

        is_missing, began = self._connected(ready)
        name = self._slot if is_missing else f"{PREFIX}snapshot_{secrets.token_hex(4)}"
        with closing(Replication(self._engine)) as replication:
            lsn, snapshot = replication.create_slot(name, self._waiting, temporary=not is_missing)
            if is_missing:
                self._owns_slot = self._is_new = True
            moment = self._enter(moments.of_slot(self._engine, lsn, snapshot, began))
            if not is_missing:
                replication.drop_slot(name)
        return moment

    def _waiting(self, seconds: float) -> None:
        if self._request.stopping() and seconds > 1:
            raise KeyboardInterrupt
        if seconds > _QUIET_SECONDS:
            self._request.notify(
                "a snapshot is waiting for older transactions to end; pg_stat_activity lists them"
            )

    def _names(self) -> dict[str, Any]:
        return {"slot": self._slot, "publication": self._publication, "own_slot": self._owns_slot}

    def _advance(self) -> None:
        """A failure loses nothing, since the positions are in the outputs."""
        try:
            with self._connection() as dialect:
                if slot := Slot.released(dialect, self._slot):
                    slot.advance(dialect, self._confirmed)
        except (sa.exc.DBAPIError, ValueError) as error:
            if not (self._request.endless and is_transient(error)):
                reason, lsn = explain(error) or error, spelt_lsn(self._confirmed)
                self._request.warn(f"the slot was not moved on to {lsn}: {reason}")

    def _remove(self, dialect: Dialect) -> Iterator[str]:
        slot, name = Slot.released(dialect, self._slot), quoted(self._slot)
        if slot is not None and slot.suits and self._owns_slot:
            slot.drop(dialect)
            yield f"dropped the slot {name}"
        elif slot is not None and slot.suits:
            self._request.warn(
                f"ETLRelay may not have made it, but {leftovers.in_words(self._slot, [])}"
            )
        for publication in signed_for(dialect, self._slot):
            dialect.run(f"DROP PUBLICATION {dialect.quote(publication)}")
            yield f"dropped the publication {quoted(publication)}"
        self._warn_of_leftovers(dialect)

    def _enter(self, moment: Any) -> Moment:
        entered: Moment = self._held.enter_context(moment)
        return entered

    def _release(self) -> None:
        with suppress(sa.exc.DBAPIError):  # The server may have closed it long ago.
            self._held.close()

    def _give_up(self) -> None:
        self._release()
        self._receiver.close()
        if self._backlog is not None:
            self._backlog.close()
        self._backlog = None

    @contextmanager
    def _connection(self, *, writes: bool = False) -> Iterator[Dialect]:
        with self._engine.begin() as connection:
            if writes:  # An account that only reads is often made read-only by default.
                connection.exec_driver_sql("SET TRANSACTION READ WRITE")
            (dialect := dialect_for(connection)).limit_waiting()
            yield dialect

    def _connected(self, work: Callable[[Dialect], T], *, writes: bool = False) -> T:
        def attempt() -> T:
            with self._connection(writes=writes) as dialect:
                return work(dialect)

        return retrying(attempt, 1)


def _is_full(backlog: Backlog) -> bool:
    return backlog.size > _ROUND_BYTES


def _run_all(statements: Sequence[str], dialect: Dialect) -> None:
    for statement in statements:
        dialect.run(statement)
