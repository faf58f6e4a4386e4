"""The sink `file`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Annotated, Any, BinaryIO, ClassVar, Literal, cast

from pydantic import AfterValidator, Field

from etlrelay.core import TabularReader, TabularWriter
from etlrelay.diagnostics import Problem, quoted
from etlrelay.plugins import Context, Format, Names, OptionsError, Traits, single_value
from etlrelay.storage import (
    FolderFileSystem,
    KnowsMountPoints,
    PieceFileSystem,
    RemoteFileSystem,
    StagingFileSystem,
)
from etlrelay_files.compression import CompressingWriter, DecompressingReader, split_codec
from etlrelay_files.options import FileOptions
from etlrelay_files.v1.sink import FileSink
from etlrelay_files.writing.file_staging import StagedFileSink
from etlrelay_files.writing.folder_staging import FolderSink
from etlrelay_files.writing.state import KeepsNotes, SinkWithState

_GUARANTEES = {
    ("replace", False): "staged beside the file and renamed into place: wholly old or wholly new",
    ("append", False): "staged, then appended: a crash may leave a torn tail until the next run",
    ("replace", True): "staged beside the folder and swapped into place: wholly old or wholly new",
    ("append", True): "staged as part files: after a crash some may show before the next run",
}
_IN_A_MOUNT_POINT = {
    "replace": "a mount point, so whole parts appear one by one, beside old ones that are deleted "
    "last: after a crash the next run finishes that",
    "append": "a mount point, so staged inside it: after a crash some parts may show before the "
    "next run",
}


class FileSinkOptions(FileOptions):
    """Writes a file, or in flows also a folder of part files."""

    uses = "writer"
    only_in_version: ClassVar[Mapping[str, int]] = {
        "atomic": 1,
        **dict.fromkeys(
            ("mode", "partition_by", "replace_where", "replace_by", "on_schema_change"), 2
        ),
    }

    atomic: bool = True
    """Keep the old file until the new one is complete. Flows always do."""
    mode: Literal["replace", "append", "mirror"] = "replace"
    """In flows: whether the rows take the place of the old ones, or follow them."""
    partition_by: Names = Field(default_factory=list)
    """In flows: the columns that name the folders, in Hive's layout. It needs an explicit mode."""
    replace_where: Mapping[str, Annotated[Any, AfterValidator(single_value)]] = {}
    """In flows: replace only the partitions with these values."""
    replace_by: Names = Field(default_factory=list)
    """In flows: replace only the partitions that share their values here with incoming rows."""
    on_schema_change: Literal["fail", "evolve"] = "evolve"
    """With `mirror`: whether the columns may change with the source's."""

    def traits(self, context: Context) -> Traits:
        destination, append = self.locate(context), self.mode == "append"
        folder = self._is_folder(context)
        if problems := list(self._problems(context, folder=folder, staged=bool(destination))):
            raise OptionsError(problems)
        traits = Traits(
            self.path,
            destination=destination,
            appends=append,
            replaces_all=self._empties,
            replaces_by=self.replace_by,
            replaces_slice=bool(self.replace_where),
            emptying={"mode": "replace", "path": self.path.removesuffix("/") + "/" * folder},
        )
        storage, mode = self.build_storage(context), "append" if append else "replace"
        if self.mode == "mirror":
            traits = replace(traits, mirrors=True, on_schema_change=self.on_schema_change)
        elif destination and isinstance(storage, PieceFileSystem) and not self.replace_by:
            traits = replace(traits, pieces="many" if folder else "one")
        if isinstance(storage, RemoteFileSystem):
            return replace(traits, guarantee=storage.guarantee(folder=folder, append=append))
        if folder and isinstance(storage, KnowsMountPoints) and storage.is_mount_point(self.path):
            return replace(traits, guarantee=_IN_A_MOUNT_POINT[mode])
        return replace(traits, guarantee=_GUARANTEES[mode, folder]) if destination else traits

    def build(self, context: Context) -> FileSink | StagedFileSink | FolderSink | SinkWithState:
        file_format, storage = self.build_format(context), self.build_storage(context)
        (plain, codec), append = split_codec(self.path), self.mode == "append"

        def writer(existing: BinaryIO | None = None) -> TabularWriter:
            if context.version == 1:
                made = self._reader_or_writer(file_format, context)
            else:
                made = file_format.flow_writer(existing)
            return CompressingWriter(made, codec) if codec else cast(TabularWriter, made)

        if context.version == 1 or not isinstance(storage, StagingFileSystem):
            return FileSink(self.path, storage, writer(), atomic=self.atomic)
        sink: StagedFileSink | FolderSink
        if self._is_folder(context):
            ending = "".join(file_format.extensions[:1]) + self.path.removeprefix(plain).strip("/")
            reader, slices = _reader(file_format, codec), (self.partition_by, self.replace_where)
            sink = FolderSink(
                self.path, storage, writer, reader, ending, append, *slices, self.replace_by
            )
        else:
            sink = StagedFileSink(self.path, storage, writer, append=append)
        if not isinstance(storage, KeepsNotes):
            return sink
        return SinkWithState(sink, storage, replaces_all=self._empties)

    @property
    def _empties(self) -> bool:
        return not (self.mode == "append" or self.replace_where or self.replace_by)

    def _is_folder(self, context: Context) -> bool:
        if self.partition_by or self.path.endswith("/"):
            return True
        appends_without_suffix = self.mode == "append" and not PurePath(self.path).suffix
        if appends_without_suffix and not self.build_format(context).appendable:
            return True
        storage = self.build_storage(context)
        local = isinstance(storage, FolderFileSystem) and not isinstance(storage, RemoteFileSystem)
        return local and bool(storage.is_folder(self.path))

    def _problems(self, context: Context, *, folder: bool, staged: bool) -> Iterator[Problem]:
        if "*" in self.path or "?" in self.path:
            yield Problem(("path",), "a glob can be read, but not written")
        if folder and not isinstance(self.build_storage(context), FolderFileSystem):
            yield Problem(("path",), "this storage cannot write a folder")
        if self.partition_by and "mode" not in self.model_fields_set:
            message = "needs an explicit mode: replace drops every partition"
            yield Problem(("partition_by",), message)
        if self.mode == "mirror" and not self.build_format(context).keeps_types:
            message = f"{self.format} does not keep types, so it cannot be a mirror; use replace"
            yield Problem(("mode",), message)
        if "on_schema_change" in self.model_fields_set and self.mode != "mirror":
            yield Problem(("on_schema_change",), "needs mode: mirror")
        if self.mode != "replace" and self.replace_where:
            yield Problem(("replace_where",), "needs mode: replace")
        for name in self.replace_where.keys() - set(self.partition_by):
            yield Problem(("replace_where", name), "has to be in partition_by too", in_key=True)
        if self.replace_by and (self.mode != "replace" or self.replace_where):
            yield Problem(("replace_by",), "needs mode: replace, and no replace_where")
        if self.replace_by and not isinstance(self.build_storage(context), KeepsNotes):
            yield Problem(("replace_by",), "this storage could not finish it after a crash")
        for name in sorted({*self.replace_by} - {*self.partition_by}):
            message = f"{quoted(name)} has to be in partition_by too; or write a table, or Delta"
            yield Problem(("replace_by",), message)
        extensible = (
            staged and self.build_format(context).appendable and not split_codec(self.path)[1]
        )
        extensible = extensible and not isinstance(self.build_storage(context), RemoteFileSystem)
        if self.mode == "append" and not (folder or extensible):
            message = "this file cannot be appended to; end the path with / for a folder of parts"
            yield Problem(("mode",), message)


def _reader(file_format: Format, codec: str | None) -> TabularReader | None:
    make = getattr(file_format, "reader", None)
    reader: TabularReader | None = make() if make else None
    if reader is None or codec is None:
        return reader
    return DecompressingReader(reader, codec, file_format.random_access)
