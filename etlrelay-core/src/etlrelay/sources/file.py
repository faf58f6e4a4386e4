"""The source `file`."""

import logging
from collections.abc import Callable, Generator
from copy import copy
from typing import Self

from etlrelay.core import Batch, Guesses, TabularReader
from etlrelay.file_options import FileOptions
from etlrelay.plugins import Context, Traits
from etlrelay.sources.file_scan import METADATA, FileScan
from etlrelay.storage import FileSystem

logger = logging.getLogger(__name__)


class FileSource:
    """Reads `path` from `storage` with `reader`."""

    def __init__(self, path: str, storage: FileSystem, reader: TabularReader) -> None:
        self.path = path
        self.storage = storage
        self.reader = reader

    def read(self) -> Generator[Batch, None, None]:
        """Open the file at the first batch, and close it when the generator ends in any way."""
        with self.storage.open_read(self.path) as stream:
            logger.debug("Input file opened")
            yield from self.reader.read(stream)

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A twin whose reader guesses, if it is one that can."""
        twin = copy(self)
        if isinstance(self.reader, Guesses):
            twin.reader = self.reader.guessing(announce)
        return twin

    def describe(self) -> str:
        """The path."""
        return str(self.path)


class FileSourceOptions(FileOptions):
    """Reads a file."""

    uses = "reader"

    def traits(self, context: Context) -> Traits:
        """A file offers its name, and each record's line and text."""
        self.locate(context)
        return Traits(self.path, metadata=METADATA)

    def build(self, context: Context) -> FileSource | FileScan:
        """Make the source."""
        source = FileSource if context.version == 1 else FileScan
        return source(self.path, self.build_storage(context), self.build_format(context).reader())
