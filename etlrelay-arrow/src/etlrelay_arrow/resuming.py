"""A cursor on records, whose times may be text and whose filter may leave out its own bound."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import match_names
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import Chunk, ReadRequest
from etlrelay.types import is_text
from etlrelay_arrow.contracts import conform, convert
from etlrelay_arrow.cursors import Cursor, CursorOptions, Progress, canonical
from etlrelay_arrow.jsontext import encode
from etlrelay_arrow.values import NAIVE, PLAIN, concat, text_of

__all__ = ["Resuming"]

FORMAT_VERSION = 1
_ZONED = pa.timestamp("us", "UTC")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])[\d:.]+(Z|[+-][\d:]+)?)?")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_FIXED_WIDTH = re.compile(r"0\d+|(19|20)\d\d[01]\d[0-3]\d(\d{6})?")  # Such as 007 and 20260102.
_RECORD = "etlrelay.record"
_NULL_FIELDS = r'"(?:[^"\\]|\\.)*":null|,'


class Resuming:
    """Tells one run's new records from those that earlier runs have had.

    With `sparse`, chunks may differ in their columns, and a missing one counts as null. `wording`
    is a hash of what is asked for, of which a change is warned of.
    """

    def __init__(
        self,
        options: CursorOptions,
        key: Sequence[str],
        request: ReadRequest,
        *,
        sparse: bool = False,
        wording: str = "",
    ) -> None:
        self._sparse = sparse
        self._options, self._request, stored = options, request, dict(request.position or {})
        if stored.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise ValueError("its position was stored by a later ETLRelay; upgrade")
        self._spelling: str | None = stored.get("spelling")
        self._names = [options.column, *key]
        self._progress = Progress(
            Cursor(options.column, options.lookback, key, "", (), wording), stored
        )
        if self._progress.reworded:
            request.warn("its query has changed, but the cursor stays; see --full-refresh")
        self._counts: bool | None = stored["kind"] == "number" if "kind" in stored else None
        self._any_came = False
        self._greatest: list[str] = stored.get("greatest", [])
        """The last two values of a cursor of plain text, from which no step can be taken back."""
        first = options.column.partition(".")[0]
        if request.contract and not match_names([options.column, first], request.contract.names):
            raise ValueError(f"cursor: the contract has no field {quoted(first)}; add it")
        self.types: Mapping[str, Any] | None = stored.get("types")
        """What the last run gave to `position`."""

    def bound(self) -> Any:
        """A step before the first value that is needed, in the type that the records have."""
        since = self._progress.since
        if isinstance(since, Decimal):
            return math.ceil(since) - 1
        if isinstance(since, str):
            return next((text for text in self._greatest if text < since), None)
        if self._spelling or not isinstance(since, date):
            return self.parameter()
        step = timedelta(seconds=1) if isinstance(since, datetime) else timedelta(days=1)
        return since - step if since.year > 1 else None

    def parameter(self, time_format: str | None = None) -> str | int | None:
        """The same for a URL, so that ties come even if the API means "after"."""
        since, given = self._progress.since, time_format
        if isinstance(since, Decimal):
            return math.ceil(since) - 1 if since > 0 else None
        if not isinstance(since, date):
            return None if since is None else str(since)
        spelling = (
            given
            or self._spelling
            or ("%Y-%m-%dT%H:%M:%SZ" if isinstance(since, datetime) else "%F")
        )
        moment = since if isinstance(since, datetime) else datetime.fromordinal(since.toordinal())
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        steps = {"unix": 1, "%S": 1, "%T": 1, "%M": 60, "%H": 3600}
        step = next((seconds for code, seconds in steps.items() if code in spelling), 86_400)
        if moment.year == 1:
            return None
        moment -= timedelta(seconds=step)
        per_second = {"unix": 1, "unix_ms": 1000}.get(spelling)
        return (
            math.floor(moment.timestamp()) * per_second if per_second else moment.strftime(spelling)
        )

    def fresh(self, chunk: Chunk) -> Chunk:
        """The records of `chunk` that are new."""
        if not chunk.table.num_rows:
            return chunk
        table, contract, self._any_came = chunk.table, self._request.contract, True
        if contract is not None:
            theirs = match_names(contract.names, table.column_names)
            fields = tuple(field for field in contract.fields if field.name in theirs)
            table = pa.table({field.name: table[theirs[field.name]] for field in fields})
            table = conform(table, replace(contract, fields=fields, judge=None), chunk.spelling)[0]
        columns = {name: _comparable(as_array(table[name])) for name in table.column_names}
        columns = {_RECORD: _as_one(columns)} if self._sparse else columns
        columns |= {name: _at(table, name) for name in self._names}
        columns[self._options.column] = self._ordered(columns[self._options.column], chunk)
        return chunk.only(self._progress.fresh(pa.table(columns)))

    def position(self, types: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """After the last chunk: where the next run starts."""
        if self._any_came and (warning := self._progress.shortfall()):
            self._request.warn(warning)
        ours = {"format_version": FORMAT_VERSION, "spelling": self._spelling, "types": types}
        greatest = {"greatest": self._greatest} if self._greatest else {}
        return self._progress.position() | ours | greatest

    def _ordered(self, values: pa.Array, chunk: Chunk) -> pa.Array:
        """Text that is a time or a number is compared as one, since "99" comes after "100"."""
        if values.null_count == len(values):
            return values
        if self._spelling is None:
            self._spelling = self._spelling_of(chunk, values.is_valid())
        if not is_text(values.type):
            return values
        if self._spelling:
            return pc.coalesce(
                convert(values, _ZONED, PLAIN), convert(values, NAIVE, PLAIN).cast(_ZONED)
            )
        first = values.drop_null()[0].as_py()
        if self._counts is None:
            self._counts = bool(_NUMBER.fullmatch(first)) and not _FIXED_WIDTH.fullmatch(first)
        if self._counts:
            return convert(values, pa.decimal256(60, 20), PLAIN)
        if self._options.lookback or re.match(r"\d\d?[./-]\d\d?[./-]|\w{3},? \d", first):
            name = quoted(self._options.column)
            raise ValueError(f"cursor: {name} is text that is no ISO 8601 time, so it has no order")
        last = values.drop_null().unique().sort()[-2:].to_pylist()
        self._greatest = sorted({*self._greatest, *last})[-2:]
        return values

    def _spelling_of(self, chunk: Chunk, known: pa.Array) -> str:
        """The format of the first value as the records have it; empty if that is no time."""
        first = pc.indices_nonzero(known)[0].as_py()
        given = _at(chunk.table, self._options.column)
        sample = given[first].as_py() if is_text(given.type) else None
        found = _TIME.fullmatch(sample) if sample else None
        if found is None:
            return ""
        return "%Y-%m-%d" + (f"{found[1]}%H:%M:%S{'Z' if found[2] else ''}" if found[1] else "")


def _at(table: pa.Table, path: str) -> pa.Array:
    """A column, or with dots a field of one."""
    theirs = match_names([path], table.column_names)
    first, *rest = [theirs[path]] if theirs else path.split(".")
    if first not in table.column_names:
        raise ValueError(
            f"cursor: {no_such('field', first, table.column_names, 'records have no')}"
        )
    values = as_array(table[first])
    for name in rest:
        known = values.type.names if pa.types.is_struct(values.type) else ()
        if name not in known:
            raise ValueError(f"cursor: {no_such('field', name, known, f'{first} has no')}")
        values = pc.struct_field(values, [name])
    return values


def _comparable(values: pa.Array) -> pa.Array:
    """A record has not changed just because other records have brought it a field that is null."""
    if not pa.types.is_nested(values.type):
        return values
    return pc.replace_substring_regex(text_of(values), _NULL_FIELDS, "")


def _as_one(columns: Mapping[str, pa.Array]) -> pa.Array:
    """Each record as a text of the values that it has."""
    texts = {name: encode(canonical(columns[name]), strict=False) for name in sorted(columns)}
    cells = (concat(f"{name}=", text, ",") for name, text in texts.items())
    return pc.binary_join_element_wise(*cells, "", null_handling="replace")
