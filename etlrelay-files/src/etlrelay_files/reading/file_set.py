"""Which files a dataset has: one, those of a glob or a folder, or only the new ones."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, cast

from etlrelay.diagnostics import plural, quoted
from etlrelay.plugins import ReadRequest
from etlrelay.storage import FileSystem, FileSystemError, Listed, ListingFileSystem
from etlrelay_files.compression import split_codec
from etlrelay_files.reading.history import FileHistory
from etlrelay_files.reading.table_formats import refuse_tables

GLOB = re.compile(r"[*?\[]")
_CHANGING = "has changed since the job was triggered; the job runs again once it is complete"


@dataclass(frozen=True)
class Selection:
    """The files to read, among those that were `found`, and the position after them."""

    paths: Sequence[str]
    found: Sequence[str]
    sizes: Mapping[str, int]
    position: Any = None


def stamp(file: Listed) -> str:
    """A fingerprint that changes when the file does."""
    return f"{file.size} {file.version}"


def _complete_files(files: Sequence[Listed], request: ReadRequest) -> list[Listed]:
    """The files unchanged since the scheduler saw them; ValueError if a required one changed."""
    stamps = request.complete or {}
    changing = {file.path for file in files if stamps.get(file.path) != stamp(file)}
    if needed := changing.intersection(request.required):
        raise ValueError(f"{min(needed)} {_CHANGING}")
    if changing:
        count = plural(len(changing), "new or growing file")
        request.notify(f"left {count} for a later run, such as {min(changing)}")
    return [file for file in files if file.path not in changing]


@dataclass(frozen=True)
class FileSet:
    """The files at `path`. With a `history`, only those that no earlier run has read."""

    path: str
    storage: FileSystem
    extensions: tuple[str, ...] = ()
    history: FileHistory | None = None
    may_be_blank: bool = False
    """Whether a zero-byte file counts as having no rows, and not as truncated."""
    any_name: bool = False
    """Whether a folder's files with no extension are read too, as when a format is given."""

    @property
    def is_folder(self) -> bool:
        return isinstance(self.storage, ListingFileSystem) and self.storage.is_folder(self.path)

    def within(self, path: str) -> str:
        """A listed file's path relative to the dataset's folder."""
        start = self.path if "://" in self.path else PurePath(self.path).as_posix()
        return path.removeprefix(start)

    @property
    def is_single(self) -> bool:
        """Whether `path` is just a file, to be read whole."""
        if not isinstance(self.storage, ListingFileSystem):
            return True
        return not (self.history or GLOB.search(self.path) or self.is_folder)

    def listed(self, request: ReadRequest) -> list[Listed]:
        """All the files; FileSystemError if the storage cannot list them."""
        if not isinstance(self.storage, ListingFileSystem):
            raise FileSystemError("this storage cannot list its files")
        files = list(self.storage.list_files(self.path))
        return self._data_files(files, request) if self.is_folder else files

    def select(
        self, request: ReadRequest, fault: Callable[[str], str | None] | None, *, may_be_empty: bool
    ) -> Selection:
        """A file that has a `fault` is left out as if it were not there, and so is tried again."""
        files = self.listed(request)
        if request.complete is not None:
            files = _complete_files(files, request)
        if not (files or may_be_empty or self.history):
            raise FileSystemError("no file matches; check the path, or set incremental: true")
        if self.may_be_blank and (blank := [file.path for file in files if not file.size]):
            request.notify(f"skipped {plural(len(blank), 'empty file')}, such as {blank[0]}")
            files = [file for file in files if file.size]
        refuse_tables([file.path for file in files], cast(ListingFileSystem, self.storage))
        chosen = self._among(files, request)
        faults = {path: why for path in chosen.paths if (why := fault(path))} if fault else {}
        if faults and len(faults) == len(files) and self.history is None:
            raise ValueError(f"no file can be read: {next(iter(faults.values()))}")
        for why in faults.values():
            request.warn(f"set aside a file that cannot be read: {why}")
        rest = [file for file in files if file.path not in faults]
        return self._among(rest, request) if faults else chosen

    def _among(self, files: Sequence[Listed], request: ReadRequest) -> Selection:
        found, sizes = [file.path for file in files], {file.path: file.size for file in files}
        if self.history is None:
            return Selection(found, found, sizes)
        paths, position = self.history.unread(files, request)
        return Selection(paths, found, sizes, position)

    def require_complete(self, path: str, request: ReadRequest) -> None:
        """ValueError if a file has changed since the scheduler took it for complete."""
        if request.complete is not None:
            for file in cast(ListingFileSystem, self.storage).list_files(path):
                if request.complete.get(file.path) != stamp(file):
                    raise ValueError(f"it {_CHANGING}")

    def _data_files(self, files: list[Listed], request: ReadRequest) -> list[Listed]:
        """The format's files, without markers such as `_SUCCESS` or folders like `_temporary`."""
        ours, others, empty = list[Listed](), list[Listed](), list[Listed]()
        for file in files:
            parts = self.within(file.path).split("/")
            if any(part.startswith("_") and "=" not in part for part in parts):
                continue
            name = split_codec(file.path)[0].lower()
            if name.endswith(self.extensions or ""):
                ours.append(file)
            elif self.any_name and not PurePath(name).suffix:
                # An empty file is not a truncated one: on S3 it may stand for a folder.
                (ours if file.size else empty).append(file)
            else:
                others.append(file)
        if empty:
            request.notify(f"skipped {plural(len(empty), 'empty file')}, such as {empty[0].path}")
        if others:
            count, example = plural(len(others), "file"), quoted(others[0].path)
            request.notify(f"left out {count} with another extension, such as {example}")
        return ours
