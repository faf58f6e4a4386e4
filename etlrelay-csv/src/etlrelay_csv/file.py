"""A stream seen as a header and blocks of UTF-8 records, from the top as often as needed."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

from etlrelay.diagnostics import quoted
from etlrelay_csv.blocks import cut_blocks
from etlrelay_csv.dialect import SAMPLE_BYTES, detect_delimiter
from etlrelay_csv.encoding import Utf8OrWindows, evident_encoding, transcode
from etlrelay_csv.errors import CsvError
from etlrelay_csv.parser import Parser
from etlrelay_csv.syntax import Block, Syntax


class CsvFile:
    """Reads the start of `stream` to learn its encoding, separator and column names.

    With `nulls`, an empty cell that has no quotes is null, even where that makes a blank line.
    """

    def __init__(
        self,
        stream: BinaryIO,
        *,
        delimiter: str | None,
        encoding: str | None,
        block_size: int,
        notify: Callable[[str], None],
        nulls: bool = False,
    ) -> None:
        self._stream, self._block_size, self._notify = stream, block_size, notify
        self.rereadable = hasattr(stream, "seekable") and stream.seekable()
        self._length: int | None = None
        self._head = b""
        while len(self._head) < SAMPLE_BYTES and (more := stream.read(SAMPLE_BYTES)):
            self._head += more
        self._after_head = stream.tell() if self.rereadable else 0
        self._encoding = encoding or evident_encoding(self._head)
        self._guess = Utf8OrWindows()
        if delimiter is None:
            text = self._head.decode(self._encoding or "latin-1", "replace").encode()
            delimiter = detect_delimiter(text, notify)
        self.syntax = Syntax(delimiter)

        self._unread: Iterator[Block] | None = None
        header, blocks = self._split()
        self.parser = Parser(self.syntax, _distinct(self._names(header), notify), nulls=nulls)
        self._quoted_header = header.data.startswith(b'"')
        self._unread = blocks

    @property
    def starts_as_utf8(self) -> bool:
        """Whether nothing so far has shown another encoding."""
        return self._encoding in (None, "utf-8-sig") and self._guess.windows_line is None

    @property
    def line_end(self) -> str:
        """The first line break."""
        found = re.search(rb"\r\n|\n|\r", self._head)
        return found[0].decode() if found else "\n"

    def blocks(self) -> Iterator[Block]:
        """The records under the header. A second call needs a stream that is `rereadable`."""
        blocks, self._unread = self._unread, None
        if blocks is None:
            self._stream.seek(self._after_head)
            _, blocks = self._split()
        if not self.parser.keeps_blanks:
            return (block for block in blocks if next(self.syntax.records(block.data), None))
        # People leave blank lines at the end. A program, which quotes the header, means them.
        return (
            b for b in (blocks if self._quoted_header else _without_blank_end(blocks)) if b.data
        )

    def _split(self) -> tuple[Block, Iterator[Block]]:
        blocks = self._all_blocks()
        for block in blocks:
            if header := next(self.syntax.records(block.data), None):
                end = header.end() + (2 if block.data.startswith(b"\r\n", header.end()) else 1)
                below = Block.of(block.data[end:], block.line_at(end))
                return Block.of(header[0], block.line_at(header.start())), chain([below], blocks)
        raise CsvError("Empty CSV file: it needs at least a header line")

    def _all_blocks(self) -> Iterator[Block]:
        if self._encoding:
            chunks = transcode(self._chunks(), self._encoding)
            yield from cut_blocks(chunks, self.syntax, self._block_size)
            return
        for block in cut_blocks(self._chunks(), self.syntax, self._block_size):
            decided = self._guess.windows_line
            recoded = self._guess.recode(block)
            if self._guess.windows_line != decided:
                self._notify(
                    f"line {self._guess.windows_line} is not UTF-8, so the file was read as "
                    "cp1252; the option encoding overrides that"
                )
            yield recoded

    def _chunks(self) -> Iterator[bytes]:
        """The bytes. What is appended after one complete pass is left out of the next."""
        size, position = self._block_size, len(self._head)
        yield from (self._head[start : start + size] for start in range(0, position, size))
        while position != self._length:
            left = size if self._length is None else self._length - position
            chunk = self._stream.read(min(size, left))
            if not chunk:
                break
            position += len(chunk)
            yield chunk
        if self._length not in (None, position):
            raise CsvError("the file shrank while it was read; run again once it is complete")
        self._length = position

    def _names(self, header: Block) -> list[str]:
        positions = [str(index) for index in range(self.syntax.count_fields(header.data))]
        row, faults = Parser(self.syntax, positions).parse(header, positions)
        if faults:
            raise CsvError(f"line {header.line}: {faults[0].message}")
        return [column[0].as_py() for column in row.columns]


def _without_blank_end(blocks: Iterator[Block]) -> Iterator[Block]:
    held: list[Block] = []
    for block in blocks:
        if block.data.strip(b"\r\n"):
            yield from held
            held = []
        held.append(block)
    for block in held[:1]:
        yield Block.of(block.data.rstrip(b"\r\n"), block.line)


def _distinct(names: list[str], notify: Callable[[str], None]) -> list[str]:
    """Number the repeats of a name, so that no column hides another."""
    taken, first = set(names), {name: names.index(name) for name in dict.fromkeys(names)}
    result = list(names)
    for index, name in enumerate(names):
        if first[name] != index:
            suffix = 2
            while f"{name}_{suffix}" in taken:
                suffix += 1
            result[index] = f"{name}_{suffix}"
            taken.add(result[index])
            notify(
                f"columns {first[name] + 1} and {index + 1} are both named {quoted(name)}, "
                f"so column {index + 1} was named {quoted(result[index])}"
            )
    return result
