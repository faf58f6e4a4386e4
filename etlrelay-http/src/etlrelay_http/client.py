"""Making one request, through its redirects and its retries."""

import json
import logging
import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import Any, TypeVar

import httpx

from etlrelay.diagnostics import plural
from etlrelay.plugins import Context
from etlrelay_http.bodies import RequestError, TransientError, content_of, parsed
from etlrelay_http.credentials import Credentials
from etlrelay_http.options import HttpSource
from etlrelay_http.pacing import Pace, pause, retry_after

logger = logging.getLogger("etlrelay.sources.http")

T = TypeVar("T")
FIRST_WAIT, _LONGEST_WAIT = 0.5, 30
_MOST_REDIRECTS, _MOST_SAID = 10, 200
_sending = threading.local()
# httpx logs each URL whole, with any key in its query.
logging.getLogger("httpx").addFilter(lambda _: not getattr(_sending, "now", False))


@dataclass(frozen=True)
class Call:
    """A request, without its credentials."""

    method: str
    url: httpx.URL
    body: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Answer:
    """A whole response with a status of 2xx."""

    url: httpx.URL
    status: int
    links: Mapping[Any, Mapping[str, str]]
    content: bytes
    media_type: str = ""
    charset: str | None = None


def origin_of(url: httpx.URL) -> tuple[str, str, int | None]:
    """What has to be the same for credentials to be sent."""
    return url.scheme, url.host, url.port


