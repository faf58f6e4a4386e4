"""The source `delta`."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.plugins import Batch, Chunk, ReadRequest
from etlrelay_delta.folder import Folder, explain
from etlrelay_delta.snapshot import Snapshot


@dataclass(frozen=True)
class TableSource:
    """Reads one version, whatever is committed meanwhile."""

    folder: Folder
    version: int | None

    def read(self) -> Iterator[Batch]:
        return (Batch(chunk.table) for chunk in self.scan(ReadRequest()))

    def declared_schema(self) -> pa.Schema:
        return _bare(self._snapshot().schema)

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        snapshot = self._snapshot()
        whole = _bare(snapshot.schema)
        names = request.needed(whole.names) or whole.names
        schema = pa.schema(whole.field(name) for name in names)
        skipped = [name for name in whole.names if name not in names and request.contract]
        is_empty = True
        for rows in _rows(snapshot, schema):
            is_empty = False
            yield Chunk(rows, skipped=skipped)
        if is_empty:
            yield Chunk(empty_table(schema), skipped=skipped)

    def explain(self, error: BaseException) -> str | None:
        if isinstance(error, FileNotFoundError):
            return "a file that the log names is missing; vacuum deletes those of old versions"
        return explain(error)

    def _snapshot(self) -> Snapshot:
        if (latest := Snapshot.of(self.folder)) is None:
            raise ValueError("there is no Delta table there: it has no _delta_log")
        if self.version is None:
            return latest
        if self.version > latest.version:
            raise ValueError(f"it has no version {self.version}; its latest is {latest.version}")
        latest.table.load_as_version(self.version)
        return Snapshot(self.folder, latest.table)


def _bare(schema: pa.Schema) -> pa.Schema:
    return pa.schema((field.name, field.type) for field in schema)


def _rows(snapshot: Snapshot, schema: pa.Schema) -> Iterator[pa.Table]:
    """deltalake's scan knows every feature, but gives the rows in another order each time."""
    if snapshot.is_plain:
        for file in snapshot.files:
            yield from snapshot.read(file, schema)
        return
    for batch in pa.RecordBatchReader.from_stream(snapshot.table.scan(schema.names)):
        yield pa.table(batch).cast(schema)
