"""Parsing many small files in one go, since each call to Arrow costs more than their rows do.

Each file's encoding, separator and header are still found by themselves. Files go together only
where that is sure to give what reading them apart would. The others are left to be read apart.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import chain, groupby

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.contracts import Contract, Spelling, match_names
from etlrelay.plugins import Chunk
from etlrelay.types import is_number
from etlrelay_arrow.conventions import Conventions, marks_shown, orders_shown
from etlrelay_csv.errors import CsvError
from etlrelay_csv.file import CsvFile
from etlrelay_csv.inference import LADDER, Converter
from etlrelay_csv.parser import Parser
from etlrelay_csv.syntax import Block

Open = Callable[[BytesIO, Callable[[str], None], Sequence[str]], CsvFile]


@dataclass(frozen=True)
class _Small:
    """A file of one block, of which there is nothing to give notice."""

    file: CsvFile
    block: Block


@dataclass(frozen=True)
class Together:
    """A reader's way with several files, each given as its content."""

    open: Open
    spelling: Spelling
    decimal: str | None

    def schemas(self, contents: Sequence[bytes]) -> Iterator[pa.Schema | None]:
        """The inferred columns of each file, or None for one that has to be read apart."""
        converter = Converter(self.spelling.null_values, ".")
        for count, files in self._runs(contents, ()):
            names = files[0].file.parser.names if files else []
            table = _parsed(files, names) if files else None
            # Between commas, only declared numbers are evidence of a decimal mark.
            numbers = names if files and files[0].file.syntax.delimiter != "," else []
            if table is None or not self._has_plain_numbers(files, table, numbers):
                yield from [None] * count
                continue
            counts = [small.block.line_breaks for small in files]
            by_file = list(
                zip(*(converter.lowest_rungs(v, counts) for v in table.columns), strict=True)
            )
            schemas = {
                rungs: pa.schema(zip(names, (LADDER[rung].dtype for rung in rungs), strict=True))
                for rungs in set(by_file)
            }
            yield from map(schemas.get, by_file)

    def chunks(
        self, contents: Sequence[bytes], contract: Contract
    ) -> Iterator[tuple[Sequence[int], Chunk | None]]:
        """For each run of files: the rows of each, and a chunk of all, or None."""
        for count, files in self._runs(contents, contract.names):
            chunk = self._chunk(files, contract) if files else None
            yield [small.block.line_breaks for small in files] or [0] * count, chunk

    def _chunk(self, files: Sequence[_Small], contract: Contract) -> Chunk | None:
        parser = files[0].file.parser
        matched = match_names(contract.names, parser.names)
        types = {matched[f.name]: f.type for f in contract.fields if f.name in matched}
        if not types or (text := _parsed(files, list(types))) is None:
            return None
        numbers = [name for name, dtype in types.items() if is_number(dtype)]
        dates = (as_array(text[n]) for n, dtype in types.items() if pa.types.is_temporal(dtype))
        if not self._has_plain_numbers(files, text, numbers) or any(map(orders_shown, dates)):
            return None
        table, violations = Conventions(self.spelling, ".").decode(text, types)
        origin = {"line": partial(_lines, files), "raw": partial(_raw, parser, files)}
        skipped = [name for name in parser.names if name not in types]
        return Chunk(table, violations, origin, self.spelling, skipped, textual=True)

    def _runs(
        self, contents: Sequence[bytes], expected: Sequence[str]
    ) -> Iterator[tuple[int, list[_Small]]]:
        """How many files come next, and those files if they have one layout."""
        opened = (self._small(content, expected) for content in contents)
        for _, run in groupby(opened, lambda small: small and small.file.layout):
            files = list(run)
            yield len(files), list(filter(None, files))

    def _small(self, content: bytes, expected: Sequence[str]) -> _Small | None:
        notices: list[str] = []
        try:
            file = self.open(BytesIO(content), notices.append, expected)
            blocks = list(file.blocks())
        except CsvError:
            return None
        if notices or len(blocks) != 1 or file.unnamed_at_end or file.parser.keeps_blanks:
            return None
        data = blocks[0].data.removesuffix(b"\n") + b"\n"
        # With a lone CR, it could have more records than lines.
        is_plain = data.count(b"\r") == data.count(b"\r\n")
        return _Small(file, Block.of(data, blocks[0].line)) if is_plain else None

    def _has_plain_numbers(
        self, files: Sequence[_Small], table: pa.Table, numbers: Sequence[str]
    ) -> bool:
        """Whether each file by itself would be read with a decimal point."""
        delimiter = files[0].file.syntax.delimiter
        if self.decimal or delimiter == ";":
            return self.decimal == "."
        marks = {mark for name in numbers for mark in marks_shown(table[name])}
        return marks <= ({".", "?"} if delimiter == "," else {"."})


def _joined(files: Sequence[_Small]) -> Block:
    return Block.of(b"".join(small.block.data for small in files), 1)


def _parsed(files: Sequence[_Small], columns: Sequence[str]) -> pa.Table | None:
    """None unless each line is one sound record."""
    block = _joined(files)
    try:
        table, malformed = files[0].file.parser.parse(block, columns)
    except CsvError:
        return None
    return table if table.num_rows == block.line_breaks and not malformed else None


def _lines(files: Sequence[_Small]) -> pa.Array:
    blocks = (small.block for small in files)
    numbers = (range(block.line, block.line + block.line_breaks) for block in blocks)
    return pa.array(list(chain.from_iterable(numbers)), pa.int64())


def _raw(parser: Parser, files: Sequence[_Small]) -> pa.Array:
    return parser.raw(_joined(files))
