"""The engine `polars`."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import Queue
from typing import Any, cast

import polars as pl
import pyarrow as pa

from etlrelay.plugins import FrameEngine

_WAITING_BATCHES = 4


class PolarsEngine(FrameEngine):
    """Each input is a LazyFrame. Outputs are LazyFrames or DataFrames."""

    returns = (pl.LazyFrame, pl.DataFrame)

    def frame(self, name: str, rows: pa.Table) -> pl.LazyFrame:
        """Over the rows in memory."""
        return cast(pl.DataFrame, pl.from_arrow(rows, rechunk=False)).lazy()

    def scan(self, name: str, file: Path) -> pl.LazyFrame:
        """Over the file, which Polars streams."""
        return pl.scan_ipc(file, glob=False, hive_partitioning=False)

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """All outputs are one query, so that Polars computes what they share once."""
        frames: dict[str, pl.LazyFrame] = {name: one.lazy() for name, one in outputs.items()}
        for name, frame in frames.items():
            yield name, pl.DataFrame(schema=frame.collect_schema()).to_arrow()
        batches = Queue[tuple[str, pa.Table] | None](_WAITING_BATCHES)
        unwanted = threading.Event()

        def hand_over(name: str, batch: pl.DataFrame) -> bool:
            batches.put((name, batch.to_arrow()))
            return unwanted.is_set()

        def collect() -> None:
            try:
                pl.collect_all(
                    [
                        one.sink_batches(partial(hand_over, n), lazy=True)
                        for n, one in frames.items()
                    ],
                    engine="streaming",
                )
            finally:
                batches.put(None)

        with ThreadPoolExecutor(1, thread_name_prefix="etlrelay") as pool:
            query, coming = pool.submit(collect), iter(batches.get, None)
            try:
                for batch in coming:  # noqa: UP028 (`yield from` would leave Polars blocked.)
                    yield batch
            finally:
                unwanted.set()
                for _ in coming:
                    pass
            try:
                query.result()
            except pl.exceptions.PanicException as error:  # It is no Exception.
                raise RuntimeError(str(error)) from error