class Client:
    """Several threads may use it at once. It keeps no cookies."""

    def __init__(self, options: HttpSource, context: Context) -> None:
        self._options, self._folder = options, context.folder
        self.credentials = Credentials(options, context)
        self._origin = origin_of(self.credentials.base)
        self._pace = Pace.of(self._origin)
        self.stopping: Callable[[], bool] = lambda: False

    def ask(self, call: Call, understand: Callable[[Answer], T]) -> T:
        """Make the request, again if `understand` raises TransientError."""
        return self._retrying(lambda: understand(self._follow(call)))

    def open(self) -> None:
        """Call before several threads use it."""
        _ = self._http

    def close(self) -> None:
        if (http := vars(self).pop("_http", None)) is not None:
            http.close()

    @cached_property
    def _http(self) -> httpx.Client:
        verify: ssl.SSLContext | bool = True
        if self._options.ca_file:
            try:
                verify = ssl.create_default_context(cafile=self._folder / self._options.ca_file)
            except OSError as error:
                raise OSError(f"ca_file cannot be read: {error.strerror}") from None
        return httpx.Client(verify=verify, timeout=self._options.timeout / 1e6)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        for retries in count():
            try:
                return attempt()
            except TransientError as error:
                self._wait_after(error, retries)
        raise AssertionError

    def _wait_after(self, error: TransientError, retries: int) -> None:
        said = str(error).removeprefix(error.reason).removeprefix(": ")
        if retries == self._options.retries:
            reason = f"{error.reason}, after {plural(retries + 1, 'attempt')}"
            raise RequestError(reason, error.status, said) from None
        if error.wait is not None and error.wait * 1e6 > self._options.max_wait:
            asks = f"the server asks for a wait of {error.wait:,.0f} s, which is over max_wait"
            raise TimeoutError(f"{self._options.label}: {error.reason}; {asks}") from None
        wait = min(FIRST_WAIT * 2**retries, _LONGEST_WAIT) if error.wait is None else error.wait
        logger.info("%s: %s; trying again in %g s", self._options.label, error.reason, wait)
        if error.status == httpx.codes.TOO_MANY_REQUESTS or error.wait is not None:
            self._pace.hold(wait)
        pause(wait, self.stopping)

    def _follow(self, call: Call) -> Answer:
        may_renew = True
        for _ in range(_MOST_REDIRECTS + 1):
            is_own = origin_of(call.url) == self._origin
            secret = self.credentials.headers(self._ask_for_token) if is_own else {}
            response, content = self._send(self._request(call, secret, is_own=is_own))
            status = response.status_code
            if response.has_redirect_location:
                url = self.link(call.url, response.headers["Location"])
                call = (
                    Call("GET", url) if status == httpx.codes.SEE_OTHER else replace(call, url=url)
                )
            elif status == 401 and is_own and may_renew and self.credentials.expire(secret):
                may_renew = False
            else:
                self._require_success(response, content, is_own=is_own)
                media_type = response.headers.get("Content-Type", "").partition(";")[0].strip()
                about = media_type.lower(), response.charset_encoding
                return Answer(call.url, status, response.links, content, *about)
        raise RequestError(f"it is redirected more than {_MOST_REDIRECTS} times")

    def link(self, base: httpx.URL, target: str) -> httpx.URL:
        """Where a server points to, without any key of ours that it has put in the query."""
        try:
            url = base.join(target)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https"):
            raise RequestError("the server points to something that is no web address")
        ours = self.credentials
        pairs = (url.query.decode() or "").split("&")
        read = ((pair, httpx.QueryParams(pair).multi_items()) for pair in pairs)
        kept = [
            pair
            for pair, items in read
            if not any(ours.query.get(n) == v or ours.is_secret(v) for n, v in items if v)
        ]
        return url.copy_with(query="&".join(kept).encode() or None, fragment=None)

    def _request(self, call: Call, secret: Mapping[str, str], *, is_own: bool) -> httpx.Request:
        headers = httpx.Headers({"User-Agent": "etlrelay", "Accept": "application/json, */*;q=0.8"})
        headers.update({name: as_text(value) for name, value in self._options.headers.items()})
        headers.update({**secret, "Accept-Encoding": "gzip"})
        url, keys = call.url, str(httpx.QueryParams(self.credentials.query if is_own else {}))
        if keys:  # httpx's own `params` would erase the query of a next link.
            url = url.copy_with(query=b"&".join(filter(None, [url.query, keys.encode()])))
        if call.body is None:
            return httpx.Request(call.method, url, headers=headers)
        headers.setdefault("Content-Type", "application/json")
        content = json.dumps(call.body, default=as_text).encode()
        return httpx.Request(call.method, url, headers=headers, content=content)

    def _send(self, request: httpx.Request) -> tuple[httpx.Response, bytes]:
        self._pace.take_turn(self._options.rate_limit or 0, self.stopping)
        _sending.now = True
        try:
            with closing(self._http.send(request, stream=True)) as response:
                return response, content_of(response, self._options.max_response)
        except httpx.TimeoutException:
            raise TransientError(f"no answer came in {self._options.timeout / 1e6:g} s") from None
        except httpx.LocalProtocolError:
            raise ValueError("a header has a value that cannot be sent") from None
        except httpx.TransportError as error:
            said = self.credentials.masked(str(error))
            if "CERTIFICATE_VERIFY_FAILED" in said:
                fix = "if it comes from an authority of your own, set ca_file"
                raise OSError(f"the server's certificate is not trusted; {fix}: {said}") from None
            raise TransientError("the connection failed", said=said) from None
        finally:
            _sending.now = False

    def _require_success(self, response: httpx.Response, content: bytes, *, is_own: bool) -> None:
        if response.is_success:
            return
        status = response.status_code
        reason = f"status {status} ({httpx.codes.get_reason_phrase(status) or 'unknown'})"
        reason += "" if is_own else " from another origin, which gets no credentials"
        text = self.credentials.masked(content[:10_000].decode(errors="replace"))
        said = "" if text.lstrip().startswith("<") else " ".join(text.split())[:_MOST_SAID]
        wait = retry_after(response.headers.get("Retry-After", ""))
        if status >= 500 or status in (408, 429) or (status == 403 and wait is not None):
            (error := TransientError(reason, status, said)).wait = wait
            raise error
        raise RequestError(reason, status, said)

    def _ask_for_token(
        self, url: httpx.URL, form: Mapping[str, str], headers: Mapping[str, str]
    ) -> Any:
        """No redirect is followed, since the secret would go along."""
        request = partial(httpx.Request, "POST", url, data=form)

        def attempt() -> Any:
            response, content = self._send(
                request(headers={"Accept": "application/json", **headers})
            )
            self._require_success(response, content, is_own=True)
            return parsed(content)

        try:
            return self._retrying(attempt)
        except RequestError as error:
            refused = error.status in (400, 401, 403)
            raise (PermissionError if refused else OSError)(f"token_url: {error}") from None


def as_text(value: object) -> str:
    """A value from YAML, as APIs spell it."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else getattr(value, "isoformat", value.__str__)()
