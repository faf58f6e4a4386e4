"""A file as a sink."""

import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import BinaryIO

from etlrelay.core import TabularWriter
from etlrelay.plugins import Batch
from etlrelay.storage import AtomicFileSystem, FileSystem
from etlrelay_files.writing.spooling import copy_when_complete

logger = logging.getLogger("etlrelay.sinks.file")


class FileSink:
    """Writes `path` in `storage` with `writer`.

    By default the file is emptied first, so a failure leaves part of the new content. With
    `atomic=True` the old file stays until the new one is complete.
    """

    def __init__(
        self, path: str, storage: FileSystem, writer: TabularWriter, *, atomic: bool = False
    ) -> None:
        self.path = path
        """The file, as the storage names it."""
        self.storage = storage
        """Where it is kept."""
        self.writer = writer
        """Encodes the rows."""
        self.atomic = atomic
        """Whether the old file stays until the new one is complete."""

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
