"""The sink `file`."""

import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from etlrelay.core import Batch, TabularWriter
from etlrelay.file_options import FileOptions
from etlrelay.plugins import Context
from etlrelay.storage import AtomicFileSystem, FileSystem
from etlrelay.storage.spooling import copy_when_complete

logger = logging.getLogger(__name__)


class FileSink:
    """Writes `path` in `storage` with `writer`.

    By default the file is emptied first, so a failure leaves part of the new content. With
    `atomic=True` the old file stays until the new one is complete.
    """

    def __init__(
        self, path: str, storage: FileSystem, writer: TabularWriter, *, atomic: bool = False
    ) -> None:
        self.path = path
        self.storage = storage
        self.writer = writer
        self.atomic = atomic

    def write(self, batches: Iterable[Batch]) -> None:
        """Open the file, have the writer fill it, and close it whatever happens."""
        with self._open() as stream:
            logger.debug("Output file opened")
            self.writer.write(batches, stream)

    @property
    def repeatable(self) -> bool:
        """Whether a failed write leaves the destination alone."""
        return self.atomic

    def describe(self) -> str:
        """The path."""
        return str(self.path)

    def _open(self) -> AbstractContextManager[BinaryIO]:
        if not self.atomic:
            return self.storage.open_write(self.path)
        if isinstance(self.storage, AtomicFileSystem):
            return self.storage.open_atomic(self.path)
        return copy_when_complete(lambda: self.storage.open_write(self.path))


class FileSinkOptions(FileOptions):
    """Writes a file, replacing any that is there."""

    uses = "writer"

    atomic: bool = True
    """Keep the old file until the new one is complete."""

    def build(self, context: Context) -> FileSink:
        """Make the sink."""
        file_format: Any = self.build_format(context)
        storage = self.build_storage(context)
        return FileSink(self.path, storage, file_format.writer(), atomic=self.atomic)
