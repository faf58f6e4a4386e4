"""Incremental reads: using a cursor column to read only the rows that no earlier run has read.

Resuming just after the greatest value would skip rows that tie with it, or that commit late. So
each run reads the last stretch again, and recognizes the rows that it has seen there by their
hashes. With a key, a row has two hashes: one of its key and cursor value, and one of all its
values.
"""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import ROUND_CEILING, Context, Decimal
from itertools import zip_longest
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator

from etlrelay.columns import as_array, null_where
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Options, Text, microseconds
from etlrelay.types import is_number, is_text, type_name
from etlrelay_arrow.contracts import convert
from etlrelay_arrow.jsontext import encode_rows
from etlrelay_arrow.values import NAIVE, PLAIN, UTC, WIDEST_PRECISION, in_calendar, text_of

__all__ = ["Cursor", "CursorOptions", "Progress"]

Value = Any
"""A datetime, a date, a Decimal or a str, according to the cursor's kind."""

_HASH_BYTES = 8
_EXACT = Context(prec=1000)
_PARSERS: dict[str, Callable[[str], Value]] = {
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
    "date": date.fromisoformat,
    "number": Decimal,
    "text": str,
}
_START_OVER = "to start over, run with --full-refresh"


def _lookback(given: object) -> timedelta | Decimal | None:
    if isinstance(given, int | float) and not isinstance(given, bool) and 0 <= given < 1e30:
        return Decimal(str(given)) or None
    return None if given is None else timedelta(microseconds=microseconds(given))


class CursorOptions(Options):
    """How a source tells which rows are new."""

    column: Text
    """A number or a time that grows as rows are added or changed."""
    lookback: Annotated[Any, BeforeValidator(_lookback, json_schema_input_type=str | float)] = None
    """How far behind the greatest value a row may still turn up: a number, or such as `10m`."""


@dataclass(frozen=True)
class Cursor:
    """How a source resumes."""

    column: str
    """The column that grows."""
    lookback: timedelta | Decimal | None
    """How far before the greatest value a run starts."""
    key: Sequence[str]
    """The columns that tell one row from another."""
    source: str
    """A hash of what is read, compared with that in positions that were saved with no identity."""
    values: Sequence[tuple[str, str]]
    """The query's parameters that are not secret, as text."""
    wording: str
    """A hash of the query, which may be edited."""
    volatile: bool = False
    """Whether the query gives values that differ each time, such as that of now()."""


