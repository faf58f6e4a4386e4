"""Writing CSV."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import BinaryIO

import pyarrow as pa
from pyarrow import csv

from etlrelay.concurrency import ordered_map
from etlrelay.core import Batch, WriterError
from etlrelay_csv.syntax import check_delimiter

_ROWS_AT_A_TIME = 32_768
_LINE = re.compile(rb'((?:"[^"]*"|[^"\n]+)*+)\n')


class CsvWriter:
    """Writes UTF-8 with LF line ends and one header. Text is quoted; null is an empty field."""

    def __init__(self, *, delimiter: str = ",") -> None:
        self.delimiter = check_delimiter(delimiter)

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """Write nothing for no batches. WriterError if the column names change on the way."""
        with closing(ordered_map(self._encode, _pieces(batches))) as encoded:
            for data in encoded:
                stream.write(data)

    def _encode(self, piece: tuple[pa.Table, bool]) -> bytes:
        table, with_header = piece
        # Unquoted numbers and dates would be split by a separator that can occur in them.
        clashes = self.delimiter.isalnum() or self.delimiter in " .:+-"
        options = csv.WriteOptions(
            include_header=with_header,
            delimiter=self.delimiter,
            quoting_style="all_valid" if clashes else "needed",
        )
        output = pa.BufferOutputStream()
        csv.write_csv(table, output, options)
        data = bytes(output.getvalue())
        if table.num_columns == 1 and table[0].null_count:
            # Such a null would be a blank line, which readers skip. `""` is an empty field too.
            return _LINE.sub(lambda line: (line[1] or b'""') + b"\n", data)
        return data


def _pieces(batches: Iterable[Batch]) -> Iterator[tuple[pa.Table, bool]]:
    """Slices of bounded size, each with whether it is the one to carry the header."""
    names: list[str] | None = None
    for batch in batches:
        table = batch.table
        if names is None:
            names = table.column_names
            yield table.schema.empty_table(), True
        elif table.column_names != names:
            raise WriterError(f"a batch has the columns {table.column_names}, not {names}")
        for start in range(0, table.num_rows, _ROWS_AT_A_TIME):
            yield table.slice(start, _ROWS_AT_A_TIME), False
