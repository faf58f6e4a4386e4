"""The files that an incremental source has read, and which of the listed files are new.

A file is identified by its location, however its path is spelt; or if it has moved, by its content.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from etlrelay.diagnostics import plural
from etlrelay.plugins import ReadRequest
from etlrelay.security import PathValidationError
from etlrelay.storage import FileSystem, Listed, RemoteFileSystem, StagingFileSystem

FORMAT_VERSION = 2
OnChange = Literal["fail", "reload", "skip"]
Entry = Mapping[str, Any]
"""A file's `size`, `version` and `sha256`; and its `path` as listed, if that is not its key."""


def files_in(position: Any) -> Mapping[str, Entry]:
    """A position's files, by key. A version 1 position is just this, keyed by listed path."""
    version = _version(position)
    if version > FORMAT_VERSION:
        raise ValueError("its list of files was stored by a later ETLRelay; upgrade")
    return dict(position["files"] if version > 1 else position or {})


def _version(position: Any) -> int:
    version = (position or {}).get("format_version")
    return version if isinstance(version, int) else 1


@dataclass(frozen=True)
class FileHistory:
    """How the files at `pattern` are remembered."""

    pattern: str
    storage: FileSystem
    on_change: OnChange
    folder: Path
    """The pipeline's folder. Files in it are keyed by relative path, so it can be moved."""
    varies: bool
    """Whether a parameter is part of the path, so that each run may look somewhere else."""

    def unread(self, listed: Sequence[Listed], request: ReadRequest) -> tuple[list[str], Any]:
        """The paths to read, and the position after them."""
        known, unknown = self._known(request.position), dict[str, Entry]()
        files: dict[str, Listed] = {}
        for file in listed:  # A file with two names, through links, is read under the first.
            files.setdefault(self._key(file.path), file)
        unaccounted = {key: entry for key, entry in known.items() if key not in files}
        for key, file in files.items():
            before = known.get(key)
            if before and (before["size"], before["version"]) == (file.size, file.version):
                continue
            known[key] = self._entry(key, file)
            # A file that was only touched, or copied here again, has not changed.
            if not before or before["sha256"] != known[key]["sha256"]:
                unknown[key] = known[key]
                unaccounted |= {key: before} if before else {}

        moves = dict(self._moves(unknown, unaccounted, request))
        for old in moves.values():
            del unaccounted[old]
        if renamed := [key for key, old in moves.items() if _name(key) != _name(old)]:
            example = f"{files[renamed[0]].path}, which was {moves[renamed[0]]}"
            request.notify(f"left out {plural(len(renamed), 'renamed file')}, such as {example}")
        # Under a path that varies, the same name in another place is another file.
        keys_by_path = {} if self.varies else {e.get("path", k): k for k, e in unaccounted.items()}
        paths, replaced = [], list(moves.values())
        for key in (key for key in unknown if key not in moves):
            path = files[key].path
            changed = key if key in unaccounted else keys_by_path.get(path)
            replaced += [changed] if changed else []
            if changed is None or self._should_reload(path, request):
                paths.append(path)
        kept = {key: known[key] for key in known.keys() - (set(replaced) - files.keys())}
        return paths, self._position(self._root(), dict(sorted(kept.items())))

    def adopt(self, positions: Sequence[Any]) -> Any:
        """Merge positions with no root, so that files match by name and content in any folder."""
        files = {k: v for position in reversed(positions) for k, v in self._known(position).items()}
        return self._position(None, files)

    def _moves(
        self, unknown: Mapping[str, Entry], missing: Mapping[str, Entry], request: ReadRequest
    ) -> Iterator[tuple[str, str]]:
        """The new key and the old key of each unknown file that is a missing file, moved."""
        by_content = defaultdict[str, list[str]](list)
        for key, entry in missing.items():
            by_content[entry["sha256"]].append(key)
        root = request.position["root"] if _version(request.position) > 1 else self._root()
        for key, entry in unknown.items():
            same_content, path = by_content[entry["sha256"]], entry.get("path", key)
            same = [old for old in same_content if self._is_same(path, entry, old, missing[old])]
            if not same and not self.varies and root != self._root():
                same = [old for old in same_content if _name(old) == _name(key)]
                if same and root is not None:
                    raise ValueError(
                        f"{path} has the name and the content of {same[0]}, which has been read. "
                        "If the files were moved, run etlrelay state adopt FILE; if not, rename it"
                    )
            if same:
                same_content.remove(same[0])
                yield key, same[0]
            elif same_content and not self.varies:
                earlier = same_content[0]
                request.warn(f"{path} is read as a new file, though {earlier} is identical")

    def _is_same(self, path: str, entry: Entry, old: str, before: Entry) -> bool:
        """Whether two files of equal content are one file. Only a local rename keeps the mtime."""
        dated = not isinstance(self.storage, RemoteFileSystem)
        return path == before.get("path", old) or (dated and entry["version"] == before["version"])

    def _known(self, position: Any) -> dict[str, Entry]:
        files = files_in(position)
        if _version(position) > 1:
            return dict(files)
        return {(key := self._key(path)): _spelt(old, key, path) for path, old in files.items()}

    def _position(self, root: str | None, files: Mapping[str, Entry]) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "root": root, "files": files}

    def _root(self) -> str:
        return self._key(re.sub(r"[^/]*[*?\[].*", "", self.pattern) or ".")

    @cached_property
    def _locate(self) -> Callable[[str], str] | None:
        return self.storage.locate if isinstance(self.storage, StagingFileSystem) else None

    def _key(self, path: str) -> str:
        if self._locate is not None:
            with suppress(PathValidationError):
                path = self._locate(path)
        inside = Path(path).is_relative_to(self.folder)
        return Path(path).relative_to(self.folder).as_posix() if inside else path

    def _entry(self, key: str, file: Listed) -> Entry:
        digest = hashlib.sha256()
        with self.storage.open_read(file.path) as stream:
            while data := stream.read(1024 * 1024):
                digest.update(data)
        entry = {"size": file.size, "version": file.version, "sha256": digest.hexdigest()}
        return _spelt(entry, key, file.path)

    def _should_reload(self, path: str, request: ReadRequest) -> bool:
        if self.on_change == "fail":
            raise ValueError(
                f"{path} has changed since it was read; set on_change to reload to read it "
                "again in full, or to skip to leave it"
            )
        request.notify(f"{path} has changed since it was read; on_change is {self.on_change}")
        return self.on_change == "reload"


def _spelt(entry: Entry, key: str, path: str) -> Entry:
    return entry if key == path else {**entry, "path": path}


def _name(key: str) -> str:
    return PurePosixPath(key).name
