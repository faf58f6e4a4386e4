"""The sink `file`, in flows."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.core import TabularWriter
from etlrelay.plugins import Batch, Publication, WriterError
from etlrelay.storage import (
    FileSystemError,
    RemoteFileSystem,
    StagedFile,
    StagedPiece,
    StagingFileSystem,
)
from etlrelay_files.writing.encoding import Encoding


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
        self._make_writer = writer

    def stage(self, publication: Publication) -> "_FileStage":
        """Lock the file, and stage its new content beside it."""
        staged = self.storage.stage(self.path, publication.id, append=self.append)
        try:
            return _FileStage(staged, self._writer())
        except BaseException:
            staged.close()
            raise

    def piece(self, publication: Publication, number: int) -> "_FilePiece":
        """The file's whole content, as one piece that a worker writes."""
        storage: Any = self.storage
        return _FilePiece(storage.stage_piece(self.path, publication.id), self._writer())

    def published(self, publication: Publication) -> bool:
        return self.storage.is_published(self.path, publication.id)

    def complete(self, publication: Publication) -> None:
        self.storage.complete(self.path, publication.id, append=self.append)

    def forget(self, publication: Publication) -> None:
        self.storage.discard(self.path, publication.id)

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Dry-run the writer on no rows, to find an unsupported type or a mismatched header."""
        storage: Any = self.storage
        if isinstance(storage, RemoteFileSystem) and storage.is_folder(self.path):
            return ["this is a folder; to write parts into it, end the path with /"]
        try:
            self._writer().write([Batch(empty_table(schema))], io.BytesIO())
        except (WriterError, pa.ArrowException) as error:
            return [str(error)]
        return []

    def header(self, schema: pa.Schema) -> bytes:
        """The first line of the file that is appended to, if that line names the columns."""
        if not self.append:
            return b""
        self._make_writer(None).write([Batch(empty_table(schema))], no_rows := io.BytesIO())
        return self._first_line() if no_rows.getvalue() else b""

    def restore_header(self, publication: Publication, header: bytes) -> None:
        """If the file was rotated away after staging, start a new one with `header`."""
        if not (self._first_line() or self.published(publication)):
            storage: Any = self.storage
            with storage.open_atomic(self.path) as stream:
                stream.write(header)

    def _first_line(self) -> bytes:
        with suppress(FileSystemError), self.storage.open_read(self.path) as existing:
            return existing.readline()
        return b""

    def _writer(self) -> TabularWriter:
        if not self.append:
            return self._make_writer(None)
        try:
            existing: BinaryIO = self.storage.open_read(self.path)
        except FileSystemError:
            return self._make_writer(None)
        with existing:
            return self._make_writer(existing)


class _FilePiece(Encoding):
    def __init__(self, staged: StagedPiece, writer: TabularWriter) -> None:
        super().__init__(staged.create(""), writer)
        self._staged = staged

    def receipt(self) -> Any:
        self.finish()
        self.stream.close()
        return self._staged.receipt()

    def close(self) -> None:
        self.cancel()
        with suppress(OSError):
            self.stream.close()


class _FileStage(Encoding):
    transaction = None

    def __init__(self, staged: StagedFile, writer: TabularWriter) -> None:
        super().__init__(staged.stream, writer)
        self._staged = staged

    def can_adopt(self) -> bool:
        return True

    def adopt(self, receipts: Sequence[Any]) -> None:
        self.finish()
        [receipt] = receipts
        self._staged.adopt(receipt)  # type: ignore[attr-defined]

    def prepare(self) -> None:
        self.finish()
        self._staged.seal()

    def commit(self) -> None:
        self._staged.commit()

    def close(self) -> None:
        self.cancel()
        self._staged.close()
