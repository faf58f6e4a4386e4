"""Where CSV records begin and end, by the rules of Arrow's parser.

A quote opens a quoted field only at the start of a field. Anywhere else it is text, as in
`pipe 3"`, so counting quotes cannot tell whether a line break ends a record.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

LINE_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
HIDDEN_BREAKS = {"\r": "\ufdd0", "\n": "\ufdd1"}
"""Arrow ends a record at any line break, so those inside values are swapped for noncharacters."""

_TAIL = 2048


def check_delimiter(delimiter: str) -> str:
    """`delimiter`, if Arrow can split on it; ValueError otherwise."""
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise ValueError(
            'must be one ASCII character, and no quote or line break; write a tab as "\\t", '
            "in double quotes"
        )
    return delimiter


def count_lines(data: bytes) -> int:
    """The line breaks in `data`. A lone CR counts where there is no LF."""
    # Twice as fast as `count`, which does not use memchr.
    return len(data) - len(data.replace(b"\n", b"")) or data.count(b"\r")


@dataclass(frozen=True)
class Block:
    """Whole records, and the number of the line that the first one starts on."""

    data: bytes
    line: int
    line_breaks: int

    @classmethod
    def of(cls, data: bytes, line: int) -> "Block":
        return cls(data, line, count_lines(data))

    def line_at(self, offset: int) -> int:
        return self.line + count_lines(self.data[:offset])


class Syntax:
    """Scans bytes that start at the beginning of a record."""

    def __init__(self, delimiter: str, line_end: str | None = None) -> None:
        self.delimiter = delimiter
        self.line_end = LINE_ENDS[line_end].encode() if line_end else b""
        """If set, the only thing that ends a record."""
        self._separator = delimiter.encode()
        ends = re.escape(self._separator) + rb"\r\n"
        quoted = rb'(?<![^%b])"(?:[^"]++|"")*+"' % ends
        on_one_line = rb'(?<![^%b])"(?:[^"\r\n]++|"")*+"' % ends
        stray = rb'(?<=[^%b])"' % ends
        self._quoted = re.compile(quoted)
        self._record = re.compile(rb'(?:[^"\r\n]++|%b|%b)++' % (quoted, stray))
        self._closed = re.compile(rb'(?:[^"]++|%b|%b)*+' % (quoted, stray))
        self._no_runaway = re.compile(
            rb'(?:[^"]++|%b(?= *+(?![^%b]))|%b|%b)*+' % (quoted, ends, on_one_line, stray)
        )
        properly_closed = rb"%b(?= *+(?![^%b]))" % (quoted, ends)  # Spaces there are harmless.
        self._tidy = re.compile(rb'(?:[^"]++|%b|%b)*+' % (properly_closed, stray))
        self._line = re.compile(
            rb'((?:[^"\r\n]++|%b|%b)*+)(?:\r\n|\n|\r|(?<=[^\r\n])\Z)' % (quoted, stray)
        )
        # After one quote that follows plain text we are outside quotes, whatever came before:
        # it either closed a field or was a stray.
        self._outside = re.compile(rb'(?<=[^"%b])"(?!")' % ends)

    def records(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """Each record, without its line break. Blank lines are not records."""
        return self._record.finditer(data)

    def spans(self, data: bytes, *, blanks: bool) -> list[tuple[int, int]]:
        """Where each record starts and ends; with `blanks`, each blank line too."""
        if blanks:
            return [line.span(1) for line in self._line.finditer(data) if line[0]]
        return [record.span() for record in self.records(data)]

    def has_loose_quote(self, data: bytes) -> bool:
        """Whether text goes on after a closing quote, as in `"5" pipe"`. Arrow would drop it."""
        if b'"' not in data or (len(data) > _TAIL and _quotes_pair_up(data, self._separator)):
            return False
        return _stop(self._tidy, data, 0, len(data)) is not None

    def hide_breaks(self, data: bytes) -> bytes:
        """`data` with no CR or LF but those of `line_end`."""
        if not self.line_end:
            return data
        lines = data.split(self.line_end)
        for character, hidden in HIDDEN_BREAKS.items():
            lines = [line.replace(character.encode(), hidden.encode()) for line in lines]
        return self.line_end.join(lines)

    def without_spacing(self, data: bytes) -> bytes:
        separator = re.escape(self._separator)
        return re.sub(rb'(^|(%b) ?|[\r\n])("(?:[^"]++|"")*+")?' % separator, _unspaced, data)

    def count_fields(self, record: bytes) -> int:
        return self._quoted.sub(b"", record).count(self._separator) + 1

    def open_quote(self, data: bytes, end: int) -> int | None:
        """Where the quoted field starts that is still open at `end`, if there is one."""
        end = data.rfind(b'"', 0, end) + 1
        known = self._outside.search(data, max(0, end - _TAIL), end)
        return _stop(self._closed, data, known.end() if known else 0, end)

    def runaway_quote(self, data: bytes) -> int | None:
        """Where a quote opens that runs over line ends and then stops in the middle of a field.

        That is what a missing closing quote looks like when a later record has quotes too.
        """
        return _stop(self._no_runaway, data, 0, len(data))

    def last_boundary(self, data: bytes) -> int:
        """The end of the last record that is certainly complete, or 0."""
        end = len(data)
        while True:
            if self.line_end:
                found = data.rfind(self.line_end, 0, end)
                end = found + len(self.line_end) if found >= 0 else 0
            else:  # A CR at the very end may be half of a CRLF.
                end = data.rfind(b"\n", 0, end) + 1 or data.rfind(b"\r", 0, max(end - 1, 0)) + 1
            opened = self.open_quote(data, end)
            if opened is None:
                return end
            end = opened


def _quotes_pair_up(data: bytes, separator: bytes) -> bool:
    """Whether each pair of quotes spans a field or adjoins the next. Frees the GIL, unlike `re`."""
    codes = pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])
    quotes = pc.equal(codes, pa.scalar(ord('"'), pa.uint8()))
    before = b"\n" * data.startswith(b'"') + _bytes(codes[:-1].filter(quotes[1:]))
    after = _bytes(codes[1:].filter(quotes[:-1])) + b"\n" * data.endswith(b'"')
    outside = before[::2] + after[1::2]
    return len(before) % 2 == 0 and not outside.translate(None, separator + b'\r\n"')


def _bytes(codes: pa.Array) -> bytes:
    return bytes(codes.buffers()[1][codes.offset : codes.offset + len(codes)])


def _unspaced(found: re.Match[bytes]) -> bytes:
    return (found[2] or found[1]) + (found[3] or b"")


def _stop(pattern: re.Pattern[bytes], data: bytes, start: int, end: int) -> int | None:
    """Where `pattern`, which always matches something, stops short of `end`."""
    match = pattern.match(data, start, end)
    return match.end() if match and match.end() < end else None
