"""The body of a response: taking it whole and within its limit, and finding things in JSON."""

import gzip
import io
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from etlrelay.diagnostics import no_such
from etlrelay.plugins import ReaderError

ABSENT = object()
_MOST_SAID = 500  # More is left out and not cut, since half of a secret would not be masked.


class RequestError(ReaderError):
    """A request has failed for good. `reason` holds nothing that the server has said."""

    def __init__(self, reason: str, status: int | None = None, said: str = "") -> None:
        super().__init__(f"{reason}: {said}" if said else reason)
        self.reason, self.status = reason, status


class TransientError(RequestError):
    """The same request may succeed, after `wait` seconds if the server has said so."""

    wait: float | None = None


def content_of(response: httpx.Response, limit: int) -> bytes:
    """httpx would unpack a chunk of any size, and take a gzip stream that is cut for whole."""
    too_large = RequestError(
        f"the response has over {limit:,} bytes; ask for less, or raise max_response"
    )
    received = bytearray()
    for chunk in response.iter_raw():
        received += chunk
        if len(received) > limit:
            raise too_large
    if (coding := response.headers.get("Content-Encoding", "").lower()) in ("", "identity", "none"):
        return bytes(received)
    if coding not in ("gzip", "x-gzip"):
        raise RequestError("the response is compressed with something other than gzip")
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(received)).read(limit + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TransientError("the response is cut short or damaged") from None
    if len(content) > limit:
        raise too_large
    return content


def refuse_html(content: bytes) -> None:
    """RequestError for a page that is meant for people, as those of logins and proxies are."""
    if (
        content[:200]
        .lstrip(b"\xef\xbb\xbf \t\r\n")
        .lower()
        .startswith((b"<!doctype html", b"<html"))
    ):
        raise RequestError("the response is an HTML page; check the URL and the credentials")


def parsed(content: bytes) -> Any:
    """JSON, with each number that is not whole as its text."""
    if content.lstrip().startswith(b"<"):
        raise RequestError(
            "the response is HTML or XML, not JSON; check the URL and the credentials"
        )
    try:
        return json.loads(content, parse_float=str, strict=False)
    except UnicodeError:
        raise TransientError("the response is not in UTF-8, or is cut short") from None
    except RecursionError:
        raise RequestError("the response is nested too deeply") from None
    except ValueError:
        raise TransientError("the response is not JSON, or is cut short; check format") from None


def refuse_errors(document: Mapping[str, Any], records: str) -> None:
    """RequestError for a failure that comes with status 200, beside the key `records`."""
    reported = [key for key in ("errors", "error") if document.get(key)]
    denied = [key for key in ("ok", "success") if document.get(key) is False]
    for key in (key for key in (*reported, *denied) if key != records):
        said = json.dumps({key: document[key]}, ensure_ascii=False)
        raise RequestError(
            "the response reports a failure", said=said if len(said) <= _MOST_SAID else ""
        )


@dataclass(frozen=True)
class Found:
    """What a path of keys leads to."""

    keys: Sequence[str]
    value: Any
    """`ABSENT` if a key is missing."""
    fault: str = ""


def find(document: Any, path: str) -> Found:
    """A key may have dots of its own, as `@odata.nextLink` does. `-1` is a list's last item."""
    keys, value = list[str](), document
    parts = [part for part in path.removeprefix("$").split(".") if part]
    while parts:
        if parts[0] == "-1" and isinstance(value, list):
            if not value:
                return Found(keys, None)
            keys, value, parts = [*keys, "-1"], value[-1], parts[1:]
            continue
        known = value if isinstance(value, dict) else {}
        lengths = (n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in known)
        if (length := next(lengths, None)) is None:
            where = ".".join(keys) or "the response"
            return Found(keys, ABSENT, no_such("key", parts[0], known, f"{where} has no"))
        keys.append(".".join(parts[:length]))
        value, parts = known[keys[-1]], parts[length:]
    return Found(keys, value)
