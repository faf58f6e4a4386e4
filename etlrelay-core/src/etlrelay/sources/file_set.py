"""Which files a dataset has: one, those of a glob or a folder, or only the new ones."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

from etlrelay.core.scanning import ReadRequest
from etlrelay.diagnostics import plural, quoted
from etlrelay.storage import FileSystem, FileSystemError
from etlrelay.storage.compression import split_codec
from etlrelay.storage.folders import Listed, ListingFileSystem

OnChange = Literal["fail", "reload", "skip"]
GLOB = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Selection:
    """The files to read, among those that were `found`, and the position after them."""

    paths: Sequence[str]
    found: Sequence[str]
    position: Any = None


@dataclass(frozen=True)
class FileSet:
    """The files at `path`. With an `on_change`, only those that no earlier run has read."""

    path: str
    storage: FileSystem
    extensions: tuple[str, ...] = ()
    on_change: OnChange | None = None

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
        return not (self.on_change or GLOB.search(self.path) or self.is_folder)

    def listed(self, request: ReadRequest) -> list[Listed]:
        """All the files; FileSystemError if the storage cannot tell."""
        if not isinstance(self.storage, ListingFileSystem):
            raise FileSystemError("this storage cannot list its files")
        files = list(self.storage.list_files(self.path))
        return self._of_the_format(files, request) if self.is_folder else files

    def select(self, request: ReadRequest, *, may_be_empty: bool) -> Selection:
        """List the files, and leave out those already read."""
        files = self.listed(request)
        found = [one.path for one in files]
        if self.on_change is None:
            if not files and not may_be_empty:
                raise FileSystemError("no file matches; check the path, or set incremental: true")
            return Selection(found, found)
        seen, paths = dict(request.position or {}), []
        for one in files:
            before = seen.get(one.path)
            if before and (before["size"], before["version"]) == (one.size, one.version):
                continue
            seen[one.path] = now = self._fingerprint(one)
            # A file that was only touched, or copied here again, has not changed.
            if before is None or (before["sha256"] != now["sha256"] and self._reload(one, request)):
                paths.append(one.path)
        return Selection(paths, found, seen)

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

    def _fingerprint(self, file: Listed) -> Mapping[str, Any]:
        digest = hashlib.sha256()
        with self.storage.open_read(file.path) as stream:
            while data := stream.read(1024 * 1024):
                digest.update(data)
        return {"size": file.size, "version": file.version, "sha256": digest.hexdigest()}

    def _reload(self, file: Listed, request: ReadRequest) -> bool:
        if self.on_change == "fail":
            raise ValueError(
                f"{file.path} has changed since it was read; set on_change to reload to read it "
                "again in full, or to skip to leave it"
            )
        request.notify(f"{file.path} has changed since it was read; on_change is {self.on_change}")
        return self.on_change == "reload"
