"""The source `file`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from etlrelay.core import TabularReader
from etlrelay.diagnostics import Problem, plural
from etlrelay.plugins import Context, Extent, OptionsError, Traits
from etlrelay.storage import ListingFileSystem
from etlrelay_files.compression import DecompressingReader, split_codec
from etlrelay_files.options import FileOptions
from etlrelay_files.reading.file_set import FileSet
from etlrelay_files.reading.history import FileHistory, OnChange, files_in
from etlrelay_files.reading.scan import METADATA, FileScan
from etlrelay_files.v1.source import FileSource


class FileSourceOptions(FileOptions):
    """Reads a file."""

    uses = "reader"
    only_in_version: ClassVar[Mapping[str, int]] = dict.fromkeys(
        ("incremental", "on_change", "on_unreadable"), 2
    )
    any_table: ClassVar[Mapping[str, Any]] = {}

    incremental: bool = False
    """In flows: read only the files that no earlier run has read."""
    on_change: OnChange = "fail"
    """With `incremental`: what to do about a file that has changed since it was read."""
    on_unreadable: Literal["fail", "skip"] = "fail"
    """In flows: with `skip`, one of several files that cannot be read is only a warning."""

    def traits(self, context: Context) -> Traits:
        """The metadata on offer is the file's name, and each record's line and raw text."""
        located = self.locate(context)
        if self.incremental and not isinstance(self.build_storage(context), ListingFileSystem):
            raise OptionsError([Problem(("incremental",), "this storage cannot list its files")])
        if self.on_change != "fail" and not self.incremental:
            raise OptionsError([Problem(("on_change",), "needs incremental: true")])
        extent = Extent.PARTIAL if self.incremental else Extent.FINITE
        return Traits(self.path, extent, METADATA, located, reads_in_part=True)

    def describe_position(self, position: Any) -> str:
        return f"{plural(len(files_in(position)), 'file')} read"

    def build(self, context: Context) -> FileSource | FileScan:
        file_format, storage = self.build_format(context), self.build_storage(context)

        def reader_for(path: str) -> TabularReader:
            reader: TabularReader = self._reader_or_writer(file_format, context)
            if codec := split_codec(path)[1]:
                return DecompressingReader(reader, codec, file_format.random_access)
            return reader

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
        return FileScan(files, reader_for, skips=self.on_unreadable == "skip")
