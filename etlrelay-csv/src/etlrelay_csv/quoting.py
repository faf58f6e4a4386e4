"""Files with another quote character, an escape or no quoting, rewritten as ordinary CSV.

Every line break stays, so the lines keep their numbers.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from etlrelay_csv.blocks import MAX_RECORD_BYTES

NO_QUOTE = "none"


def check_quote(quote: str) -> str:
    """`quote`, if it is `none` or a character that can be one; ValueError otherwise."""
    return quote if quote == NO_QUOTE else check_mark(quote, f", or {NO_QUOTE}")


def check_mark(mark: str, otherwise: str = "") -> str:
    """`mark`, if it can be a quote or an escape; ValueError otherwise."""
    if not re.fullmatch(r"[!-/:-@\[-`{-~]", mark):
        raise ValueError(f"must be one ASCII punctuation mark{otherwise}")
    return mark


def check_distinct(delimiter: str | None, quote: str | None, escape: str | None) -> None:
    """ValueError if the delimiter is also the quote or the escape."""
    if delimiter is not None and delimiter in (quote, escape):
        raise ValueError("the delimiter cannot be the quote or the escape too")


@dataclass(frozen=True)
class Quoting:
    """How a file lets a value hold a separator or a line break. Either mark may be empty."""

    quote: str = '"'
    escape: str = ""

    @classmethod
    def of(cls, quote: str | None, escape: str | None) -> "Quoting":
        """Build it from the options. A quote that is its own escape is ordinary doubling."""
        quote = "" if quote == NO_QUOTE else quote or '"'
        return cls(quote, "" if escape == quote else escape or "")

    @property
    def is_ordinary(self) -> bool:
        """Whether this is standard CSV quoting, which needs no rewriting."""
        return self == Quoting()

    @property
    def for_python(self) -> dict[str, Any]:
        """As arguments of `csv.reader`."""
        quotes = {"quotechar": self.quote} if self.quote else {"quoting": csv.QUOTE_NONE}
        return {**quotes, "escapechar": self.escape or None}

    def rewrite(self, chunks: Iterable[bytes], delimiter: str) -> Iterator[bytes]:
        fields, rest = _Fields(self, delimiter), b""
        for chunk in chunks:
            rest += chunk
            whole = len(rest) if len(rest) > MAX_RECORD_BYTES else fields.complete(rest)
            yield fields.rewrite(rest[:whole])
            rest = rest[whole:]
        yield fields.rewrite(rest)


class _Fields:
    """Finds and rewrites the fields that ordinary CSV would write differently."""

    def __init__(self, quoting: Quoting, delimiter: str) -> None:
        quote, escape = (re.escape(mark.encode()) for mark in (quoting.quote, quoting.escape))
        ends = re.escape(delimiter.encode()) + rb"\r\n"
        never = rb"(?!)"
        escaped = rb"%b(?:\r\n|.|\Z)" % escape if escape else never
        inside = rb"(?:[^%b%b]++|%b%b|%b)*+" % (quote, escape, quote, quote, escaped)
        quoted = rb"%b(?P<inside>%b)(?P<closed>%b)?" % (quote, inside, quote)
        needs_rewrite = rb'(?="|[^%b]*?%b)' % (ends, escape or never)
        plain = needs_rewrite + rb"(?:[^%b%b]++|%b)++" % (ends, escape, escaped)
        either = rb"(?<![^%b])(?:%b)" % (ends, quoted + b"|" + plain if quote else plain)
        self._field = re.compile(either, re.DOTALL)
        # Before anything else the escape is text, as in `\N` and `C:\data`.
        escapes = rb'%b([%b%b%b"])' % (escape or never, quote, escape, ends)
        self._unescape = re.compile(escapes)
        self._unescape_quoted = re.compile(rb"%b|%b(%b)" % (escapes, quote or never, quote))
        self._special = re.compile(rb'[%b"]' % ends)

    def complete(self, data: bytes) -> int:
        """The offset up to which `data` certainly holds only complete fields."""
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        last = deque(self._field.finditer(data, 0, end), maxlen=1)
        return last[0].start() if last and last[0].end() == end else end

    def rewrite(self, data: bytes) -> bytes:
        return self._field.sub(self._ordinary, data)

    def _ordinary(self, field: re.Match[bytes]) -> bytes:
        if (inside := field.groupdict().get("inside")) is not None:
            value = self._unescape_quoted.sub(rb"\1\2", inside)
            return b'"' + value.replace(b'"', b'""') + b'"' * bool(field["closed"])
        value = self._unescape.sub(rb"\1", field[0])
        return b'"%b"' % value.replace(b'"', b'""') if self._special.search(value) else value
