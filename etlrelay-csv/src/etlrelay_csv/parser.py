"""Splitting one block into columns of text with Arrow, and setting malformed records aside."""

import codecs
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from etlrelay.columns import empty_table
from etlrelay.diagnostics import plural, quoted
from etlrelay.plugins import Violation
from etlrelay_csv.blocks import unclosed_quote
from etlrelay_csv.errors import CsvError
from etlrelay_csv.syntax import HIDDEN_BREAKS, Block, Syntax, count_lines

_LOOSE_QUOTE = (
    'text follows a closing quote; write any quote inside a quoted value twice (""), or set the '
    "option quote or escape"
)


class Parser:
    """Parses blocks whose records have the columns `names`.

    With `nulls`, an empty cell is null unless it has quotes; and so is any of `null_text`.
    """

    def __init__(
        self,
        syntax: Syntax,
        names: list[str],
        *,
        nulls: bool = False,
        null_text: Sequence[str] = (),
        doubts_quotes: bool = False,
    ) -> None:
        self._null_values = [*[""] * nulls, *filter(None, null_text)]
        self._doubts_quotes = doubts_quotes and len(names) > 1
        self.names, self.nulls, self._syntax = names, nulls, syntax
        self.keeps_blanks = nulls and len(names) == 1
        self._options = csv.ParseOptions(
            delimiter=syntax.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=not self.keeps_blanks,
        )

    def parse(self, block: Block, columns: Sequence[str]) -> tuple[pa.Table, list[Violation]]:
        """A row for each record. A malformed record gives an empty row and a violation.

        A quote that swallows later records is a CsvError, since they cannot be told apart.
        """
        if not block.data:
            return empty_table(pa.schema(dict.fromkeys(columns, pa.string()))), []
        with suppress(pa.ArrowInvalid):
            table = self._arrow(block.data, columns)
            if table.num_rows != block.line_breaks + (not block.data.endswith((b"\n", b"\r"))):
                self._refuse_runaway(block)
            if not self._syntax.has_loose_quote(block.data):
                return table, []
        self._refuse_runaway(block)
        records = self._records(block)
        faults = list(map(self._fault, records))
        empty = self._syntax.delimiter.encode() * (len(self.names) - 1) or b'""'
        sound = (empty if fault else record for record, fault in zip(records, faults, strict=True))
        violations = [
            Violation(pa.array([fault == kind for fault in faults], pa.bool_()), "malformed", kind)
            for kind in dict.fromkeys(filter(None, faults))
        ]
        return self._arrow(b"\n".join(sound) + b"\n", columns), violations

    def lines(self, block: Block) -> pa.Array:
        """The line that each record starts on."""
        spans = self._spans(block)
        if len(spans) == block.line_breaks and block.data.endswith(b"\n"):
            return pa.arange(block.line, block.line + len(spans))
        lines, line, counted = [], block.line, 0
        for start, _ in spans:
            line, counted = line + count_lines(block.data[counted:start]), start
            lines.append(line)
        return pa.array(lines, pa.int64())

    def raw(self, block: Block) -> pa.Array:
        """Each record as it is written."""
        return self._with_breaks(pa.array(self._records(block), pa.string()))

    def first_record(self, block: Block, fails: Callable[[Block], bool]) -> Block:
        """Bisect for the first record of `block` that makes `fails` true."""
        spans = self._spans(block)

        def fails_through(span: tuple[int, int]) -> bool:
            return fails(Block.of(block.data[: span[1]], block.line))

        start, end = spans[bisect_left(spans, True, key=fails_through)]
        return Block.of(block.data[start:end], block.line_at(start))

    def _spans(self, block: Block) -> list[tuple[int, int]]:
        spans = self._syntax.spans(block.data, blanks=self.keeps_blanks)
        if len(self.names) == 1 or self._syntax.delimiter == " ":
            return spans
        # A line of only spaces looks blank, and cannot be a record of several fields.
        return [
            (a, b) for a, b in spans if block.data[a] != ord(" ") or block.data[a:b].strip(b" ")
        ]

    def _records(self, block: Block) -> list[bytes]:
        return [block.data[start:end] for start, end in self._spans(block)]

    def _arrow(self, data: bytes, columns: Sequence[str]) -> pa.Table:
        if data.startswith(codecs.BOM_UTF8):
            data = codecs.BOM_UTF8 + data  # Arrow drops the first, but this one is data.
        if data.endswith(self._syntax.delimiter.encode()):
            data += b"\n"  # Or Arrow takes that last cell to have the quotes of the one before.
        reading = csv.ReadOptions(
            column_names=self.names, use_threads=False, block_size=len(data) + 1
        )
        conversion = csv.ConvertOptions(
            check_utf8=False,  # Blocks are checked when they are decoded.
            column_types=dict.fromkeys(columns, pa.string()),
            include_columns=columns,
            null_values=self._null_values,
            strings_can_be_null=bool(self._null_values),
            quoted_strings_can_be_null=False,
        )
        table = csv.read_csv(pa.BufferReader(data), reading, self._options, conversion)
        if not self._syntax.line_end:
            return table
        return pa.table(list(map(self._with_breaks, table.columns)), names=columns)

    def _with_breaks(self, text: pa.Array) -> pa.Array:
        for character, hidden in HIDDEN_BREAKS.items() if self._syntax.line_end else ():
            text = pc.replace_substring(text, hidden, character)
        return text

    def _refuse_runaway(self, block: Block) -> None:
        if (opened := self._syntax.runaway_quote(block.data)) is not None:
            raise unclosed_quote(block.line_at(opened), " at the end of a field")
        separator = self._syntax.delimiter.encode()
        for record in self._syntax.records(block.data) if self._doubts_quotes else ():
            lines = record[0].splitlines()
            widths = (line.count(separator) + 1 for line in lines)
            if len(lines) > 1 and set(widths) == {len(self.names)}:
                raise CsvError(
                    f"line {block.line_at(record.start())}: a quote here joins {len(lines)} lines "
                    "that could each be a record; if quotes are text in this file, set quote: "
                    "none, and if they are not, quote: '\"'"
                )

    def _fault(self, record: bytes) -> str | None:
        if self._syntax.has_loose_quote(record):
            return _LOOSE_QUOTE
        if (fields := self._syntax.count_fields(record)) == len(self.names):
            return None
        return (
            f"{plural(fields, 'field')} where the header has {len(self.names)}; quote any value "
            f"that holds a {quoted(self._syntax.delimiter)}, or set delimiter or header_line"
        )
