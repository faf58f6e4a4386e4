"""Reading CSV."""

import logging
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import BinaryIO, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from etlrelay.columns import with_column
from etlrelay.contracts import Contract, Field, Spelling, match_names
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import Batch, Chunk, ReadRequest, bad_rows
from etlrelay.types import parse_type
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.contracts import conform
from etlrelay_arrow.conventions import Conventions
from etlrelay_csv.conventions import Types, find_conventions
from etlrelay_csv.encoding import check_encoding
from etlrelay_csv.errors import CsvError
from etlrelay_csv.file import CsvFile
from etlrelay_csv.parser import Parser
from etlrelay_csv.quoting import check_distinct, check_mark, check_quote
from etlrelay_csv.survey import Survey
from etlrelay_csv.syntax import Block, check_delimiter
from etlrelay_csv.together import Together

logger = logging.getLogger("etlrelay.readers.csv")

# Larger blocks take more memory and are no faster.
BLOCK_SIZE = 2 * 1024 * 1024


class CsvReader:
    """Reads CSV, giving each column a type that holds for the whole file.

    The options are those of `CsvFormat`; `types` also takes Arrow types. Each batch comes from
    about `block_size` bytes.
    """

    def __init__(
        self,
        *,
        delimiter: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        header_line: int | None = None,
        line_end: str | None = None,
        types: Mapping[str, str | pa.DataType] | None = None,
        null_values: Sequence[str] | None = None,
        block_size: int = BLOCK_SIZE,
        quote: str | None = None,
        escape: str | None = None,
        header: bool | None = None,
        nulls_in_text: bool = False,
    ) -> None:
        if block_size < 1:
            raise ValueError("block_size must be at least 1")
        self.delimiter = None if delimiter is None else check_delimiter(delimiter)
        self.encoding = None if encoding is None else check_encoding(encoding)
        self.decimal, self.header_line, self.line_end = decimal, header_line, line_end
        self.types = {
            name: parse_type(dtype) if isinstance(dtype, str) else dtype
            for name, dtype in (types or {}).items()
        }
        spellings = csv.ConvertOptions().null_values if null_values is None else null_values
        self.null_values = ["", *spellings]
        self.block_size = block_size
        self.header = header
        self.nulls_in_text = nulls_in_text
        self.quote = None if quote is None else check_quote(quote)
        self.escape = None if escape is None else check_mark(escape)
        check_distinct(self.delimiter, self.quote, self.escape)
        self._spelling = Spelling(tuple(self.null_values))
        self._announce_guess: Callable[[], None] | None = None

    def read(self, stream: BinaryIO) -> Generator[Batch, None, None]:
        """Yield the rows, or no batch if there is only a header. Bad CSV is a `CsvError`.

        A stream that can seek is read twice: first for the types, then for the rows. One that
        cannot takes its types from the first block.
        """
        file = self._open(stream, logger.warning, (), flow=False)
        with closing(self._inferred(file)) as chunks:
            for chunk in chunks:
                if (bad := bad_rows(chunk.violations)) is not None:
                    row = pc.indices_nonzero(bad)[0].as_py()
                    raise CsvError(_error_message(file.parser, chunk, row))
                if chunk.table.num_rows:
                    yield Batch(chunk.table)

    def records(self, stream: BinaryIO, request: ReadRequest) -> Generator[Chunk, None, None]:
        """Yield every record, bad ones too. An empty cell is null unless it is written `""`."""
        names = request.contract.names if request.contract else ()
        file = self._open(stream, request.notify, names, flow=True)
        if request.contract is None:
            yield from self._inferred(file)
            return
        yield from ordered_map(self._decoder(file, request.contract), _at_least_one(file.blocks()))

    def together(self) -> Together | None:
        """A way to read many small files at once, unless the options rule that out."""
        opener = partial(self._open, flow=True)
        return (
            None if self.types or self.line_end else Together(opener, self._spelling, self.decimal)
        )

    def redecode(
        self, stream: BinaryIO, lines: Sequence[int], texts: pa.Array, request: ReadRequest
    ) -> Chunk:
        """Decode `texts` as if they were records of `stream`."""
        assert request.contract is not None
        file = self._open(stream, request.notify, request.contract.names, flow=True)
        syntax, records = file.syntax, []
        for line, text in zip(lines, texts.to_pylist(), strict=True):
            record = syntax.hide_breaks(text.encode())
            is_open = syntax.open_quote(record, len(record)) is not None
            if is_open or len(list(syntax.records(record))) != 1 or not record.strip():
                raise CsvError(f"the input for line {line} is not one record; check its quotes")
            records.append(record.strip(b"\r\n") + b"\n")
        return self._decoder(file, request.contract)(Block.of(b"".join(records), 1))

    def _decoder(self, file: CsvFile, contract: Contract) -> Callable[[Block], Chunk]:
        matched = match_names(contract.names, file.parser.names)
        types = {matched[f.name]: f.type for f in contract.fields if f.name in matched}
        conventions = find_conventions(file, self._spelling, self.decimal, types, ())
        # If the file has none of the contract's fields, read any column so as to report that.
        return partial(self._parse, file, conventions, list(types) or file.parser.names[:1], types)

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A copy that reads once, and fails if the first block's types do not hold to the end."""
        twin = copy(self)
        twin._announce_guess = announce
        return twin

    def _open(
        self,
        stream: BinaryIO,
        notify: Callable[[str], None],
        expected: Sequence[str],
        *,
        flow: bool,
    ) -> CsvFile:
        file = CsvFile(
            stream,
            delimiter=self.delimiter,
            encoding=self.encoding,
            header_line=self.header_line,
            line_end=self.line_end,
            decimal=self.decimal,
            block_size=self.block_size,
            notify=notify,
            flow=flow,
            quote=self.quote,
            escape=self.escape,
            header=self.header,
            names=expected,
            null_text=self.null_values if self.nulls_in_text else (),
        )
        names = file.parser.names
        if unknown := [name for name in self.types if name not in names]:
            raise CsvError(f"the option types has an {no_such('column', unknown[0], names)}")
        return file

    def _parse(
        self,
        file: CsvFile,
        conventions: Conventions,
        columns: list[str],
        types: Types,
        block: Block,
    ) -> Chunk:
        parser, known = file.parser, {*columns, *file.unnamed_at_end}
        text, malformed = parser.parse(block, columns)
        table, unreadable = conventions.decode(text, types) if types else (text, [])
        origin = {"line": partial(parser.lines, block), "raw": partial(parser.raw, block)}
        skipped = [name for name in parser.names if name not in known]
        violations = [*malformed, *unreadable]
        return Chunk(table, violations, origin, self._spelling, skipped, textual=True)

    def _inferred(self, file: CsvFile) -> Generator[Chunk, None, None]:
        """The records in the types that were forced, or else in those that the survey finds."""
        names = file.parser.names
        untyped = [name for name in names if name not in self.types]
        conventions = find_conventions(file, self._spelling, self.decimal, self.types, untyped)
        survey = Survey(file.parser, untyped, self.null_values, conventions.decimal)
        blocks = self._survey(file, survey)
        forced = Contract("", tuple(Field.of(name, dtype) for name, dtype in self.types.items()))
        # A separator at the end of each line makes a column with neither a name nor a value.
        spurious = [name for name in file.unnamed_at_end if survey.is_empty(name)]

        def convert(block: Block) -> Chunk:
            text = self._parse(file, conventions, names, self.types, block)
            table = survey.convert(block, text.table).drop_columns(spurious)
            typed, violations = conform(text.table, forced, self._spelling, text.violations)
            for field, values in zip(typed.schema, typed.columns, strict=True):
                table = with_column(table, field, values)
            return replace(text, table=table, violations=violations, spelling=None)

        yield from ordered_map(convert, _at_least_one(blocks))

    def _survey(self, file: CsvFile, survey: Survey) -> Iterator[Block]:
        if file.rereadable and self._announce_guess is None:
            survey.whole_file(file)
            return file.blocks()
        blocks = file.blocks()
        ahead = list(islice(blocks, 2))
        if ahead:
            survey.first_block(ahead[0])
        if len(ahead) > 1:
            if file.rereadable and self._announce_guess:
                self._announce_guess()
            else:
                survey.make_empty_columns_text()
        return chain(ahead, blocks)


def _at_least_one(blocks: Iterator[Block]) -> Iterator[Block]:
    """A file with no records still has columns."""
    yield next(blocks, Block(b"", 0, 0))
    yield from blocks


def _error_message(parser: Parser, chunk: Chunk, row: int) -> str:
    first = next(violation for violation in chunk.violations if violation.rows[row].as_py())
    message = f"line {chunk.origin['line']()[row]}: {first.message}"
    if first.field is None:
        return message
    record = Block.of(chunk.origin["raw"]()[row].as_py().encode(), 0)
    value = parser.parse(record, [first.field])[0][0][0]
    return f"{message}: {quoted(value)}; correct it, or change the option types"
