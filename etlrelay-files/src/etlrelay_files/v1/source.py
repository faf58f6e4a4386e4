"""A file as a source."""

import logging
from collections.abc import Callable, Generator
from copy import copy
from typing import Self

from etlrelay.core import Guesses, TabularReader
from etlrelay.plugins import Batch
from etlrelay.storage import FileSystem
from etlrelay_files.reading.unchanged import unchanged

logger = logging.getLogger("etlrelay.sources.file")


class FileSource:
    """Reads `path` from `storage` with `reader`."""

    def __init__(self, path: str, storage: FileSystem, reader: TabularReader) -> None:
        self.path = path
        """The file, as the storage names it."""
        self.storage = storage
        """Where it is kept."""
        self.reader = reader
        """Decodes the rows."""

    def read(self) -> Generator[Batch, None, None]:
        """Open the file at the first batch, and close it when the generator ends in any way."""
        with self.storage.open_read(self.path) as stream, unchanged(stream):
            logger.debug("Input file opened")
            yield from self.reader.read(stream)

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A copy whose reader infers types from the first block, if the reader supports that."""
        twin = copy(self)
        if isinstance(self.reader, Guesses):
            twin.reader = self.reader.guessing(announce)
        return twin

    def describe(self) -> str:
        """The path."""
        return str(self.path)
