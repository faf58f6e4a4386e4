"""Parsing one block with Arrow, and finding the line at fault when that fails."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
from pyarrow import csv

from etlrelay.diagnostics import plural, quoted
from etlrelay.types import type_name
from etlrelay_csv.blocks import unclosed_quote
from etlrelay_csv.errors import CsvError
from etlrelay_csv.syntax import Block, Syntax

Types = Mapping[str, pa.DataType]


class Parser:
    """Parses blocks whose records have the columns `names`."""

    def __init__(self, syntax: Syntax, names: list[str]) -> None:
        self.names = names
        self._syntax = syntax
        self._options = csv.ParseOptions(delimiter=syntax.delimiter, newlines_in_values=True)

    def text(self, block: Block, columns: Sequence[str]) -> pa.Table:
        """Some columns as they are written."""
        options = self._conversion({}, [], include_columns=columns)
        try:
            return self._parse(block.data, options)
        except pa.ArrowInvalid:
            self._check_structure(block)
            raise

    def typed(self, block: Block, types: Types, null_values: Sequence[str] = ("",)) -> pa.Table:
        """Every column: those in `types` converted, the others as text."""
        try:
            table = self._parse(block.data, self._conversion(types, null_values))
        except pa.ArrowInvalid:
            self._check_structure(block)
            self._check_values(block, types, null_values)
            raise
        if table.num_rows != block.line_breaks + (not block.data.endswith((b"\n", b"\r"))):
            self._check_quotes(block)
        return table

    def first_record(self, block: Block, fails: Callable[[Block], bool]) -> Block:
        """The first record that makes `block` fail a test."""
        records = list(self._syntax.records(block.data))

        def fails_through(record: re.Match[bytes]) -> bool:
            return fails(Block.of(block.data[: record.end()], block.line))

        found = records[bisect_left(records, True, key=fails_through)]
        return Block.of(found[0], block.line_at(found.start()))

    def _conversion(
        self, types: Types, null_values: Sequence[str], **options: object
    ) -> csv.ConvertOptions:
        return csv.ConvertOptions(
            check_utf8=False,  # Blocks are checked when they are decoded.
            column_types={name: types.get(name, pa.string()) for name in self.names},
            null_values=list(null_values),
            **options,
        )

    def _parse(self, data: bytes, conversion: csv.ConvertOptions) -> pa.Table:
        if data.startswith(codecs.BOM_UTF8):
            data = b"\n" + data  # Arrow would drop a leading U+FEFF.
        reading = csv.ReadOptions(
            column_names=self.names, use_threads=False, block_size=len(data) + 1
        )
        table = csv.read_csv(pa.BufferReader(data), reading, self._options, conversion)
        for column in table.columns:
            if pa.types.is_decimal(column.type):
                column.validate(full=True)  # Arrow does not check the precision after rescaling.
        return table

    def _check_quotes(self, block: Block) -> None:
        if (opened := self._syntax.runaway_quote(block.data)) is not None:
            raise unclosed_quote(block.line_at(opened), " at the end of a field")

    def _check_structure(self, block: Block) -> None:
        for record in self._syntax.records(block.data):
            fields = self._syntax.count_fields(record[0])
            if fields != len(self.names):
                self._check_quotes(Block.of(block.data[: record.end()], block.line))
                raise CsvError(
                    f"line {block.line_at(record.start())}: {plural(fields, 'field')} where the "
                    f"header has {len(self.names)}; quote any value that holds a "
                    f"{quoted(self._syntax.delimiter)}, or set the option delimiter"
                ) from None

    def _check_values(self, block: Block, types: Types, null_values: Sequence[str]) -> None:
        def fails(part: Block, these: Types = types) -> bool:
            try:
                self._parse(part.data, self._conversion(these, null_values))
            except pa.ArrowInvalid:
                return True
            return False

        record = self.first_record(block, fails)
        for name, dtype in types.items():
            if fails(record, {name: dtype}):
                value = self.text(record, [name])[0][0]
                raise CsvError(
                    f"line {record.line}: {quoted(value)} in column {quoted(name)} is not a valid "
                    f"{type_name(dtype)}; correct it, or change the option types"
                ) from None
