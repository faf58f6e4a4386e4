"""The engine `polars`."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path
from typing import Any, cast

import polars as pl
import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.plugins import FrameEngine


class PolarsEngine(FrameEngine):
    """Each input is a LazyFrame. Outputs are LazyFrames or DataFrames."""

    returns = (pl.LazyFrame, pl.DataFrame)
    _large = False

    def frame(self, name: str, rows: pa.Table) -> pl.LazyFrame:
        return cast(pl.DataFrame, pl.from_arrow(rows, rechunk=False)).lazy()

    def scan(self, name: str, file: Path) -> pl.LazyFrame:
        self._large = True
        return pl.scan_ipc(file, glob=False, hive_partitioning=False)

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """All outputs are one query, so that Polars computes what they share once."""
        widest: Any = {pl.Int128: pl.Decimal(38, 0)}  # Arrow has no such integers.
        frames = {name: frame.lazy().cast(widest) for name, frame in outputs.items()}
        if self._large:
            return self._through_files(frames)
        collected = _collect([*frames.values()])
        return zip(frames, (frame.to_arrow() for frame in collected), strict=True)

    def _through_files(self, frames: Mapping[str, pl.LazyFrame]) -> Iterator[tuple[str, pa.Table]]:
        """Write the outputs to files, since Polars keeps in memory what a slow consumer leaves."""
        with ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="outputs-", dir=self.setting.scratch)
            stack.enter_context(folder)
            files = [Path(folder.name, str(index)) for index in range(len(frames))]
            oldest = pl.CompatLevel.oldest()
            plain: dict[str, Any] = {"compat_level": oldest, "compression": "uncompressed"}
            pairs = zip(frames.values(), files, strict=True)
            _collect([frame.sink_ipc(file, lazy=True, **plain) for frame, file in pairs])
            readers = [pa.ipc.open_file(stack.enter_context(pa.OSFile(str(f)))) for f in files]
            # Take a batch of each output in turn, so that their sinks work side by side.
            for tables in zip_longest(*map(_tables, readers)):
                named = zip(frames, tables, strict=True)
                yield from ((name, table) for name, table in named if table is not None)


def _collect(frames: list[pl.LazyFrame]) -> list[pl.DataFrame]:
    try:
        return pl.collect_all(frames, engine="streaming")
    except pl.exceptions.PanicException as error:  # It is no Exception.
        raise RuntimeError(str(error)) from error


def _tables(reader: Any) -> Iterator[pa.Table]:
    yield empty_table(reader.schema)
    for index in range(reader.num_record_batches):
        yield pa.table(reader.get_batch(index))
