"""The values that the log leaves out: large ones that an update did not touch, and generated ones.

A large value is that of an earlier event of its row, or else the one that the row still has in a
snapshot. If a later event has replaced it before that snapshot, nothing has it, and it stays
`UNSENT`. So a row's last version is always complete, provided the events reach the snapshot.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import as_array
from etlrelay_arrow.values import concat
from etlrelay_sql.cdc.backlog import BATCH_BYTES, KIND, XID, column, with_columns
from etlrelay_sql.cdc.moment import Moment
from etlrelay_sql.cdc.pgoutput import INSERT, NEW, OLD, TRUNCATE, UNSENT, UPDATE
from etlrelay_sql.cdc.survey import Attribute, Facts
from etlrelay_sql.errors import driver_errors

Events = Callable[..., Iterator[pa.Table]]
"""Gives batches of one table's events, and with `backwards` the last batch first."""

_VALUE, _AT_KEY, _REPLACED = range(3)
_Origin = tuple[int, Any]
_FIRST_SLICE = 16


class Completer:
    """Fills in the `large` and the `generated` columns. Afterwards, see `has_missed`."""

    def __init__(
        self,
        table: Facts,
        moment: Moment,
        large: Collection[str],
        generated: Collection[str],
        *,
        may_ask: bool,
    ) -> None:
        self._table, self._moment, self._generated = table, moment, generated
        self._attributes = {one.name: one for one in table.attributes}
        self._large = sorted(large) if table.identity else []
        self._may_look_up = self._may_compute = may_ask
        self.has_missed = bool(large) and not table.identity
        """Whether a value was not where it should be, as after a change to the table."""

    def completed(self, events: Events) -> Iterator[pa.Table]:
        """The events, in batches that stay small although they have grown."""
        with closing(_Origins()) as origins:
            concerned = self._concerned(events())
            for batch in events(backwards=True) if self._large else ():
                self._trace_back(batch, concerned, origins)
            size = _FIRST_SLICE
            for batch in events():
                matters = self._touching(batch, concerned) if self._large else pa.array([])
                start = 0
                while start < batch.num_rows:
                    part = batch.slice(start, size)
                    for name in self._large:
                        part = self._with_large(part, name, matters[start : start + size], origins)
                    for name in self._generated:
                        part = self._with_generated(part, name)
                    yield part
                    start += part.num_rows
                    size = max(1, min(size * 8, BATCH_BYTES * part.num_rows // (2 * part.nbytes)))

    def _keys(self, batch: pa.Table) -> tuple[pa.Array, pa.Array]:
        """Each row's identity before the event, and after it."""
        before, after = (
            concat(*(column(batch, side + name) for name in self._table.identity), separator="\0")
            for side in (OLD, NEW)
        )
        return pc.coalesce(before, after), after

    def _concerned(self, batches: Iterable[pa.Table]) -> pa.Array:
        """The keys that any row has had while a value of it was not sent."""
        found = [pa.array([], pa.string())]
        for batch in batches if self._large else ():
            for name in self._large:
                unsent = column(batch, UNSENT + name, pa.bool_())
                keys = pa.concat_arrays([side.filter(unsent) for side in self._keys(batch)])
                found.append(pc.unique(keys))
        return pc.unique(pa.chunked_array(found))

    def _touching(self, batch: pa.Table, keys: pa.Array) -> pa.Array:
        before, after = self._keys(batch)
        return pc.or_(*(pc.is_in(side, keys) for side in (before, after)))

    def _rows(self, batch: pa.Table, name: str) -> Iterator[tuple[int, str, str, bool | None]]:
        parts = as_array(batch[KIND]), *self._keys(batch), column(batch, UNSENT + name, pa.bool_())
        return zip(*(part.to_pylist() for part in parts), strict=True)

    def _trace_back(self, batch: pa.Table, concerned: pa.Array, origins: "_Origins") -> None:
        """Note under which key the snapshot has the value that each row had before these events."""
        batch = batch.filter(self._moment.sees(as_array(batch[XID])))
        self._may_look_up &= TRUNCATE not in pc.unique(batch[KIND]).to_pylist()
        batch = batch.filter(self._touching(batch, concerned))
        for name in self._large:
            for kind, before, after, unsent in reversed(list(self._rows(batch, name))):
                if unsent and before != after:
                    origins.set(name, before, origins.get(name, after))
                elif not unsent and kind != INSERT:
                    origins.set(name, before, (_REPLACED, None))

    def _with_large(
        self, part: pa.Table, name: str, matters: pa.Array, origins: "_Origins"
    ) -> pa.Table:
        rows, found = part.filter(matters), list[_Origin]()
        sent = column(rows, NEW + name).to_pylist()
        for (_, before, after, unsent), value in zip(self._rows(rows, name), sent, strict=True):
            found.append(origins.get(name, before) if unsent else (_VALUE, value))
            if after is not None and not (unsent and before == after):
                origins.set(name, after, found[-1])
        stored = self._looked_up(name, list({key for state, key in found if state == _AT_KEY}))
        values = [stored.get(value) if state == _AT_KEY else value for state, value in found]
        filled = pc.replace_with_mask(
            column(part, NEW + name), matters, pa.array(values, pa.string())
        )
        unsent = pc.and_(column(part, UNSENT + name, pa.bool_()), filled.is_null())
        return with_columns(part, {NEW + name: filled, UNSENT + name: unsent})

    def _looked_up(self, name: str, keys: Sequence[str]) -> dict[str, str]:
        if not (keys and self._may_look_up):
            return {}
        identity, quote = [self._attributes[n] for n in self._table.identity], self._quote
        found = dict[str, str]()
        if name in self._attributes:
            same = " AND ".join(
                f"t.{quote(one.name)} = given.c{n}" for n, one in enumerate(identity)
            )
            query = f"SELECT place, {_text(f't.{quote(name)}')} FROM ({_given(identity)}) AS given"
            parts = [list(part) for part in zip(*(key.split("\0") for key in keys), strict=True)]
            rows = self._ask(f"{query} JOIN {self._table.name} t ON {same}", parts)
            found = {keys[place - 1]: value for place, value in rows if value is not None}
        self.has_missed |= len(found) < len(keys)
        return found

    def _with_generated(self, part: pa.Table, name: str) -> pa.Table:
        """The server computes it again, from the values that the row had then."""
        own, inputs = self._table.generated[name], self._table.inputs_of(name)
        due = known = pc.is_in(as_array(part[KIND]), pa.array([INSERT, UPDATE], pa.uint8()))
        for one in inputs:
            known = pc.and_not(known, column(part, UNSENT + one.name, pa.bool_()).fill_null(False))
        values = [column(part, NEW + one.name).filter(known).to_pylist() for one in inputs]
        named = "".join(f", c{n} AS {self._quote(one.name)}" for n, one in enumerate(inputs))
        rows = f"SELECT place AS _etlrelay_place{named} FROM ({_given(inputs)}) AS given"
        result = _text(f"CAST({own.expression} AS {own.declared})")
        query = f"SELECT {result} FROM ({rows}) AS named ORDER BY _etlrelay_place"
        asks = known.true_count and self._may_compute
        computed = self._ask(query, values or [[""] * known.true_count]) if asks else []
        if len(computed) < known.true_count:
            known, self.has_missed, self._may_compute = pc.and_(known, False), True, False
        texts = pa.array([text for (text,) in computed], pa.string())
        filled = pc.replace_with_mask(pa.nulls(len(part), pa.string()), known, texts)
        return with_columns(part, {NEW + name: filled, UNSENT + name: pc.and_not(due, known)})

    def _quote(self, name: str) -> str:
        return self._moment.dialect.quote(name)

    def _ask(self, query: str, arrays: Sequence[list[Any]]) -> list[Any]:
        """No rows if the server refuses the query, as it may a value of a column's earlier type."""
        connection = self._moment.dialect.connection
        driver: Any = connection.connection.driver_connection
        with (
            suppress(sa.exc.DataError, sa.exc.ProgrammingError, sa.exc.IntegrityError),
            connection.begin_nested(),
            driver_errors(connection),
            psycopg.RawCursor(driver) as cursor,
        ):
            return cursor.execute(query, arrays).fetchall()
        return []


def _given(columns: Sequence[Attribute]) -> str:
    """A query of `place`, `c0`, `c1` and so on, from a parameter for each: its values as text."""
    numbers = range(max(len(columns), 1))
    arrays = ", ".join(f"CAST(${n + 1} AS text[])" for n in numbers)
    typed = "".join(
        f", CAST(t{n} AS {one.declared}){f' COLLATE {one.collation}' * bool(one.collation)} AS c{n}"
        for n, one in enumerate(columns)
    )
    names = ", ".join(f"t{n}" for n in numbers)
    return f"SELECT place{typed} FROM unnest({arrays}) WITH ORDINALITY AS sent ({names}, place)"


def _text(value: str) -> str:
    """As the log spells it, which a cast to text does not for every type."""
    return f"CASE num_nulls({value}) WHEN 0 THEN format('%s', {value}) END"


class _Origins:
    """For a column and a row's key, where the value is. It is on disk, as there may be millions."""

    def __init__(self) -> None:
        self._file = sqlite3.connect("")
        self._file.execute("CREATE TABLE origins (place PRIMARY KEY, state, value)")

    def get(self, name: str, key: str) -> _Origin:
        query = "SELECT state, value FROM origins WHERE place = ?"
        found: _Origin | None = self._file.execute(query, [f"{name}\0{key}".encode()]).fetchone()
        if found is None:
            return _AT_KEY, key
        return found[0], None if found[1] is None else found[1].decode()

    def set(self, name: str, key: str, origin: _Origin) -> None:
        value = None if origin[1] is None else origin[1].encode()
        row = f"{name}\0{key}".encode(), origin[0], value
        self._file.execute("REPLACE INTO origins VALUES (?, ?, ?)", row)

    def close(self) -> None:
        self._file.close()
