"""The rows of open windows: a file for each, which only grows.

A checkpoint syncs what is new and notes each file's length, so its cost does not depend on what the
windows hold already. Whatever lies past those lengths is from a run that crashed, and is cut off.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.storage import sync_file, sync_folder
from etlrelay_arrow.spool import read_tables, write_table
from etlrelay_flow.calling.gathering import groups_of

_IN_MEMORY = 16 * 1024 * 1024
_END = "window_end"


class OpenWindows:
    """Rows by the end of their window, under `home`."""

    def __init__(self, home: Path) -> None:
        # A fresh start gets its own folder: the old checkpoint is valid until there is a new one.
        self._folder = home / secrets.token_hex(4)
        self._lengths: dict[int, int] = {}
        self._unsynced: set[int] = set()
        self._released: list[int] = []
        self._new: list[pa.Table] = []
        self._earliest_new = 0
        self._tidied = False

    def add(self, table: pa.Table) -> None:
        if table.num_rows:
            earliest = pc.min(_ends(table)).as_py()
            self._earliest_new = min(self._earliest_new, earliest) if self._new else earliest
            self._new.append(table)
        if sum(new.nbytes for new in self._new) > _IN_MEMORY:
            self._spill()

    def release(self, until: int) -> Iterator[pa.Table]:
        """Yield and forget the windows that end by `until`. The rows of each keep their order."""
        for end in sorted(end for end in self._lengths if end <= until):
            with self._file(end).open("rb") as stream:
                yield from _coalesced(read_tables(stream))
            del self._lengths[end]
            self._released.append(end)
        if self._new and self._earliest_new <= until:
            table, self._new = pa.concat_tables(self._new), []
            due = pc.less_equal(_ends(table), pa.scalar(until, pa.int64()))
            self.add(table.filter(pc.invert(due)))
            yield table.filter(due).combine_chunks()

    def snapshot(self) -> dict[str, Any]:
        """Make every row durable, and say where they are."""
        self._spill()
        for end in self._unsynced & self._lengths.keys():
            with self._file(end).open("ab") as stream:
                sync_file(stream)
        for folder in (self._folder, *self._folder.parents[:3]) if self._unsynced else ():
            sync_folder(folder)
        self._unsynced.clear()
        lengths = {str(end): length for end, length in self._lengths.items()}
        return {"folder": self._folder.name, "lengths": lengths}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a snapshot; FileNotFoundError if its rows are not all there."""
        self._folder = self._folder.with_name(Path(state["folder"]).name)
        self._lengths = {int(end): length for end, length in state["lengths"].items()}
        for end, length in self._lengths.items():
            if self._file(end).stat().st_size < length:
                raise FileNotFoundError(self._file(end))
            os.truncate(self._file(end), length)
        for file in set(self._folder.glob("*")) - set(map(self._file, self._lengths)):
            file.unlink()

    def settle(self) -> None:
        """Remove what the published snapshot does not need."""
        while self._released:
            self._file(self._released.pop()).unlink()
        for other in () if self._tidied else set(self._folder.parent.glob("*")) - {self._folder}:
            shutil.rmtree(other)
        self._tidied = True

    def _spill(self) -> None:
        if not self._new:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        table, self._new = pa.concat_tables(self._new).combine_chunks(), []
        for rows in groups_of(table, [_END]):
            end = _ends(rows)[0].as_py()
            with self._file(end).open("ab") as stream:
                write_table(stream, rows)
                self._lengths[end] = stream.tell()
            self._unsynced.add(end)

    def _file(self, end: int) -> Path:
        return self._folder / f"{end}.rows"


def _ends(table: pa.Table) -> pa.ChunkedArray:
    return table[_END].cast(pa.int64())


def _coalesced(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables: a quiet stream leaves one per checkpoint, and steps pay for each table."""
    pending: list[pa.Table] = []
    rows = 0
    for table in tables:
        pending.append(table)
        if (rows := rows + table.num_rows) >= 16_384:
            yield pa.concat_tables(pending).combine_chunks()
            pending, rows = [], 0
    if pending:
        yield pa.concat_tables(pending).combine_chunks()
