"""Cutting a JSON stream of any layout into blocks with one record on each line."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import no_such
from etlrelay.plugins import ReaderError

MAX_RECORD_BYTES = 64 * 1024 * 1024

_SPACE = re.compile(r"[ \t\r\n]*")
# This decoder only finds where a value ends. Strict parsing comes later, a record at a time.
_SKIPPER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)
_TOO_LONG = f"longer than the limit of {MAX_RECORD_BYTES:,} bytes"
_VALUE_TOO_LONG = f"this value is {_TOO_LONG}; if it holds the rows, set path"


@dataclass(frozen=True)
class Block:
    """UTF-8 lines, and which line of the file each one began on."""

    data: bytes
    lines: Sequence[int]

    def count(self) -> int | None:
        """The number of records, or None if one clearly does not start an object."""
        if self.data.startswith(b"{") and not self.has(r"\n[^{]"):
            return len(self.lines)
        records = self.records()
        return len(records) if all(text.lstrip().startswith(b"{") for _, text in records) else None

    def has(self, pattern: str) -> bool:
        """Whether an RE2 expression is found in it. Unlike `re`, this frees the GIL."""
        ends = pa.array([0, len(self.data)], pa.int32()).buffers()[1]
        whole = pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(self.data)])
        return bool(pc.match_substring_regex(whole, pattern).true_count)

    def records(self) -> list[tuple[int, bytes]]:
        """The lines that are not blank, with their numbers."""
        numbered = zip(self.lines, self.data.split(b"\n"), strict=False)
        return [(line, text.rstrip(b"\r")) for line, text in numbered if text.strip()]


def utf8_chunks(stream: BinaryIO, size: int) -> Iterator[bytes]:
    """The stream in UTF-8, without a byte-order mark."""
    head = b""
    while len(head) < len(codecs.BOM_UTF32) and (more := stream.read(max(size, 4))):
        head += more
    chunks = chain([head], iter(lambda: stream.read(size), b""))
    encoding = json.detect_encoding(head)
    if encoding == "utf-8":
        yield from chunks
    elif encoding == "utf-8-sig":
        yield next(chunks).removeprefix(codecs.BOM_UTF8)
        yield from chunks
    else:
        try:
            yield from (text.encode() for text in codecs.iterdecode(chunks, encoding))
        except UnicodeError:
            raise ReaderError(f"the text is not valid {encoding}; save it as UTF-8") from None


def line_blocks(chunks: Iterable[bytes]) -> Iterator[Block]:
    """The blocks of a JSON Lines file."""
    rest, line = b"", 1
    for given in chunks:
        # A lone CR ends lines only where no LF does.
        chunk = given if b"\n" in given else re.sub(rb"(?<=})\r(?={)", b"\n", given)
        end = chunk.rfind(b"\n") + 1
        if len(rest) + len(chunk) > MAX_RECORD_BYTES and _first_is_too_long(rest + chunk):
            raise ReaderError(f"line {line} is {_TOO_LONG}; for one big array, set format: json")
        if end:
            data, rest = b"".join([rest, memoryview(chunk)[:end]]), chunk[end:]
            count = len(data) - len(data.replace(b"\n", b""))  # Twice as fast as `count`.
            yield Block(data, range(line, line + count))
            line += count
        else:
            rest += chunk
    if rest:
        yield Block(rest, [line])


def _first_is_too_long(lines: bytes) -> bool:
    return len(lines.partition(b"\n")[0].removesuffix(b"\r")) > MAX_RECORD_BYTES


def array_blocks(chunks: Iterable[bytes], size: int, path: str | None) -> Iterator[Block]:
    """Blocks of the items of the array at `path`; with no array, of the top-level values."""
    texts: list[str] = []
    lines: list[int] = []
    length = 0
    for line, text in _Document(chunks).records(path.removeprefix("$.").split(".") if path else []):
        texts.append(text.replace("\n", " ").replace("\r", " "))
        lines.append(line)
        if (length := length + len(text)) >= size:
            if len(text.encode(errors="surrogateescape")) > MAX_RECORD_BYTES:
                raise ReaderError(f"line {line}: {_VALUE_TOO_LONG}")
            yield Block("\n".join(texts).encode(errors="surrogateescape"), lines)
            texts, lines, length = [], [], 0
    if texts:
        yield Block("\n".join(texts).encode(errors="surrogateescape"), lines)


def values_at(chunks: Iterable[bytes], path: list[str], *, single: bool) -> list[bytes]:
    """The items of the array at `path`, or if `single` the value there, each on one line."""
    texts = (text for _, text in _Document(chunks, single=single).records(path))
    return [t.replace("\n", " ").replace("\r", " ").encode(errors="surrogateescape") for t in texts]


class _Document:
    """Walks a document without ever holding much more than one record of it."""

    def __init__(self, chunks: Iterable[bytes], *, single: bool = False) -> None:
        self._single = single
        self._more = codecs.iterdecode(chunks, "utf-8", "surrogateescape")
        self._text, self._at, self._line = "", 0, 1

    def records(self, path: list[str]) -> Iterator[tuple[int, str]]:
        if not self._next():
            raise ReaderError("the file is empty; an array with no rows is written []")
        yield from self._within(path) if path or self._next() == "[" else self._one_after_another()
        if self._next():
            raise self._error("there is more after the end of the document")

    def _one_after_another(self) -> Iterator[tuple[int, str]]:
        while self._next():
            yield self._value()

    def _within(self, path: list[str]) -> Iterator[tuple[int, str]]:
        if not path:
            yield from (self._value() for _ in ([None] if self._single else self._members("[]")))
            return
        keys: list[Any] = []
        for _ in self._members("{}"):
            keys.append(json.loads(self._value()[1]) if self._next() == '"' else None)
            if keys[-1] is None or not self._take(":"):
                raise self._error('invalid JSON: expected a key and ":"')
            if keys[-1] == path[0]:
                yield from self._within(path[1:])
            else:
                self._value()
        if path[0] not in keys:
            raise ReaderError(f"path: {no_such('key', path[0], keys, 'the document has no')}")

    def _members(self, brackets: str) -> Iterator[None]:
        """Stop before each member of an array or an object, for the caller to take it."""
        if not self._take(brackets[0]):
            raise self._error(f'the option path leads here, where "{brackets[0]}" was expected')
        if not self._take(brackets[1]):
            yield
            while self._take(","):
                yield
            if not self._take(brackets[1]):
                raise self._error(f'expected "," or "{brackets[1]}"; was the file cut short?')

    def _next(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read():
                return self._text[self._at : self._at + 1]

    def _take(self, symbol: str) -> bool:
        if found := self._next() == symbol:
            self._at += 1
        return found

    def _value(self) -> tuple[int, str]:
        self._next()
        while True:
            try:
                _, end = _SKIPPER.raw_decode(self._text, self._at)
                if end < len(self._text) or not self._read():  # A number might go on.
                    break
            except json.JSONDecodeError as error:
                # An error far from the end of the buffer is not fixed by reading more.
                cut_short = len(self._text) - error.pos < 16 or "Unterminated" in error.msg
                if not (cut_short and self._read()):
                    self._move(error.pos)
                    raise self._error(f"invalid JSON: {error.msg.removesuffix(' at')}") from None
            except RecursionError:
                raise self._error("this record is nested too deeply") from None
        record = self._line, self._text[self._at : end]
        self._move(end)
        return record

    def _read(self) -> bool:
        """Double the unread text in the buffer. False at the end of the stream."""
        pieces = [self._text[self._at :]]
        if len(pieces[0]) > MAX_RECORD_BYTES:
            raise self._error(_VALUE_TOO_LONG)
        for piece in self._more:
            pieces.append(piece)
            if sum(map(len, pieces)) > 2 * len(pieces[0]):
                break
        if len(pieces) > 1:
            self._text, self._at = "".join(pieces), 0
        return len(pieces) > 1

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _error(self, message: str) -> ReaderError:
        return ReaderError(f"line {self._line}: {message}")
