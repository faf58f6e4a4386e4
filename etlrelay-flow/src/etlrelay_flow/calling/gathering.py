"""The whole of an input, kept until a transformation is called."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlrelay.plugins import FrameEngine
from etlrelay_arrow.concurrency import Background

_IN_MEMORY = 16 * 1024 * 1024


class Gathered:
    """Tables of one schema. Past a few megabytes they go to a file in `scratch`."""

    def __init__(self, scratch: Path | None) -> None:
        self._scratch, self._tables = scratch, list[pa.Table]()
        self._file: Path | None = None
        self._writing, self._folder = ExitStack(), ExitStack()

    def add(self, table: pa.Table) -> None:
        self._tables.append(table)
        if self._file is None and sum(held.nbytes for held in self._tables) > _IN_MEMORY:
            folder = tempfile.TemporaryDirectory(prefix="input-", dir=self._scratch)
            self._file = Path(self._folder.enter_context(folder), "rows.arrow")
            stream = self._writing.enter_context(pa.OSFile(str(self._file), "wb"))
            self._writer = self._writing.enter_context(pa.ipc.new_file(stream, table.schema))
            self._background = Background()
            self._writing.callback(self._background.close)
        while self._file is not None and self._tables:
            self._background.submit(partial(self._writer.write_table, self._tables.pop(0)))

    def frame(self, engine: FrameEngine, name: str) -> Any:
        """All of the rows, in the form of `engine`."""
        self._writing.close()
        return engine.scan(name, self._file) if self._file else engine.frame(name, self.table())

    def table(self) -> pa.Table:
        """All of the rows. Those in the file are mapped, not read."""
        self._writing.close()
        if self._file is None:
            return pa.concat_tables(self._tables)
        return pa.ipc.open_file(pa.memory_map(str(self._file))).read_all()

    def close(self) -> None:
        self._tables.clear()
        with self._folder:
            self._writing.close()


def groups_of(table: pa.Table, keys: Sequence[str]) -> Iterator[pa.Table]:
    """The rows of each distinct key, in the order that the keys first appear."""
    names = [f"key{index}" for index in range(len(keys))]
    numbered = pa.table([*table.select(keys).columns, pa.arange(0, len(table))], [*names, "row"])
    found = numbered.group_by(names, use_threads=False).aggregate([("row", "list"), ("row", "min")])
    for rows in found.sort_by("row_min")["row_list"]:
        yield table.take(rows.values)
