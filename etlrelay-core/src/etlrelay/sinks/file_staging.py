"""The sink `file`, in flows."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO

import pyarrow as pa

from etlrelay.concurrency import Pump
from etlrelay.core import Batch, TabularWriter, WriterError
from etlrelay.core.staging import Publication, WriteRequest
from etlrelay.core.violations import Violation
from etlrelay.storage import FileSystemError
from etlrelay.storage.filesystem import StagedFile, StagingFileSystem


class StagedFileSink:
    """Replaces or extends `path`, on a storage that can stage."""

    def __init__(
        self,
        path: str,
        storage: StagingFileSystem,
        writer: Callable[[BinaryIO | None], TabularWriter],
        *,
        append: bool,
    ) -> None:
        self.path, self.storage, self.append = path, storage, append
        self._following = writer

    def stage(self, publication: Publication) -> "_FileStage":
        """Lock the file, and start its next content beside it."""
        staged = self.storage.stage(self.path, publication.id, append=self.append)
        try:
            return _FileStage(staged, self._writer())
        except BaseException:
            staged.close()
            raise

    def published(self, publication: Publication) -> bool:
        """Whether the staged content has gone into the file."""
        return self.storage.is_published(self.path, publication.id)

    def complete(self, publication: Publication) -> None:
        """Put the staged content in place."""
        self.storage.complete(self.path, publication.id, append=self.append)

    def forget(self, publication: Publication) -> None:
        """Remove the staged content."""
        self.storage.discard(self.path, publication.id)

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Try the writer on no rows, which shows a type or a header that will not do."""
        try:
            self._writer().write([Batch(schema.empty_table())], io.BytesIO())
        except (WriterError, pa.ArrowException) as error:
            return [str(error)]
        return []

    def _writer(self) -> TabularWriter:
        if not self.append:
            return self._following(None)
        try:
            existing: BinaryIO = self.storage.open_read(self.path)
        except FileSystemError:
            return self._following(None)
        with existing:
            return self._following(existing)


class _FileStage:
    transaction = None

    def __init__(self, staged: StagedFile, writer: TabularWriter) -> None:
        self._staged, self._writer = staged, writer
        self._pump = Pump(self._encode)

    def _encode(self, tables: Iterable[pa.Table]) -> None:
        self._writer.write(map(Batch, tables), self._staged.stream)

    def begin(self, request: WriteRequest) -> None:
        self._pump.put(request.schema.empty_table())

    def write(self, table: pa.Table) -> Sequence[Violation]:
        self._pump.put(table)
        return ()

    def prepare(self) -> None:
        self._pump.finish()
        self._staged.seal()

    def commit(self) -> None:
        self._staged.commit()

    def close(self) -> None:
        self._pump.cancel()
        self._staged.close()
