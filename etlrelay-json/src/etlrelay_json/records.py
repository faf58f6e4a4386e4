"""Cutting a stream into blocks of records, one to a line, whatever its layout was."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

from etlrelay.core import ReaderError

MAX_RECORD_BYTES = 64 * 1024 * 1024

_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")
_SPACE = re.compile(r"[ \t\r\n]*")
# It only has to find where a value ends. The strict reading comes later, a record at a time.
_SKIPPER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)
_TOO_LONG = f"longer than the limit of {MAX_RECORD_BYTES:,} bytes"


@dataclass(frozen=True)
class Block:
    """UTF-8 lines, and which line of the file each one began on."""

    data: bytes
    lines: Sequence[int]

    def count(self) -> int:
        """How many records there are."""
        all_filled = not self.data[:1].isspace() and not _BLANK_LINE.search(self.data)
        return len(self.lines if all_filled else self.records())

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
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            data, rest = rest + chunk[:end], chunk[end:]
            count = len(data) - len(data.replace(b"\n", b""))  # Twice as fast as `count`.
            yield Block(data, range(line, line + count))
            line += count
        elif len(rest := rest + chunk) > MAX_RECORD_BYTES:
            raise ReaderError(f"line {line} is {_TOO_LONG}; for one big array, set format: json")
    if rest:
        yield Block(rest, [line])


def array_blocks(chunks: Iterable[bytes], size: int) -> Iterator[Block]:
    """The blocks of a JSON document: the items of an array, or else one value after another."""
    texts: list[str] = []
    lines: list[int] = []
    length = 0
    for line, text in _Document(chunks).records():
        texts.append(text.replace("\n", " ").replace("\r", " "))
        lines.append(line)
        if (length := length + len(text)) >= size:
            yield Block("\n".join(texts).encode(errors="surrogateescape"), lines)
            texts, lines, length = [], [], 0
    if texts:
        yield Block("\n".join(texts).encode(errors="surrogateescape"), lines)


class _Document:
    """Walks a document without ever holding much more than one record of it."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._more = codecs.iterdecode(chunks, "utf-8", "surrogateescape")
        self._text, self._at, self._line = "", 0, 1

    def records(self) -> Iterator[tuple[int, str]]:
        if not self._next():
            raise ReaderError("the file is empty; an array with no rows is written []")
        if not self._take("["):
            while self._next():
                yield self._value()
            return
        if not self._take("]"):
            yield self._value()
            while self._take(","):
                yield self._value()
            if not self._take("]"):
                raise self._error('expected "," or "]"; was the file cut short?')
        if self._next():
            raise self._error("there is more after the end of the array")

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
                # Far from the end of what has been read, reading more cannot mend it.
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
        """Double what is left to look at. False at the end of the stream."""
        pieces = [self._text[self._at :]]
        if len(pieces[0]) > MAX_RECORD_BYTES:
            raise self._error(f"this record is {_TOO_LONG}")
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
