"""The sink `file`."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import BinaryIO, ClassVar, Literal

from etlrelay.core import Batch, TabularWriter
from etlrelay.diagnostics import Problem
from etlrelay.file_options import FileOptions
from etlrelay.plugins import Context, OptionsError, Traits
from etlrelay.sinks.file_staging import StagedFileSink
from etlrelay.storage import AtomicFileSystem, FileSystem
from etlrelay.storage.filesystem import StagingFileSystem
from etlrelay.storage.spooling import copy_when_complete

logger = logging.getLogger(__name__)

_GUARANTEES = {
    "replace": "staged beside the file and renamed into place: wholly old or wholly new",
    "append": "staged, then appended: after a crash a torn tail may show until the next run",
}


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
    """Writes a file."""

    uses = "writer"
    only_in_version: ClassVar[Mapping[str, int]] = {"atomic": 1, "mode": 2}

    atomic: bool = True
    """Keep the old file until the new one is complete. Flows always do."""
    mode: Literal["replace", "append"] = "replace"
    """In flows: whether the rows take the place of the old ones, or follow them."""

    def traits(self, context: Context) -> Traits:
        """What is guaranteed depends on the storage and the mode."""
        destination, append = self.locate(context), self.mode == "append"
        if append and not (destination and self.build_format(context).appendable):
            what = f"a {self.format} file" if destination else "a file on this storage"
            raise OptionsError([Problem(("mode",), f"{what} cannot be appended to; use replace")])
        traits = Traits(self.path, destination=destination, appends=append)
        return replace(traits, guarantee=_GUARANTEES[self.mode]) if destination else traits

    def build(self, context: Context) -> FileSink | StagedFileSink:
        """Make the sink."""
        file_format, storage = self.build_format(context), self.build_storage(context)
        if context.version == 1:
            return FileSink(self.path, storage, file_format.writer(), atomic=self.atomic)
        if isinstance(storage, StagingFileSystem):
            return StagedFileSink(self.path, storage, file_format, append=self.mode == "append")
        return FileSink(self.path, storage, file_format.flow_writer(None), atomic=True)
