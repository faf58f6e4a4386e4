"""Making the requests of the step `fetch`."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table, list_offsets
from etlrelay.contracts import Contract, match_names
from etlrelay.plugins import (
    MAIN,
    REJECTED,
    Lookup,
    Operator,
    Output,
    ReadRequest,
    Shape,
    Violation,
    bad_rows,
    route,
)
from etlrelay_arrow.contracts import conform
from etlrelay_arrow.jsontext import flatten
from etlrelay_arrow.spool import Spool
from etlrelay_arrow.values import text_of
from etlrelay_http.bodies import RequestError
from etlrelay_http.holding import json_page
from etlrelay_http.paging import Pager
from etlrelay_http.source import Endpoint
from etlrelay_http.templates import UnusableValueError
from etlrelay_json.gathering import Gathering

logger = logging.getLogger("etlrelay.steps.fetch")

_ROWS_AT_A_TIME = 256
_UNAUTHORIZED = 401
Outcome = list[bytes] | tuple[str, str]
"""A row's records; or the code and the message of its violation."""


class Fetching(Operator):
    """With no contract, rows are held until the end, when the records' types are known."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        into: str,
        threads: int,
        lookup: Lookup,
        scratch: Path | None,
    ) -> None:
        super().__init__(shapes)
        self._into, self._lookup, self._threads = into, lookup, threads
        self._resources, self._closing = ExitStack(), threading.Event()
        self._held, self._records = Spool(scratch), Gathering()
        self._say_once = cache(partial(logger.warning, "%s: %s", lookup.options.label))

    @cached_property
    def _endpoint(self) -> Endpoint:
        endpoint: Endpoint = self._lookup.build()
        if not endpoint.is_json:
            raise ValueError("its dataset has to be JSON")
        client = self._resources.enter_context(closing(endpoint.client))
        client.stopping = self._closing.is_set
        client.open()
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="etlrelay")
        self._resources.callback(self._pool.shutdown, cancel_futures=True)
        return endpoint

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        for start in range(0, table.num_rows, _ROWS_AT_A_TIME):
            for output in self._fetched(table.slice(start, _ROWS_AT_A_TIME)):
                yield replace(output, first=start + output.first)

    def finish(self) -> Iterator[Output]:
        if self._lookup.contract is not None:
            return
        shape = self.shapes[REJECTED]
        items = self._items(ReadRequest(notify=self._say_once))
        ready = next(items) if self._records.count else pa.nulls(0)
        yield Output(
            self._with_lists(empty_table(shape.schema), pa.array([], pa.int32()), ready[:0])
        )
        for held in self._held.drain():
            lengths = as_array(held[-1])
            while len(ready) < (needed := pc.sum(lengths).as_py() or 0):
                ready = pa.concat_arrays([ready, next(items)])
            rows = held.remove_column(held.num_columns - 1)
            yield Output(self._with_lists(rows, lengths, ready[:needed]))
            ready = ready[needed:]

    def close(self) -> None:
        self._closing.set()
        with closing(self._held), closing(self._records):
            self._resources.close()

    def _fetched(self, rows: pa.Table) -> Iterator[Output]:
        request = partial(self._request, self._endpoint)
        given = flatten(rows.select(self._lookup.options.columns))
        texts = {name: _plain(as_array(given[name])) for name in given.column_names}
        values = pa.table(texts).to_pylist() or [{}] * rows.num_rows
        outcomes = list(self._pool.map(request, values))
        faults = dict.fromkeys(one for one in outcomes if isinstance(one, tuple))
        violations = [Violation(pa.array([one == f for one in outcomes]), *f) for f in faults]
        lists = [one if isinstance(one, list) else [] for one in outcomes]
        lengths, records = pa.array(map(len, lists), pa.int32()), [r for one in lists for r in one]
        if (contract := self._lookup.contract) is not None:
            yield from self._conformed(rows, lengths, records, contract, violations)
            return
        self._records.add(records)
        for output in route(rows, rows.append_column(self._into, lengths), violations):
            if output.name == MAIN:
                self._held.add(output.table)
            else:
                yield output

    def _request(self, endpoint: Endpoint, row: Mapping[str, str | int | None]) -> Outcome:
        understand = partial(json_page, endpoint.options, may_be_single=True)
        pager = Pager(
            endpoint.client, endpoint.options, understand, lambda _: None
        )  # Most have one page.
        try:
            pages = list(pager.pages(endpoint.first_call(row)))
        except UnusableValueError as error:
            return "required", str(error)
        except RequestError as error:
            if error.status == _UNAUTHORIZED:  # That is no fault of this row's.
                raise
            return "request", error.reason
        if not all(isinstance(value, dict) for page in pages for value in page.values):
            return "malformed", f"{self._into} would have an item that is no record"
        return [record for page in pages for record in page.records]

    def _conformed(
        self,
        rows: pa.Table,
        lengths: pa.Array,
        records: Sequence[bytes],
        contract: Contract,
        violations: list[Violation],
    ) -> Iterator[Output]:
        """A row is bad if any of its records is, since the list would otherwise pass for whole."""
        owners = pc.list_parent_indices(
            pa.ListArray.from_arrays(list_offsets(lengths), pa.nulls(len(records)))
        )
        items, start = [], 0
        with closing(Gathering()) as gathered:
            gathered.add(records)
            for chunk in gathered.chunks(ReadRequest(contract, self._say_once)):
                ours = {
                    theirs: name
                    for name, theirs in match_names(
                        contract.names, chunk.table.column_names
                    ).items()
                }
                known = [violation.renamed(ours) for violation in chunk.violations]
                table, found = conform(
                    chunk.table.rename_columns(ours), contract, chunk.spelling, known
                )
                for violation in found:
                    bad = owners.slice(start, table.num_rows).filter(violation.rows)
                    mask = pc.is_in(pa.arange(0, rows.num_rows), bad)
                    violations.append(
                        Violation(mask, violation.code, f"in {self._into}, {violation.message}")
                    )
                items.append(_as_records(table))
                start += table.num_rows
        return route(rows, self._with_lists(rows, lengths, pa.concat_arrays(items)), violations)

    def _items(self, request: ReadRequest) -> Iterator[pa.Array]:
        for chunk in self._records.chunks(request):
            if bad_rows(chunk.violations) is not None:
                faults = (one.message for one in chunk.violations if one.rows.true_count)
                raise ValueError(f"in {self._into}, {next(faults)}; give its dataset a contract")
            yield _as_records(chunk.table)

    def _with_lists(self, rows: pa.Table, lengths: pa.Array, items: pa.Array) -> pa.Table:
        return rows.append_column(
            self._into, pa.ListArray.from_arrays(list_offsets(lengths), items)
        )


def _plain(values: pa.Array) -> pa.Array:
    return values if pa.types.is_integer(values.type) else text_of(values)


def _as_records(table: pa.Table) -> pa.Array:
    return pa.StructArray.from_arrays(list(map(as_array, table.columns)), table.column_names)
