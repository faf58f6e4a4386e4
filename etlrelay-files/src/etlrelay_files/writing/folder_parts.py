"""Writing rows as the part files of a folder."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import reduce
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table
from etlrelay.core import TabularWriter
from etlrelay.plugins import Batch, Violation, WriteRequest, bad_rows, outside_slice
from etlrelay.storage import StagedFolder, StagedPiece
from etlrelay_arrow.contracts import widened
from etlrelay_arrow.spool import read_tables, write_table
from etlrelay_files.hive import segments
from etlrelay_files.parts import Manifest, part_name
from etlrelay_files.writing.encoding import Encoding

_BUFFER_BYTES = 32 * 1024 * 1024


class PartWriter:
    """Sorts rows into partitions on disk, in bounded memory. Unpartitioned rows go to one part."""

    def __init__(
        self,
        staged: StagedFolder | StagedPiece,
        writer: Callable[[], TabularWriter],
        columns: Manifest,
        only: Mapping[str, pa.Array],
        run: str,
        extension: str,
    ) -> None:
        self._staged, self._writer, self._only = staged, writer, only
        self._partition_by = list(columns.partition_by)
        self._stored = empty_table(columns.schema).drop_columns(self._partition_by)
        self._name = part_name(run, columns.partitioning, extension)
        self._resources = ExitStack()
        self._scratch = self._resources.enter_context(staged.scratch())
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._offsets: dict[str, list[int]] = defaultdict(list)
        self._single: Encoding | None = None

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Write the rows, rejecting those outside the slice or too large for the types."""
        stored, unfit = widened(table.drop_columns(self._partition_by), self._stored.schema)
        outside = [
            outside_slice(as_array(table[name]), value, name) for name, value in self._only.items()
        ]
        for name in self._partition_by:
            stored = stored.append_column(name, table[name])
        if (bad := bad_rows([*outside, *unfit])) is not None:
            stored = stored.filter(pc.invert(bad))
        if stored.num_rows and not self._partition_by:
            self._started().write(stored)
        elif stored.num_rows:
            self._pending.append(stored)
            self._pending_bytes += stored.nbytes
            if self._pending_bytes >= _BUFFER_BYTES:
                self._sort()
        return [*outside, *unfit]

    def finish(self) -> list[str]:
        """Complete the files, and return their paths. With no rows there are none."""
        if self._single is not None:
            self._single.finish()
            self._single.stream.close()
            return [self._name]
        self._sort()
        for folder, offsets in self._offsets.items():
            with self._staged.create(folder + self._name) as stream:
                self._writer().write(map(Batch, chain([self._stored], self._read(offsets))), stream)
        return [folder + self._name for folder in self._offsets]

    def close(self) -> None:
        with suppress(OSError):  # On a full disk the last flush fails again.
            self._resources.close()

    def _started(self) -> Encoding:
        if self._single is None:
            stream = self._resources.enter_context(self._staged.create(self._name))
            self._single = Encoding(stream, self._writer())
            self._resources.callback(self._single.cancel)
            self._single.begin(WriteRequest(self._stored.schema))
        return self._single

    def _sort(self) -> None:
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        for folder, rows in self._by_folder(pa.concat_tables(pending)) if pending else ():
            self._offsets[folder].append(self._scratch.tell())
            write_table(self._scratch, rows.drop_columns(self._partition_by))

    def _by_folder(self, table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        names = (segments(name, as_array(table[name])) for name in self._partition_by)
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
