"""Going from page to page, never ending early or going round without saying so."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from etlrelay_http.bodies import ABSENT, RequestError, find
from etlrelay_http.choices import Paginate
from etlrelay_http.client import Answer, Call, Client
from etlrelay_http.options import HttpSource

logger = logging.getLogger("etlrelay.sources.http")

_MOST_EMPTY_PAGES = 1000
_SIGNS_OF_MORE = (
    *("next", "next_url", "next_page", "next_cursor", "next_page_token", "nextPageToken"),
    *("has_more", "hasMore", "@odata.nextLink", "links.next", "meta.next", "paging.next"),
    "nextRecordsUrl",
)
_FLAGS = ("has_more", "hasMore", "hasNextPage", "has_next")
_TOTALS = ("total", "total_count", "totalCount", "totalElements", "totalSize", "meta.total")


@dataclass(frozen=True)
class Page:
    """A response that has been understood."""

    answer: Answer
    count: int
    """How many records it has."""
    records: Sequence[bytes]
    """In JSON, the text of each. In any other format, the whole body."""
    document: Any = None
    values: Sequence[Any] = ()
    """In JSON, the records as Python has them."""


class PageError(RequestError):
    """The same, with the request named in front."""

    def __init__(self, label: str, number: int, error: RequestError) -> None:
        super().__init__(f"{label}, page {number:,}: {error}", error.status)
        self.reason = f"{label}, page {number:,}: {error.reason}"


def with_parameter(call: Call, name: str, value: object, options: HttpSource) -> Call:
    """In a body, a name with dots is nested."""
    if (options.params_in or ("query" if options.body is None else "body")) == "query":
        return replace(call, url=call.url.copy_set_param(name, str(value)))

    def nested(body: Mapping[str, Any], keys: list[str]) -> dict[str, Any]:
        return {**body, keys[0]: nested(body.get(keys[0]) or {}, keys[1:]) if keys[1:] else value}

    return replace(call, body=nested(call.body or {}, name.split(".")))


@dataclass(frozen=True)
class Pager:
    """`doubt` is told if there may be more records, although no further page is named."""

    client: Client
    options: HttpSource
    understand: Callable[[Answer], Page]
    doubt: Callable[[str], None]

    def pages(self, first: Call) -> Iterator[Page]:
        """Each page is asked for only once the one before has been taken."""
        how, records, empty = self.options.paginate, 0, 0
        call: Call | None = (
            self._counted(first, 0, 0) if how and (how.page or how.offset) else first
        )
        total: tuple[str, int] | None = None
        asked, contents = dict[bytes, int](), dict[bytes, int]()
        for number in count(1):
            try:
                if call is None or (page := self._ask(call, number)) is None:
                    self._compare(total, records)
                    return
                total = _total(page) if self.options.records else None
                asked[_digest(call)] = number
                if (
                    page.count
                    and (twin := contents.setdefault(_digest(page.records), number)) < number
                ):
                    raise RequestError(f"it has the same records as page {twin:,}; check paginate")
                records, empty = records + page.count, 0 if page.count else empty + 1
                logger.debug("%s: page %d has %d records", self.options.label, number, page.count)
                yield page
                call = self._next(first, call, page, number, records)
                if call is not None and (twin := asked.get(_digest(call), 0)):
                    raise RequestError(f"it names page {twin:,} as the next; check paginate")
                if call is not None and empty == _MOST_EMPTY_PAGES:
                    raise RequestError(f"{empty:,} empty pages in a row each name another")
            except RequestError as error:
                raise PageError(self.options.label, number, error) from None

    def _compare(self, total: tuple[str, int] | None, records: int) -> None:
        how = self.options.paginate
        if total and total[1] > records and not (how and how.link is False):
            fix = (
                "if its pages count from 0, set first: 0" if how and how.page else "check paginate"
            )
            self.doubt(f"its body has {total[0]}: {total[1]:,}, but {records:,} came; {fix}")

    def _ask(self, call: Call, number: int) -> Page | None:
        try:
            return self.client.ask(call, self.understand)
        except RequestError as error:
            last = self.options.paginate and self.options.paginate.end_status
            if number > 1 and last and error.status == last:
                return None
            raise

    def _next(self, first: Call, call: Call, page: Page, number: int, records: int) -> Call | None:
        if (how := self.options.paginate) is None:
            self._require_only_page(page)
            return None
        if how.page or how.offset:
            return self._counted(first, number, records) if page.count else None
        if how.link is False:
            return None
        if (found := self._named(how, page, number)) in (None, "") or found is False:
            beside = str(how.token or how.next_url or "").rpartition(".")[0]
            for flag in (*_FLAGS, *(f"{beside}.{flag}" for flag in _FLAGS if beside)):
                if find(page.document, flag).value is True:
                    raise RequestError(f"its body has {flag}, but it names no next page")
            return None
        if how.param:
            return with_parameter(first, how.param, found, self.options)
        return replace(call, url=self.client.link(page.answer.url, str(found)))

    def _counted(self, first: Call, pages: int, records: int) -> Call:
        how = self.options.paginate
        assert how is not None
        start = bool(how.page) if how.first is None else how.first
        value = start + (pages if how.page else records)
        return with_parameter(first, str(how.page or how.offset), value, self.options)

    def _named(self, how: Paginate, page: Page, number: int) -> Any:
        """The URL or the token of the next page. Many APIs leave it out of the last."""
        if how.link:
            if number == 1 and not page.answer.links and (sign := _sign_of_more(page)):
                raise RequestError(
                    f"it has no Link header, but its body has {sign}; check paginate"
                )
            if number == 1 and page.count and not page.answer.links:
                self.doubt("the response has no Link header, so it was taken for the only page")
            return _next_link(page)
        found = find(page.document, path := str(how.next_url or how.token))
        in_body = how.token and self.options.body is not None and self.options.params_in != "query"
        is_plain = isinstance(found.value, str | int | None) or found.value is ABSENT
        if not (is_plain or (in_body and isinstance(found.value, list))):
            raise RequestError(f"paginate: {path} is a record or a list, not a URL or a token")
        if found.value is ABSENT and number == 1:
            if "did you mean" in found.fault or _sign_of_more(page) or _next_link(page):
                raise RequestError(f"paginate: {found.fault}")
            if page.count:
                self.doubt(f"it was taken for the only page, since {found.fault}")
        return None if found.value is ABSENT else found.value

    def _require_only_page(self, page: Page) -> None:
        fix = "set paginate, or for this page alone paginate: none"
        if _next_link(page):
            raise RequestError(f"its Link header names a next page; {fix}")
        if self.options.records and (sign := _sign_of_more(page)):
            raise RequestError(f"its body has {sign}, so there seem to be more pages; {fix}")


def _next_link(page: Page) -> str | None:
    links = page.answer.links.values()
    return next((one["url"] for one in links if "next" in one.get("rel", "").lower().split()), None)


def _sign_of_more(page: Page) -> str | None:
    values = ((path, find(page.document, path).value) for path in _SIGNS_OF_MORE)
    return next((path for path, value in values if value and value is not ABSENT), None)


def _total(page: Page) -> tuple[str, int] | None:
    values = ((path, find(page.document, path).value) for path in _TOTALS)
    return next(((path, value) for path, value in values if type(value) is int), None)


def _digest(content: Call | Sequence[bytes]) -> bytes:
    parts = [f"{content.url} {content.body}".encode()] if isinstance(content, Call) else content
    return hashlib.blake2b(b"\n".join(parts), digest_size=16).digest()
