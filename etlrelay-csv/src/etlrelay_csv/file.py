"""A stream as a header and blocks of UTF-8 records, which can be reread if it can seek."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import chain
from typing import BinaryIO

from etlrelay.contracts import match_names
from etlrelay.diagnostics import quoted
from etlrelay_arrow.layout import MAX_COLUMNS, distinct_names
from etlrelay_csv.blocks import cut_blocks, without_trailing_blanks
from etlrelay_csv.dialect import SAMPLE_BYTES, detect_dialect
from etlrelay_csv.encoding import Utf8OrWindows, evident_encoding, transcode
from etlrelay_csv.errors import CsvError
from etlrelay_csv.parser import Parser
from etlrelay_csv.quoting import Quoting
from etlrelay_csv.syntax import Block, Syntax

_syntax = cache(Syntax)


class CsvFile:
    """Reads the start of `stream` to learn its encoding, separator and column names.

    For a `flow`, an unquoted empty cell is null, even where that makes a blank line, and spaces
    around names and after separators are dropped. ETLRelay 1.0 kept all of those.
    `names` are the expected column names; with no `header`, they name the columns in order.
    """

    def __init__(
        self,
        stream: BinaryIO,
        *,
        delimiter: str | None = None,
        encoding: str | None = None,
        header_line: int | None = None,
        line_end: str | None = None,
        decimal: str | None = None,
        block_size: int = SAMPLE_BYTES,
        notify: Callable[[str], None] = lambda _: None,
        flow: bool = False,
        quote: str | None = None,
        escape: str | None = None,
        header: bool | None = None,
        names: Sequence[str] = (),
        null_text: Sequence[str] = (),
    ) -> None:
        self._quoting, self._has_header = Quoting.of(quote, escape), header is not False
        self._stream, self._block_size = stream, block_size
        self.notify: Callable[[str], None] = cache(notify)  # Notify once, not on each pass.
        self.rereadable = hasattr(stream, "seekable") and stream.seekable()
        self._length: int | None = None
        self._head = b""
        while len(self._head) < SAMPLE_BYTES and (more := stream.read(SAMPLE_BYTES)):
            self._head += more
        self._after_head = stream.tell() if self.rereadable else 0
        self._encoding = encoding or evident_encoding(self._head)
        self._recoder = Utf8OrWindows()
        sample = self._head.decode(self._encoding or "latin-1", "replace").removeprefix("\ufeff")
        sample = _syntax(",", line_end).hide_breaks(sample.encode()).decode()
        self._dialect = detect_dialect(
            sample, delimiter, header_line, self.notify, self._quoting, has_header=self._has_header
        )
        if decimal == "," and delimiter is None and self._dialect.columns == 1:
            self._dialect = replace(self._dialect, delimiter=";")
        self._spaced = flow and self._dialect.spaced
        self.syntax = _syntax(self._dialect.delimiter, line_end)

        first, blocks = self._split()
        self._unread: Iterator[Block] | None = blocks
        expected, names = (
            names,
            [name.strip() if flow else name for name in _names(first, self.syntax)],
        )
        if not self._has_header:
            numbered = [f"column_{n + 1}" for n in range(len(expected), len(names))]
            names = [*expected, *numbered][: len(names)]
        elif header is None and not match_names(expected, names):
            self._require_header(first)
        if ("" in names[:-1] and names[-1] == "") or names[1:] == [""]:
            self.notify("some columns have no name; if the header is lower down, set header_line")
        names += [""] * (flow and self._dialect.trailing)
        self._quoted_header = first.data.startswith(b'"')
        # Files with these separators often have no quoting, and quotes in their values.
        doubted = self.syntax.delimiter in "\t|" and not (quote or escape or self._quoted_header)
        distinct = distinct_names(names, self.notify)
        self.parser = Parser(
            self.syntax, distinct, nulls=flow, null_text=null_text, doubts_quotes=doubted
        )
        self.layout = self.syntax.delimiter, tuple(distinct), doubted
        """Equal for the files of one reader whose blocks are parsed alike."""
        named = max((index for index, name in enumerate(names) if name), default=0)
        self.unnamed_at_end = self.parser.names[named + 1 :] if flow else []

    @property
    def starts_as_utf8(self) -> bool:
        """Whether nothing so far has shown another encoding."""
        return self._encoding in (None, "utf-8-sig") and self._recoder.windows_line is None

    @property
    def line_end(self) -> str:
        """The first line break in the file, or LF if it has none."""
        found = re.search(rb"\r\n|\n|\r", self._head)
        return found[0].decode() if found else "\n"

    def blocks(self) -> Iterator[Block]:
        """The records under the header. A second call needs a stream that is `rereadable`."""
        blocks, self._unread = self._unread, None
        if blocks is None:
            self._stream.seek(self._after_head)
            _, blocks = self._split()
        return self._with_records(blocks)

    def look_ahead(self) -> Iterator[Block]:
        """Like `blocks`, without consuming them. Only the first few if the stream cannot seek."""
        if self.rereadable or self._unread is None:
            return self.blocks()
        top, size = [], 0
        while size < SAMPLE_BYTES and (block := next(self._unread, None)):
            top.append(block)
            size += len(block.data)
        self._unread = chain(top, self._unread)
        return self._with_records(iter(top))

    def _require_header(self, first: Block) -> None:
        if (value := self._dialect.value_in_header) is not None:
            raise CsvError(
                f"line {first.line} would be the header, but {quoted(value)} looks like a value; "
                "set header: false if the line is a record, or header: true if it is not"
            )

    def _with_records(self, blocks: Iterator[Block]) -> Iterator[Block]:
        # Spreadsheets leave empty rows at the end. Under a quoted header they are taken for data.
        if not self._quoted_header:
            blocks = without_trailing_blanks(blocks, self.syntax, self.notify)
        if self.parser.keeps_blanks:
            return (block for block in blocks if block.data)
        return (block for block in blocks if next(self.syntax.records(block.data), None))

    def _split(self) -> tuple[Block, Iterator[Block]]:
        blocks = self._all_blocks()
        for block in blocks:
            for header in self.syntax.records(block.data):
                if (line := block.line_at(header.start())) >= self._dialect.header_line:
                    end = header.end() + (2 if block.data.startswith(b"\r\n", header.end()) else 1)
                    end = end if self._has_header else header.start()
                    below = Block.of(block.data[end:], block.line_at(end))
                    return Block.of(header[0], line), chain([below], blocks)
        if self._dialect.header_line > 1 and self._head.strip():
            raise CsvError(f"the file ends before line {self._dialect.header_line}, its header")
        raise CsvError("Empty CSV file: it needs at least a header line")

    def _all_blocks(self) -> Iterator[Block]:
        chunks = transcode(self._chunks(), self._encoding) if self._encoding else self._chunks()
        if not self._quoting.is_ordinary:
            chunks = self._quoting.rewrite(chunks, self.syntax.delimiter)
        for cut in cut_blocks(chunks, self.syntax, self._block_size):
            block = cut if self._encoding else self._recoder.recode(cut)
            if self._recoder.windows_line:
                self.notify(
                    f"line {self._recoder.windows_line} is not UTF-8, so the file was read as "
                    "cp1252; the option encoding overrides that"
                )
            if self._spaced:
                self.notify("the space after each separator was taken for layout, and dropped")
                block = Block.of(self.syntax.without_spacing(block.data), block.line)
            if self.syntax.line_end:
                block = Block.of(self.syntax.hide_breaks(block.data), block.line)
            yield block

    def _chunks(self) -> Iterator[bytes]:
        """The file's bytes. What is appended after one complete pass is left out of the next."""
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


@lru_cache(4)  # The files of a folder tend to have one header.
def _names(header: Block, syntax: Syntax) -> Sequence[str]:
    if (count := syntax.count_fields(header.data)) > MAX_COLUMNS:
        raise CsvError(
            f"line {header.line}: {count:,} columns, past the limit of {MAX_COLUMNS:,}; "
            "is the file really CSV?"
        )
    positions = [str(index) for index in range(count)]
    row, faults = Parser(syntax, positions).parse(header, positions)
    if faults or not row.num_rows:
        raise CsvError(f"line {header.line}: {faults[0].message if faults else 'no header'}")
    return [column[0].as_py() for column in row.columns]