class Progress:
    """Tracks one run's cursor, starting from the saved `position`."""

    def __init__(self, cursor: Cursor, position: Mapping[str, Any] | None) -> None:
        self._cursor, stored = cursor, dict(position or {})
        if stored.get("column", cursor.column) != cursor.column:
            raise ValueError(f"the stored cursor is that of another column; {_START_OVER}")
        if stored.get("source", cursor.source) != cursor.source:
            raise ValueError(
                "the stored cursor is that of another table, database or parameter value; if the "
                f"data has moved, run etlrelay state adopt; or {_START_OVER}"
            )
        self.reworded = stored.get("wording", cursor.wording) != cursor.wording
        """Whether the query differs from that of the last run."""
        self._kind: str | None = stored.get("kind")
        self.since: Value
        """The least value that this run needs, or None for all."""
        self._last_before: Value
        self.since, self._last_before = (
            _PARSERS[self._kind](stored[name]) if self._kind else None for name in ("since", "last")
        )
        self._last, self._reached = self._last_before, self._kind is None
        self._saved_identity: list[str] = stored.get("identity", [])
        self.compared: list[str] = stored.get("compared", [])
        """The columns of each row's second hash, if it has one."""
        seen, contents = (_hashes_in(stored.get(name, "")) for name in ("seen", "contents"))
        self._seen = Counter(map(b"".join, zip_longest(seen, contents, fillvalue=b"")))
        self._identity, self._contents = self._saved_identity, self.compared
        self._recent: list[tuple[pa.Array, pa.Array]] = []

    def fresh(self, table: pa.Table) -> pa.Array:
        """A mask of the rows that no run has read. A row with a null cursor is read only once."""
        cursor, values = self._cursor, self._ordered(as_array(table[self._cursor.column]))
        self._identity = [*cursor.key, cursor.column] if cursor.key else table.column_names
        self._contents = table.column_names if cursor.key and not cursor.volatile else []
        if self.compared and (self.reworded or not set(self.compared) <= set(self._contents)):
            self._seen = Counter(element[:_HASH_BYTES] for element in self._seen.elements())
            self.compared = []  # For this run only, rows are recognized by their keys alone.
        fresh = _within(values, self.since)
        if self._seen:
            again = pc.and_(fresh, _within(values, self._last_before, comparison="less_equal"))
            hashes = self._row_hashes(table.filter(again), self._saved_identity, self.compared)
            new = map(self._is_new, hashes)
            fresh = pc.replace_with_mask(fresh, again, pa.array(new, pa.bool_()))
        if (greatest := pc.max(values).as_py() if self._kind else None) is not None:
            greatest = Decimal(str(greatest)) if self._kind == "number" else greatest
            self._reached = self._reached or bool(greatest >= self._last_before)
            self._last = greatest if self._last is None else max(self._last, greatest)
        self._remember(values, table)
        return fresh

    def shortfall(self) -> str | None:
        """After the last row: a warning if the source now ends before the saved position."""
        if self._reached:
            return None
        return (
            f"it ends before the saved position, {self._cursor.column} = {self._last_before}, and "
            f"rows below that are not read; if it was emptied or restored, {_START_OVER}"
        )

    def position(self) -> dict[str, Any]:
        """The position from which the next run starts."""
        since, last = self._next_since(), self._last
        hashes = [digest for _, digests in self._recent for digest in digests.to_pylist()]
        if not self._reached:  # The rows may be back, as on a replica that is catching up.
            hashes += self._seen.elements()
        hashes.sort()
        # If this run and the last hashed different columns, only the first hashes can be stored.
        alike = self._reached or self.compared == self._contents
        contents = b"".join(digest[_HASH_BYTES:] for digest in hashes) if alike else b""
        second = {"compared": self._contents, "contents": base64.b64encode(contents).decode()}
        place = {} if last is None else {"kind": self._kind, "since": str(since), "last": str(last)}
        return {
            "column": self._cursor.column,
            "wording": self._cursor.wording,
            **place,
            "identity": self._identity if hashes else [],
            "seen": base64.b64encode(b"".join(digest[:_HASH_BYTES] for digest in hashes)).decode(),
            **(second if contents else {}),
        }

    def _is_new(self, digest: bytes) -> bool:
        self._seen[digest] -= 1  # Counted, since rows without a key may be identical.
        return self._seen[digest] < 0

    def _remember(self, values: pa.Array, table: pa.Table) -> None:
        since, kept = self._next_since(), []
        for earlier, hashes in self._recent:
            if (still := _within(earlier, since)).true_count:
                kept.append((earlier.filter(still), hashes.filter(still)))
        recent = _within(values, since)
        hashes = self._row_hashes(table.filter(recent), self._identity, self._contents)
        self._recent = [*kept, (values.filter(recent), pa.array(hashes, pa.binary()))]

    def _next_since(self) -> Value:
        lookback = self._cursor.lookback
        since: Value = self._last
        if since is not None and isinstance(lookback, Decimal):
            since = _EXACT.subtract(since, lookback)
        elif since is not None and isinstance(lookback, timedelta):
            whole_days = timedelta(math.ceil(lookback / timedelta(1)))
            back = whole_days if self._kind == "date" else lookback
            since -= min(back, timedelta(since.toordinal() - 1))
        # Rows before the last start have no hashes, so a longer lookback takes effect gradually.
        return since if self.since is None else max(since, self.since)

    def _ordered(self, values: pa.Array) -> pa.Array:
        """The cursor's values, with null for any that Python cannot represent or order."""
        name, lookback = quoted(self._cursor.column), self._cursor.lookback
        if is_text(values.type) and isinstance(lookback, timedelta):
            naive, zoned = (convert(values, dtype, PLAIN) for dtype in (NAIVE, UTC))
            values = pc.coalesce(zoned, naive.cast(UTC))
        if values.null_count == len(values):
            return pa.nulls(len(values))
        kind = "number" if is_number(values.type) else type_name(values.type)
        if kind not in _PARSERS:
            raise ValueError(f"cursor: {name} is {kind}; use a number, a date or a timestamp")
        if self._kind not in (None, kind):
            raise ValueError(f"cursor: {name} was {self._kind}, and is {kind} now; {_START_OVER}")
        if lookback and (kind == "text" or (kind == "number") != isinstance(lookback, Decimal)):
            example = "a number" if kind == "number" else "a duration, such as 10m"
            raise ValueError(f"cursor: {name} is {kind}, so lookback has to be {example}")
        self._kind = kind
        if pa.types.is_floating(values.type):
            return null_where(values.cast(pa.float64()), pc.invert(pc.is_finite(values)))
        if getattr(values.type, "unit", None) == "ns":  # A position keeps microseconds.
            micros = pa.timestamp("us", values.type.tz and "UTC")
            values = pc.floor_temporal(values.cast(pa.timestamp("ns")), 1, "microsecond").cast(
                micros
            )
        return values if kind in ("number", "text") else in_calendar(values)

    def _row_hashes(self, table: pa.Table, key: Sequence[str], more: Sequence[str]) -> list[bytes]:
        first = self._hashes(table, key)
        return list(map(bytes.__add__, first, self._hashes(table, more))) if more else first

    def _hashes(self, table: pa.Table, names: Sequence[str]) -> list[bytes]:
        if gone := [name for name in names if name not in table.column_names]:
            raise ValueError(
                f"the cursor needs the column {quoted(gone[0])}, which is gone; "
                f"{_START_OVER}, and set a key"
            )
        rows = pa.table({name: canonical(as_array(table[name])) for name in sorted(set(names))})
        texts = encode_rows(rows, strict=False).cast(pa.binary()).to_pylist()
        return [hashlib.blake2b(text, digest_size=_HASH_BYTES).digest() for text in texts]


def _hashes_in(text: str) -> list[bytes]:
    data = base64.b64decode(text)
    return [data[at : at + _HASH_BYTES] for at in range(0, len(data), _HASH_BYTES)]


def canonical(values: pa.Array) -> pa.Array:
    """Write numbers the same way in any type, since an inferred type may differ between runs."""
    if not is_number(values.type):
        return values
    text = text_of(values)
    has_fraction = getattr(values.type, "scale", 0)
    return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".") if has_fraction else text


def _within(values: pa.Array, bound: Value, comparison: str = "greater_equal") -> pa.Array:
    """A mask of the `values` that are null, or satisfy `comparison` with `bound`."""
    dtype = values.type
    if bound is None or pa.types.is_null(dtype):
        return pa.repeat(pa.scalar(True), len(values))
    if pa.types.is_floating(dtype):
        bound = float(bound)
    elif is_number(dtype):  # In a type with room for any lookback.
        scale = getattr(dtype, "scale", 0)
        bound = bound.quantize(Decimal(1).scaleb(-scale), ROUND_CEILING, _EXACT)
        values = values.cast(pa.decimal256(WIDEST_PRECISION, scale))
    return pc.call_function(comparison, [values, pa.scalar(bound, values.type)]).fill_null(True)
