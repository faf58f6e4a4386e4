"""Comparing the rows that a mirror should have with those that it has, in bounded memory.

Each row becomes text in which equal values of any two systems look alike. Rows are counted up for
the source and down for the mirror, in piles that are split by key until each fits in memory.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from decimal import Context, Decimal
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.types import is_binary, is_number, is_text
from etlrelay_arrow.contracts import convert, each_distinct
from etlrelay_arrow.hexadecimal import to_hex
from etlrelay_arrow.jsontext import encode, encode_rows
from etlrelay_arrow.spool import read_tables, write_table
from etlrelay_arrow.values import PLAIN, text_of

SHOWN = 10
_PILE_BYTES, _BITS, _MOST_SPLITS = 16 * 1024 * 1024, 5, 12
_REJECTED = "rejected"
_EXACT = Context(prec=1000)


@dataclass
class Differences:
    """Counts of rows, and the `first` few with their `key`, their `kind` and any `columns`."""

    missing: int = 0
    extra: int = 0
    changed: int = 0
    rejected: int = 0
    """Rows whose last good version is in the mirror. They are no difference."""
    first: list[dict[str, Any]] = field(default_factory=list)


class Comparison:
    """`add` the rows of both sides, and then ask for the `differences`."""

    def __init__(self, source: pa.Schema, mirror: pa.Schema, key: Sequence[str]) -> None:
        """With no key, a row is its own."""
        self._schemas, self._key = {1: mirror, -1: source}, list(key)
        self._names = source.names
        self._pile = tempfile.TemporaryFile()  # noqa: SIM115
        self.rows = {1: 0, -1: 0}

    def add(self, table: pa.Table, sign: int) -> None:
        """Take rows of the source with the sign 1, or of the mirror with -1."""
        if not table.num_rows:
            return
        other = self._schemas[sign]
        texts = pa.table({n: _alike(as_array(table[n]), other.field(n).type) for n in self._names})
        rows = encode_rows(texts)
        keys = encode_rows(texts.select(self._key)) if self._key else rows
        self._store(keys, rows if self._key else pa.repeat(pa.scalar(""), len(rows)), sign)
        self.rows[sign] += table.num_rows

    def excuse(self, keys: pa.Table) -> None:
        """Take the keys of rejected rows."""
        types = self._schemas[1]
        texts = {n: _alike(as_array(keys[n]), types.field(n).type) for n in self._key}
        self._store(encode_rows(pa.table(texts)), pa.repeat(pa.scalar(_REJECTED), len(keys)), 1)

    def _store(self, keys: pa.Array, rows: pa.Array, sign: int) -> None:
        hashes = pa.array(map(hash, keys.to_pylist()), pa.int64())
        counts = pa.repeat(pa.scalar(sign), len(rows))
        write_table(self._pile, _netted(pa.table([hashes, keys, rows, counts], _COLUMNS)))

    def differences(self, *, may_have_extra: bool) -> Differences:
        found = Differences()
        for pile in _small_piles(self._pile):
            by_key: dict[str, list[tuple[str, int]]] = {}
            for row in _netted(pile).to_pylist():
                by_key.setdefault(row["key"], []).append((row["row"], row["count"]))
            for key in sorted(by_key, key=_order):
                self._note(key, by_key[key], found, may_have_extra)
            found.first = sorted(found.first, key=lambda one: _order(json.dumps(one["key"])))[
                :SHOWN
            ]
        return found

    def close(self) -> None:
        self._pile.close()

    def _note(
        self, key: str, rows: list[tuple[str, int]], found: Differences, may_have_extra: bool
    ) -> None:
        if any(row == _REJECTED for row, _ in rows):
            rows = [(row, count) for row, count in rows if row != _REJECTED]
            if sum(abs(count) for _, count in rows) == 1 and rows[0][1] < 0:
                found.rejected += 1
                return
        lacking = sum(count for _, count in rows if count > 0)
        surplus = -sum(count for _, count in rows if count < 0)
        changed = min(lacking, surplus)
        extra = 0 if may_have_extra else surplus - changed
        found.changed += changed
        found.missing += lacking - changed
        found.extra += extra
        if lacking or extra:
            kind = "changed" if changed else "missing" if lacking else "extra"
            versions = [json.loads(row) for row, _ in rows] if changed else []
            columns = [n for n in self._names if len({row.get(n) for row in versions}) > 1]
            found.first.append({"key": json.loads(key), "kind": kind, "columns": columns})


_COLUMNS = ["hash", "key", "row", "count"]


def _order(key: str) -> tuple[int, str]:
    """Shorter first, so that numbers sort as numbers."""
    return len(key), key


def _netted(table: pa.Table) -> pa.Table:
    """Each different row once, unless the two sides have it equally often."""
    summed = table.group_by(_COLUMNS[:3], use_threads=False).aggregate([("count", "sum")])
    summed = summed.select([*_COLUMNS[:3], "count_sum"]).rename_columns(_COLUMNS)
    return summed.filter(pc.not_equal(summed["count"], 0))


def _small_piles(pile: IO[bytes], splits: int = 0) -> Iterator[pa.Table]:
    size = pile.tell()
    pile.seek(0)
    if size <= _PILE_BYTES or splits == _MOST_SPLITS:
        yield from [pa.concat_tables(read_tables(pile))] if size else []
        return
    with ExitStack() as stack:
        parts = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(2**_BITS)]
        for table in _blocks(pile):
            numbers = pc.bit_wise_and(pc.shift_right(table["hash"], splits * _BITS), 2**_BITS - 1)
            for number in pc.unique(numbers).to_pylist():
                write_table(parts[number], table.filter(pc.equal(numbers, number)))
        pile.truncate(0)
        for part in parts:
            yield from _small_piles(part, splits + 1)


def _blocks(pile: IO[bytes]) -> Iterator[pa.Table]:
    """Its tables, joined up, since each split makes them 32 times smaller."""
    held, size = [], 0
    for table in read_tables(pile):
        held.append(table)
        if (size := size + table.nbytes) >= _PILE_BYTES // 2:
            yield pa.concat_tables(held).combine_chunks()
            held, size = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _alike(values: pa.Array, other: pa.DataType) -> pa.Array:
    """`values` as text, spelt as the other side's are if that holds them in the type `other`."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    types = (values.type, other)
    if any(pa.types.is_nested(dtype) or dtype == pa.json_() for dtype in types):
        spelt = (
            text_of(values) if is_text(values.type) or values.type == pa.json_() else encode(values)
        )
        return each_distinct(spelt, pa.string(), _plain_json)
    if is_binary(values.type):
        return to_hex(values)
    if is_text(other) or is_text(values.type):
        return text_of(values)
    if pa.types.is_boolean(values.type) and is_number(other):
        values = values.cast(pa.int8())
    if any(map(pa.types.is_floating, types)) and is_number(values.type):
        floats = pc.add(convert(values, pa.float64(), PLAIN), 0.0)  # Some databases have no -0.0.
        return pc.coalesce(text_of(floats), text_of(values))
    if pa.types.is_decimal(values.type) or pa.types.is_temporal(values.type):
        return pc.replace_substring_regex(
            text_of(values), r"(\.\d*[1-9])0*(Z?)$|\.0*(Z?)$", r"\1\2\3"
        )
    return text_of(values)


def _plain_json(text: str) -> str:
    """Databases reorder keys, and respell numbers and spaces."""

    def number(digits: str) -> list[str]:
        return ["\0", str(_EXACT.plus(Decimal(digits)).normalize(_EXACT))]

    try:
        return json.dumps(json.loads(text, parse_int=number, parse_float=number), sort_keys=True)
    except (ValueError, RecursionError):
        return text
