"""Sorting rows into the folders of Hive's layout."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay_arrow.spool import read_tables, write_table
from etlrelay_files.hive import segments

_BUFFER_BYTES = 32 * 1024 * 1024


class Partitioner:
    """Sorts rows by their values in some `columns`, using the file `scratch` to bound memory."""

    def __init__(self, columns: Sequence[str], scratch: IO[bytes]) -> None:
        self._columns, self._scratch = list(columns), scratch
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._offsets: dict[str, list[int]] = defaultdict(list)

    def add(self, table: pa.Table) -> None:
        """Take some rows."""
        self._pending.append(table)
        self._pending_bytes += table.nbytes
        if self._pending_bytes >= _BUFFER_BYTES:
            self._sort()

    def partitions(self) -> dict[str, Iterator[pa.Table]]:
        """By folder, such as `day=2026-01-02/`: its rows in order, without those columns."""
        self._sort()
        return {folder: self._read(offsets) for folder, offsets in self._offsets.items()}

    def _sort(self) -> None:
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        for folder, rows in self._by_folder(pa.concat_tables(pending)) if pending else ():
            self._offsets[folder].append(self._scratch.tell())
            write_table(self._scratch, rows.drop_columns(self._columns))

    def _by_folder(self, table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        names = (segments(name, as_array(table[name])) for name in self._columns)
        paths = reduce(lambda a, b: pc.binary_join_element_wise(a, b, "/"), names)
        folders = paths.dictionary_encode()
        ordered, start = table.take(pc.sort_indices(folders.indices)), 0
        counts = pc.value_counts(folders.indices).field("counts").to_pylist()
        for folder, count in zip(folders.dictionary.to_pylist(), counts, strict=True):
            yield f"{folder}/", ordered.slice(start, count)
            start += count

    def _read(self, offsets: list[int]) -> Iterator[pa.Table]:
        for offset in offsets:
            self._scratch.seek(offset)
            yield next(read_tables(self._scratch))
