"""Decoding numbers and dates that JSON records hold as strings in a local format."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import Contract, Spelling
from etlrelay.plugins import Chunk
from etlrelay.types import is_number
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.contracts import cast_plainly
from etlrelay_arrow.conventions import Conventions, ambiguous, date_order, orders_shown
from etlrelay_json.records import Block

SPELLING = Spelling(base64=True)
_POINT = Conventions(SPELLING, ".")


def decode_blocks(
    blocks: Iterable[Block],
    parse: Callable[[Block], Chunk],
    contract: Contract,
    notify: Callable[[str], None],
) -> Iterator[Chunk]:
    """A chunk for each block, with dates read day-first or month-first as their column shows.

    While a date such as 03/04/2026 is in doubt, blocks wait in a temporary file.
    """

    def prepare(block: Block) -> tuple[Block, Chunk, pa.Table]:
        chunk = parse(block)
        return block, chunk, _with_plain_dates_typed(chunk.table, contract)

    def waited() -> Iterator[Chunk]:
        for chunk in map(parse, _drain(waiting)):
            yield _rewritten(chunk, _still_text(chunk.table, contract), orders.conventions)

    orders, waiting = _DateOrders(contract, notify), None
    with ExitStack() as stack:
        for block, chunk, typed in stack.enter_context(closing(ordered_map(prepare, blocks))):
            orders.look_at(typed)
            if orders.in_doubt():
                waiting = waiting or stack.enter_context(tempfile.TemporaryFile())
                pickle.dump(block, waiting)
                continue
            yield from waited()
            yield _rewritten(chunk, _still_text(typed, contract), orders.conventions)
        orders.finish()
        yield from waited()


def decode_message_strings(chunk: Chunk, contract: Contract) -> Chunk:
    """Messages give no evidence of a date order, so a date such as 03/04/2026 stays text."""
    return _rewritten(chunk, _still_text(chunk.table, contract), _POINT)


def _rewritten(chunk: Chunk, types: Mapping[str, pa.DataType], conventions: Conventions) -> Chunk:
    """`chunk` with the numbers and dates in these columns of text written plainly.

    A column that is already plain is left alone, as format version 1's retry hash covers chunks.
    """
    table = chunk.table
    for name, dtype in types.items():
        values = conventions.decode(table.select([name]), {name: dtype})[0][name]
        if values.type != pa.string():
            continue
        if is_number(dtype):
            # 1.234 is a number as JSON writes them, but 1,234 has two readings.
            values = pc.if_else(ambiguous(table[name]), table[name], values)
        if not values.equals(table[name]):
            table = table.set_column(table.column_names.index(name), name, values)
    return replace(chunk, table=table)


class _DateOrders:
    """The evidence so far, for each column, of whether the day or the month comes first."""

    def __init__(self, contract: Contract, notify: Callable[[str], None]) -> None:
        self.conventions, self._notify = _POINT, notify
        self._undecided = {
            field.name: set[str]()
            for field in contract.fields
            if pa.types.is_date(field.type) or pa.types.is_timestamp(field.type)
        }
        self._with_plain_dates = set[str]()

    def look_at(self, table: pa.Table) -> None:
        for name, shown in list(self._undecided.items()):
            values = table[name]
            if values.type == pa.string():
                shown |= orders_shown(as_array(values))
                values = values.filter(pc.match_substring_regex(values, r"^\d{4}-"))
            if values.null_count < len(values):
                self._with_plain_dates.add(name)
            if shown & {"day", "month"}:
                self._decide(name)

    def in_doubt(self) -> bool:
        return any(self._undecided.values())

    def finish(self) -> None:
        for name in list(self._undecided):
            self._decide(name)

    def _decide(self, name: str) -> None:
        shown, has_plain = self._undecided.pop(name), name in self._with_plain_dates
        if order := date_order(name, shown, self._notify, has_plain_dates=has_plain):
            orders = {**self.conventions.orders, name: order}
            self.conventions = replace(self.conventions, orders=orders)


def _still_text(table: pa.Table, contract: Contract) -> Mapping[str, pa.DataType]:
    return {
        field.name: field.type
        for field in contract.fields
        if (is_number(field.type) or pa.types.is_temporal(field.type))
        and table[field.name].type == pa.string()
    }


def _with_plain_dates_typed(table: pa.Table, contract: Contract) -> pa.Table:
    """Cast the date columns that are wholly in ISO form, so that they need no more checks."""
    for name, dtype in _still_text(table, contract).items():
        if pa.types.is_temporal(dtype):
            with suppress(pa.ArrowInvalid):
                typed = cast_plainly(as_array(table[name]), dtype, SPELLING)
                table = table.set_column(table.column_names.index(name), name, typed)
    return table


def _drain(file: IO[bytes] | None) -> Iterator[Block]:
    if file is None:
        return
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
    file.seek(0)
