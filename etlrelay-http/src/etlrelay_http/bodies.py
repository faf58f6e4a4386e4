"""The body of a response: taking it whole and within its limit, and finding things in JSON."""

import gzip
import io
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from etlrelay.diagnostics import no_such
from etlrelay.plugins import ReaderError

ABSENT = object()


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


@dataclass(frozen=True)
class Found:
    """What a path of keys leads to."""

    keys: Sequence[str]
    value: Any
    """`ABSENT` if a key is missing."""
    fault: str = ""


def find(document: Any, path: str) -> Found:
    """A key may have dots of its own, as `@odata.nextLink` does."""
    keys, value = list[str](), document
    parts = [part for part in path.removeprefix("$").split(".") if part]
    while parts:
        known = value if isinstance(value, dict) else {}
        lengths = (n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in known)
        if (length := next(lengths, None)) is None:
            where = ".".join(keys) or "the response"
            return Found(keys, ABSENT, no_such("key", parts[0], known, f"{where} has no"))
        keys.append(".".join(parts[:length]))
        value, parts = known[keys[-1]], parts[length:]
    return Found(keys, value)
