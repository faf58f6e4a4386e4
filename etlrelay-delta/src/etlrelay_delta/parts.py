"""Writing data files. They are no part of the table until a commit names them."""

import json
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from deltalake.transaction import AddAction

from etlrelay.columns import as_array
from etlrelay.plugins import Batch, Format
from etlrelay_arrow.concurrency import Pump
from etlrelay_arrow.values import in_calendar, text_of
from etlrelay_delta.folder import Folder
from etlrelay_files import Partitioner, partition_of

ENDING = ".etlrelay.parquet"
_FILE_BYTES = 256 * 1024 * 1024
"""Before compression. An upsert writes a whole file again for any row of it that changes."""
_INDEXED_COLUMNS, _LONGEST_BOUND = 32, 64


class Parts:
    """Writes rows as the files of their partitions."""

    def __init__(self, folder: Folder, partition_by: Sequence[str], parquet: Format) -> None:
        self._folder, self._parquet = folder, parquet
        self._name, self._paths = uuid.uuid4().hex, list[str]()
        self._resources = ExitStack()
        self._pump = Pump[pa.Table](lambda tables: self._write_files("", tables))
        self._resources.callback(self._pump.cancel)
        self._partitioner = None
        if partition_by:
            scratch = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._partitioner = Partitioner(partition_by, scratch)
        self.added: list[AddAction] = []
        self.rows = 0

    def write(self, table: pa.Table) -> None:
        if table.num_rows:
            self.rows += table.num_rows
            (self._partitioner.add if self._partitioner else self._pump.put)(table)

    def finish(self) -> None:
        """Complete the files, which are then in `added`."""
        with self._resources:
            self._pump.finish()
            for folder, tables in (
                self._partitioner.partitions().items() if self._partitioner else ()
            ):
                self._write_files(folder, tables)

    def discard(self) -> None:
        """Stop, and delete the files. Any that stay are only a waste of space."""
        with suppress(Exception):
            self._resources.close()
            for path in self._paths:
                self._folder.delete(path)

    def _write_files(self, folder: str, tables: Iterable[pa.Table]) -> None:
        remaining = iter(tables)
        for first in remaining:
            path = f"{folder}part-{self._name}-{len(self._paths):05}{ENDING}"
            self._paths.append(path)
            statistics = _Statistics()
            with self._folder.creating(path) as stream:
                batches = statistics.of_one_file(chain([first], remaining))
                self._parquet.flow_writer(None).write(batches, stream)
                size = stream.tell()
            now = time.time_ns() // 10**6
            self.added.append(
                AddAction(path, size, partition_of(path), now, True, statistics.json())
            )


class _Statistics:
    """What the log says of a file, by which readers skip it. A bound that is left out is safe."""

    def __init__(self) -> None:
        self._rows = self._bytes = 0
        self._nulls: dict[str, int] = {}
        self._extremes: dict[str, list[pa.Scalar]] = {}

    def of_one_file(self, tables: Iterator[pa.Table]) -> Iterator[Batch]:
        """Pass on tables until they fill a file."""
        for table in tables:
            self._rows, self._bytes = self._rows + table.num_rows, self._bytes + table.nbytes
            for number, name in enumerate(table.column_names):
                if not pa.types.is_nested((values := table[name]).type):
                    self._nulls[name] = self._nulls.get(name, 0) + values.null_count
                if number < _INDEXED_COLUMNS and _has_exact_bounds(values.type):
                    self._extremes.setdefault(name, []).extend(pc.min_max(values).values())
            yield Batch(table)
            if self._bytes >= _FILE_BYTES:
                return

    def json(self) -> str:
        found = ((name, _bounds(pa.array(values))) for name, values in self._extremes.items())
        bounds = {name: pair for name, pair in found if None not in pair}
        return json.dumps(
            {
                "numRecords": self._rows,
                "minValues": {name: least for name, (least, _) in bounds.items()},
                "maxValues": {name: greatest for name, (_, greatest) in bounds.items()},
                "nullCount": self._nulls,
            }
        )


def _has_exact_bounds(dtype: pa.DataType) -> bool:
    """Readers parse decimals as floats, and floats have NaN."""
    return bool(pa.types.is_integer(dtype) or pa.types.is_temporal(dtype) or dtype == pa.string())


def _bounds(values: pa.Array) -> list[Any]:
    pair = pa.array(pc.min_max(values).values(), values.type)
    if pa.types.is_timestamp(pair.type):  # The log has milliseconds, in UTC.
        naive = pair.cast(pa.timestamp("us"))
        rounded = (
            pc.floor_temporal(naive[:1], 1, "millisecond"),
            pc.ceil_temporal(naive[1:], 1, "millisecond"),
        )
        texts = text_of(in_calendar(as_array(pa.chunked_array(rounded))).cast(pa.timestamp("ms")))
        zone = "Z" if pair.type.tz else ""
        return [text and text.replace(" ", "T") + zone for text in texts.to_pylist()]
    bounds = (text_of(in_calendar(pair)) if pa.types.is_date(pair.type) else pair).to_pylist()
    return [None if len(str(bound)) > _LONGEST_BOUND else bound for bound in bounds]
