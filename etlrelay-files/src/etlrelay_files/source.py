"""The source `file`."""

import logging
from collections.abc import Callable, Generator, Mapping
from copy import copy
from typing import Any, ClassVar, Self

from etlrelay.core import Batch, Guesses, TabularReader
from etlrelay.core.steps import Extent
from etlrelay.diagnostics import Problem, plural
from etlrelay.file_options import FileOptions
from etlrelay.plugins import Context, OptionsError, Traits
from etlrelay.sources.file_history import FileHistory, OnChange, files_in
from etlrelay.sources.file_scan import METADATA, FileScan
from etlrelay.sources.file_set import FileSet
from etlrelay.sources.unchanged import unchanged
from etlrelay.storage import FileSystem
from etlrelay.storage.compression import DecompressingReader, split_codec
from etlrelay.storage.folders import ListingFileSystem

logger = logging.getLogger(__name__)


class FileSource:
    """Reads `path` from `storage` with `reader`."""

    def __init__(self, path: str, storage: FileSystem, reader: TabularReader) -> None:
        self.path = path
        self.storage = storage
        self.reader = reader

    def read(self) -> Generator[Batch, None, None]:
        """Open the file at the first batch, and close it when the generator ends in any way."""
        with self.storage.open_read(self.path) as stream, unchanged(stream):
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
    only_in_version: ClassVar[Mapping[str, int]] = {"incremental": 2, "on_change": 2}

    incremental: bool = False
    """In flows: read only the files that no earlier run has."""
    on_change: OnChange = "fail"
    """What to do about such a file that has changed since."""

    def traits(self, context: Context) -> Traits:
        """A file offers its name, and each record's line and text."""
        located = self.locate(context)
        if self.incremental and not isinstance(self.build_storage(context), ListingFileSystem):
            raise OptionsError([Problem(("incremental",), "this storage cannot list its files")])
        if self.on_change != "fail" and not self.incremental:
            raise OptionsError([Problem(("on_change",), "needs incremental: true")])
        extent = Extent.PARTIAL if self.incremental else Extent.FINITE
        return Traits(self.path, extent, METADATA, located, reads_in_part=True)

    def describe_position(self, position: Any) -> str:
        """How many files."""
        return f"{plural(len(files_in(position)), 'file')} read"

    def build(self, context: Context) -> FileSource | FileScan:
        """Make the source."""
        file_format, storage = self.build_format(context), self.build_storage(context)

        def reader_for(path: str) -> TabularReader:
            reader: TabularReader = self._reader_or_writer(file_format, context)
            codec = split_codec(path)[1]
            return (
                DecompressingReader(reader, codec, file_format.random_access) if codec else reader
            )

        if context.version == 1:
            return FileSource(self.path, storage, reader_for(self.path))
        history = None
        if self.incremental:
            where = f"{self.path} {self.storage}"
            varies = any(text and text in where for text in map(str, context.parameters.values()))
            folder = context.folder.resolve()
            history = FileHistory(self.path, storage, self.on_change, folder, varies)
        text, given = not file_format.random_access, "format" in self.model_fields_set
        files = FileSet(
            self.path, storage, file_format.extensions, history, may_be_blank=text, any_name=given
        )
        return FileScan(files, reader_for)
