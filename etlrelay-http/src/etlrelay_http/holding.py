"""Keeping a run's pages on disk until the last has come, and then reading them as rows."""

import re
import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import no_such, plural
from etlrelay.plugins import Chunk, Context, ReaderError, ReadRequest
from etlrelay_files import split_codec
from etlrelay_http.bodies import ABSENT, RequestError, find, parsed, refuse_errors, refuse_html
from etlrelay_http.client import Answer
from etlrelay_http.options import HttpSource
from etlrelay_http.paging import Page
from etlrelay_json.gathering import Gathering, records_in

_NO_CONTENT = 204


def json_page(options: HttpSource, answer: Answer, *, may_be_single: bool) -> Page:
    """Find the records. A single one counts only where `records` says so, or if it may be."""
    if answer.status == _NO_CONTENT:
        return Page(answer, 0, ())
    found = find(document := parsed(answer.content), options.records or "")
    if isinstance(document, dict) and (found.keys or found.value is ABSENT):
        refuse_errors(document, next(iter(found.keys), ""))
    if found.value is ABSENT:
        raise RequestError("the response lacks the keys of records", said=found.fault)
    if found.value is None or found.value == []:
        return Page(answer, 0, (), document)
    single = type(found.value) is dict
    if type(found.value) not in (dict, list):
        raise RequestError(f"{options.records or 'the response'} is neither an array nor a record")
    if single and (options.paginate or not (options.records or may_be_single)):
        arrays = [key for key, value in found.value.items() if type(value) is list]
        fix = ".".join([*found.keys, arrays[0]]) if arrays else '"$", if it is the one record'
        raise RequestError(f"{options.records or 'the response'} is no array; set records: {fix}")
    records = records_in(answer.content, found.keys, single=single)
    return Page(answer, len(records), records, document, [found.value] if single else found.value)


class JsonPages:
    """`known` is the `types` of the last run."""

    def __init__(self, options: HttpSource, known: Mapping[str, Any] | None) -> None:
        self._key, self._records = options.key, Gathering(known)
        self._ends, self._keys = [0], list[pa.Array]()
        self._fields: set[str] = set()
        self.types = self._records.types
        self.understand = partial(json_page, options, may_be_single=False)

    def add(self, page: Page) -> None:
        self._records.add(page.records)
        self._ends.append(self._records.count)
        if self._key:
            self._fields.update(*(one for one in page.values if isinstance(one, dict)))
            self._keys.append(pa.array(map(self._key_of, page.values), pa.string()))

    def chunks(self, request: ReadRequest) -> Iterator[Chunk]:
        if not (self._records.count or self.types or request.contract):
            return
        for name in (
            n for n in self._key if self._fields and not {n, n.split(".")[0]} & self._fields
        ):
            raise ValueError(f"key: {no_such('field', name, self._fields, 'records have no')}")
        superseded, start = self._superseded(), 0
        if superseded:
            came = f"{plural(len(superseded), 'record')} came again under the same key"
            request.warn(f"{came}, and the last of each was kept; check that key is unique")
        for chunk in self._records.chunks(request):
            numbers = pa.arange(start, start := start + chunk.table.num_rows)
            facts = {fact: partial(self._origin, fact, numbers) for fact in ("page", "position")}
            placed = replace(chunk, origin={**chunk.origin, **facts})
            yield placed.only(pc.invert(pc.is_in(numbers, superseded))) if superseded else placed

    def close(self) -> None:
        self._records.close()

    def _key_of(self, record: Any) -> str | None:
        parts = [find(record, name).value for name in self._key]
        return None if None in parts or ABSENT in parts else repr(parts)

    def _superseded(self) -> pa.Array:
        """The records whose key comes again, as it does when pages shift while they are read."""
        keys, self._keys = pa.chunked_array(self._keys, pa.string()).combine_chunks(), []
        order = pc.sort_indices(keys).cast(pa.int64())  # It is stable.
        ordered = keys.take(order)
        return order[:-1].filter(pc.equal(ordered[:-1], ordered[1:]))

    def _origin(self, fact: str, numbers: pa.Array) -> pa.Array:
        places = [(bisect_left(self._ends, n + 1), n + 1) for n in numbers.to_pylist()]
        if fact == "page":
            return pa.array([page for page, _ in places], pa.int64())
        texts = [f"page {page}, record {n - self._ends[page - 1]}" for page, n in places]
        return pa.array(texts, pa.string())


class FilePages:
    """Pages in any other format are read as a set of files."""

    types: Mapping[str, Any] = {}

    def __init__(self, options: HttpSource, context: Context) -> None:
        self._options, self._format = options, options.format_name(context)
        self._own = options.options
        self._takes_encoding = "encoding" in context.plugins.format(self._format).keys()  # noqa: SIM118
        self._folder = tempfile.TemporaryDirectory(prefix="etlrelay-")
        self._context = replace(context, folder=Path(self._folder.name), version=2)
        self._ending, self._count = options.label.removeprefix(split_codec(options.label)[0]), 0

    def understand(self, answer: Answer) -> Page:
        refuse_html(answer.content)
        is_json = (
            answer.media_type.endswith(("/json", "+json")) and answer.content.lstrip()[:1] == b"{"
        )
        if is_json and self._format != "jsonl":
            raise RequestError(f"the response is JSON, not {self._format}, and may be an error")
        if answer.charset and answer.charset.lower() != "utf-8" and self._takes_encoding:
            self._own = {"encoding": answer.charset, **self._options.options}
        count = int(bool(answer.content.strip()))
        if count and self._options.paginate:
            file = self._context.folder / f"counted{self._ending}"
            file.write_bytes(answer.content)
            count = sum(chunk.table.num_rows for chunk in self._scan(file.name, ReadRequest()))
        return Page(answer, count, [answer.content])

    def add(self, page: Page) -> None:
        self._count += 1
        if page.count or (self._count == 1 and page.answer.content.strip()):
            name = f"page {self._count:07}{self._ending}"
            (self._context.folder / name).write_bytes(page.answer.content)

    def chunks(self, request: ReadRequest) -> Iterator[Chunk]:
        if not any(self._context.folder.glob("page *")):
            return
        plain = ReadRequest(
            request.contract, lambda said: request.notify(_tidy(said)), warn=request.warn
        )
        for chunk in self._scan(f"page *{self._ending}", plain):
            facts = {fact: partial(_from_file, fact, chunk.origin) for fact in ("page", "position")}
            yield replace(chunk, origin={**chunk.origin, **facts}, mark=None)

    def close(self) -> None:
        self._folder.cleanup()

    def _scan(self, path: str, request: ReadRequest) -> Iterator[Chunk]:
        config = {
            "type": "file",
            "path": path,
            "format": self._format,
            "options": self._own,
        }
        try:
            yield from self._context.parse("source", config).build(self._context).scan(request)
        except ReaderError as error:
            raise RequestError(_tidy(str(error))) from None


_PAGE = r"page 0*(\d+)(?:\.gz|\.zst)?"


def _tidy(message: str) -> str:
    return re.sub(r"^counted\S*: ", "", re.sub(_PAGE, r"page \1", message))


def _from_file(fact: str, origin: Mapping[str, Any]) -> pa.Array:
    if not len(files := origin["file"]()):
        return pa.array([], pa.int64() if fact == "page" else pa.string())
    if fact == "page":
        return pc.replace_substring_regex(files, _PAGE, r"\1").cast(pa.int64())
    named = pc.replace_substring_regex(origin["position"](), _PAGE, r"page \1,")
    return pc.replace_substring(named, ",:", ", line ")
