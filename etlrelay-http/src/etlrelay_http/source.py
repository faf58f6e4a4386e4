"""The source `http`."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import httpx
import pyarrow as pa

from etlrelay.plugins import Batch, Chunk, Context, Identity, Mark, ReadRequest, strict_batches
from etlrelay_arrow.resuming import Resuming
from etlrelay_http.client import Call, Client, as_text, origin_of
from etlrelay_http.holding import FilePages, JsonPages
from etlrelay_http.options import HttpSource
from etlrelay_http.paging import Pager, with_parameter
from etlrelay_http.templates import COLUMN, with_row, with_values

logger = logging.getLogger("etlrelay.sources.http")


class Endpoint:
    """Gives no row until every page has come, so that the columns are those of all records."""

    def __init__(self, options: HttpSource, context: Context) -> None:
        self.options, self._context = options, context
        self.client = Client(options, context)
        self.is_json = options.format_name(context) == "json"

    def first_call(self, row: Mapping[str, str | int | None] | None = None) -> Call:
        """The request for the first page; with a `row`, for that row's."""

        def filled(value: object, *, in_path: bool = False) -> str:
            fills = row is not None and isinstance(value, str)
            return with_row(str(value), row or {}, in_path=in_path) if fills else as_text(value)

        options, base = self.options, self.client.credentials.base
        path = filled(options.path, in_path=True).replace("#", "%23")
        url = httpx.URL(f"{str(base).rstrip('/')}/{path.lstrip('/')}") if path else base
        query = {
            name: list(map(filled, value)) if isinstance(value, list) else filled(value)
            for name, value in options.query.items()
            if value is not None
        }
        body = options.body if row is None else with_values(options.body, row.get)
        return Call(options.method, url.copy_merge_params(query) if query else url, body)

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        options, call = self.options, self.first_call()
        for name in COLUMN.findall(options.path):
            raise ValueError(f"its path has {{{name}}}, which only the step fetch fills in")
        resuming = options.cursor and Resuming(
            options.cursor, options.key, request, wording=self.identity().selection
        )
        if resuming and options.cursor and options.cursor.param:
            since = resuming.parameter(options.cursor.format)
            call = (
                call
                if since is None
                else with_parameter(call, options.cursor.param, since, options)
            )
        known = resuming.types if resuming else None
        held = JsonPages(options, known) if self.is_json else FilePages(options, self._context)
        # Once an endpoint has been read, a single page is what a quiet night looks like.
        doubt = request.warn if request.position is None else lambda _: None
        with closing(held):
            with closing(self.client):
                self.client.stopping = request.stopping
                pages = Pager(self.client, options, held.understand, doubt).pages(call)
                for page in islice(pages, 1 if request.sample else None):
                    held.add(page)
            last = None
            for last in held.chunks(request):
                yield resuming.fresh(last) if resuming else last
        if resuming and last is not None:
            nothing = last.only(pa.repeat(False, last.table.num_rows))
            yield replace(nothing, mark=Mark(resuming.position(held.types)))

    def read(self) -> Iterator[Batch]:
        """For version 1. A bad record is a ReaderError."""
        return strict_batches(self.scan(ReadRequest(warn=logger.warning)), "position")

    def identity(self) -> Identity:
        """Another host or path is another source. Another query may be only an edit."""
        url, asked = self.first_call().url, (self.options.query, self.options.body)
        return Identity(
            _hashed(origin_of(url)), _hashed(url.path), _hashed((self.options.path, asked))
        )

    def adopt(self, positions: Sequence[Any]) -> Any:
        return positions[0]


def _hashed(facts: object) -> str:
    text = json.dumps(facts, default=str, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
