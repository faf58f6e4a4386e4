"""Reading CSV."""

import logging
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from itertools import chain, islice
from typing import BinaryIO, Self

import pyarrow as pa
from pyarrow import csv

from etlrelay.concurrency import ordered_map
from etlrelay.core import Batch
from etlrelay.diagnostics import no_such
from etlrelay.types import parse_type
from etlrelay_csv.encoding import check_encoding
from etlrelay_csv.errors import CsvError
from etlrelay_csv.file import CsvFile
from etlrelay_csv.survey import Survey
from etlrelay_csv.syntax import Block, check_delimiter

logger = logging.getLogger("etlrelay.readers.csv")

# Larger blocks take more memory and are no faster.
BLOCK_SIZE = 2 * 1024 * 1024


class CsvReader:
    """Reads CSV with a header, giving each column a type that holds for the whole file.

    The options are those of `CsvFormat`; `types` also takes Arrow types. Each batch comes from
    about `block_size` bytes.
    """

    def __init__(
        self,
        *,
        delimiter: str | None = None,
        encoding: str | None = None,
        types: Mapping[str, str | pa.DataType] | None = None,
        null_values: Sequence[str] | None = None,
        block_size: int = BLOCK_SIZE,
    ) -> None:
        if block_size < 1:
            raise ValueError("block_size must be at least 1")
        self.delimiter = None if delimiter is None else check_delimiter(delimiter)
        self.encoding = None if encoding is None else check_encoding(encoding)
        self.types = {
            name: parse_type(dtype) if isinstance(dtype, str) else dtype
            for name, dtype in (types or {}).items()
        }
        spellings = csv.ConvertOptions().null_values if null_values is None else null_values
        self.null_values = ["", *spellings]
        self.block_size = block_size
        self._announce_guess: Callable[[], None] | None = None

    def read(self, stream: BinaryIO) -> Generator[Batch, None, None]:
        """Give the rows, or no batch if there is only a header. Bad CSV is a `CsvError`.

        A stream that can seek is read twice: first for the types, then for the rows. One that
        cannot takes its types from the first block.
        """
        file = CsvFile(
            stream,
            delimiter=self.delimiter,
            encoding=self.encoding,
            block_size=self.block_size,
            notify=logger.warning,
        )
        names = file.parser.names
        if unknown := [name for name in self.types if name not in names]:
            raise CsvError(f"the option types has an {no_such('column', unknown[0], names)}")
        survey = Survey(file.parser, (n for n in names if n not in self.types), self.null_values)
        blocks = self._survey(file, survey)

        def convert(block: Block) -> pa.Table:
            return survey.convert(block, file.parser.typed(block, self.types, self.null_values))

        with closing(ordered_map(convert, blocks)) as tables:
            yield from map(Batch, tables)

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A twin that reads once, and fails if the first block's types do not hold to the end."""
        twin = copy(self)
        twin._announce_guess = announce
        return twin

    def _survey(self, file: CsvFile, survey: Survey) -> Iterator[Block]:
        """Settle the types, and give the blocks to convert."""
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
