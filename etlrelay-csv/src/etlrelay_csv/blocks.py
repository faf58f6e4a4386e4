"""Cutting a stream of bytes into blocks of whole records."""

import re
from collections.abc import Callable, Iterable, Iterator

from etlrelay_csv.errors import CsvError
from etlrelay_csv.syntax import Block, Syntax

MAX_RECORD_BYTES = 64 * 1024 * 1024
_LINE_END = re.compile(rb"\r\n|\n|\r")


def cut_blocks(chunks: Iterable[bytes], syntax: Syntax, size: int) -> Iterator[Block]:
    """Regroup `chunks` into blocks of about `size` bytes."""
    rest, line, wanted = b"", 1, size
    for chunk in chunks:
        rest += chunk
        if len(rest) < wanted:
            continue
        if boundary := syntax.last_boundary(rest):
            block, rest, wanted = Block.of(rest[:boundary], line), rest[boundary:], size
            line += block.line_breaks
            yield block
        elif len(rest) - rest.endswith(b"\r") <= MAX_RECORD_BYTES:  # That CR may end the record.
            # Doubling keeps the rescanning of one long record linear.
            wanted = min(2 * len(rest), MAX_RECORD_BYTES + 1)
        else:
            _refuse_open_quote(Block.of(rest, line), syntax, " within the limit for one record")
            raise CsvError(
                f"line {line}: this record is longer than the limit of {MAX_RECORD_BYTES:,} bytes; "
                "is the file really CSV?"
            )
    if rest:
        block = Block.of(rest, line)
        _refuse_open_quote(block, syntax, "")
        yield block


def without_trailing_blanks(
    blocks: Iterable[Block], syntax: Syntax, notify: Callable[[str], None]
) -> Iterator[Block]:
    """Drop final rows that hold only separators, spaces or DOS's Ctrl-Z."""
    filler, held = f"{syntax.delimiter} \r\n\x1a".encode(), list[Block]()
    for block in blocks:
        data = block.data
        top = max(0, len(data) - 4096)  # Stripping all of it would copy all of it.
        last = top + tail if (tail := len(data[top:].rstrip(filler))) else len(data.rstrip(filler))
        found = _LINE_END.search(data, last)
        end = (found.end() if found else len(data)) if last else 0
        if end:
            yield from held
            held = []
            yield block if end == len(data) else Block.of(data[:end], block.line)
        if end < len(data):
            held.append(Block.of(data[end:], block.line_at(end)))
    if any(syntax.delimiter.encode() in block.data for block in held):
        notify(f"skipped the rows of only separators, from line {held[0].line} to the end")


def _refuse_open_quote(block: Block, syntax: Syntax, when: str) -> None:
    if (opened := syntax.open_quote(block.data, len(block.data))) is not None:
        raise unclosed_quote(block.line_at(opened), when)


def unclosed_quote(line: int, when: str = "") -> CsvError:
    """The error for a quote that would swallow the records after it."""
    return CsvError(
        f"line {line}: a quote opens here and is not closed{when}; close it, "
        'and write any quote inside a quoted value twice (""); or set the option quote or escape'
    )
