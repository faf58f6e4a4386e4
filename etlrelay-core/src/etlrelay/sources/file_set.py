"""Which files a dataset has: one, those of a glob or a folder, or only the new ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, cast

from etlrelay.core.scanning import ReadRequest
from etlrelay.diagnostics import plural, quoted
from etlrelay.sources.file_history import FileHistory
from etlrelay.sources.table_formats import refuse_tables
from etlrelay.storage import FileSystem, FileSystemError
from etlrelay.storage.compression import split_codec
from etlrelay.storage.folders import Listed, ListingFileSystem

GLOB = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Selection:
    """The files to read, among those that were `found`, and the position after them."""

    paths: Sequence[str]
    found: Sequence[str]
    position: Any = None


@dataclass(frozen=True)
class FileSet:
    """The files at `path`. With a `history`, only those that no earlier run has read."""

    path: str
    storage: FileSystem
    extensions: tuple[str, ...] = ()
    history: FileHistory | None = None
    may_be_blank: bool = False
    """Whether a file of no bytes is one with no rows, and not one that was cut short."""

    @property
    def is_folder(self) -> bool:
        """Whether `path` is one."""
        return isinstance(self.storage, ListingFileSystem) and self.storage.is_folder(self.path)

    def within(self, path: str) -> str:
        """A listed file's path from the folder."""
        start = self.path if "://" in self.path else PurePath(self.path).as_posix()
        return path.removeprefix(start)

    @property
    def is_single(self) -> bool:
        """Whether `path` is just a file, to be read whole."""
        if not isinstance(self.storage, ListingFileSystem):
            return True
        return not (self.history or GLOB.search(self.path) or self.is_folder)

    def listed(self, request: ReadRequest) -> list[Listed]:
        """All the files; FileSystemError if the storage cannot tell."""
        if not isinstance(self.storage, ListingFileSystem):
            raise FileSystemError("this storage cannot list its files")
        files = list(self.storage.list_files(self.path))
        return self._of_the_format(files, request) if self.is_folder else files

    def select(self, request: ReadRequest, *, may_be_empty: bool) -> Selection:
        """List the files, and leave out those already read."""
        files = self.listed(request)
        if not (files or may_be_empty or self.history):
            raise FileSystemError("no file matches; check the path, or set incremental: true")
        if self.may_be_blank and (blank := [one.path for one in files if not one.size]):
            request.notify(f"skipped {plural(len(blank), 'empty file')}, such as {blank[0]}")
            files = [one for one in files if one.size]
        found = [one.path for one in files]
        refuse_tables(found, cast(ListingFileSystem, self.storage))
        if self.history is None:
            return Selection(found, found)
        paths, position = self.history.unread(files, request)
        return Selection(paths, found, position)

    def _of_the_format(self, files: list[Listed], request: ReadRequest) -> list[Listed]:
        """Spark and others leave markers such as `_SUCCESS`, and folders such as `_temporary`."""
        ours, others = list[Listed](), list[Listed]()
        for one in files:
            parts = self.within(one.path).split("/")
            if any(part.startswith("_") and "=" not in part for part in parts):
                continue
            fits = split_codec(one.path)[0].lower().endswith(self.extensions or "")
            (ours if fits else others).append(one)
        if others:
            count = plural(len(others), "file")
            request.notify(
                f"left out {count} with another extension, such as {quoted(others[0].path)}"
            )
        return ours
