"""Writing rows as the part files of a folder."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table
from etlrelay.core import TabularWriter
from etlrelay.plugins import Batch, Violation, WriteRequest, bad_rows, outside_slice
from etlrelay.storage import StagedFolder, StagedPiece
from etlrelay_arrow.contracts import widened
from etlrelay_files.parts import Manifest, part_name
from etlrelay_files.writing.encoding import Encoding
from etlrelay_files.writing.partitioning import Partitioner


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
        scratch = self._resources.enter_context(staged.scratch())
        self._partitioner = Partitioner(self._partition_by, scratch)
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
            self._partitioner.add(stored)
        fix = "Make the value fit the folder's column with derive"
        return [*outside, *(replace(violation, fix=fix) for violation in unfit)]

    def finish(self) -> list[str]:
        """Complete the files, and return their paths. With no rows there are none."""
        if self._single is not None:
            self._single.finish()
            self._single.stream.close()
            return [self._name]
        partitions = self._partitioner.partitions()
        for folder, tables in partitions.items():
            with self._staged.create(folder + self._name) as stream:
                self._writer().write(map(Batch, chain([self._stored], tables)), stream)
        return [folder + self._name for folder in partitions]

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
