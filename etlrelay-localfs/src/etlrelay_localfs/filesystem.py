"""Files on local disk, under one base folder."""

import errno
import glob
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from etlrelay.diagnostics import suggestion
from etlrelay.plugins import Component, Context, Text
from etlrelay.security import PathValidator
from etlrelay.storage import FileSystemError, Listed, Replaced, rename, sync_file
from etlrelay_files import copy_when_complete
from etlrelay_localfs.destination import (
    Destination,
    keeps_files_inside,
    make_sibling_folder,
    remove,
    sibling,
    tidy,
)
from etlrelay_localfs.folders import LocalStagedFolder, files_under, is_waiting, publish_folder
from etlrelay_localfs.mounts import is_mount_point
from etlrelay_localfs.staging import LocalPiece, LocalStagedFile, pieces, ready

logger = logging.getLogger("etlrelay.storage.local")


class LocalFileSystem:
    """Opens the paths that `path_validator` allows; any other is a PathValidationError."""

    def __init__(self, path_validator: PathValidator) -> None:
        self.path_validator = path_validator
        """Keeps paths inside the base folder."""

    def open_read(self, path: str) -> BinaryIO:
        """Open a file to read; FileSystemError if that fails."""
        file = self.path_validator.validate(path)
        logger.debug("Opening a local file for reading")
        try:
            return file.open("rb")
        except FileNotFoundError as error:
            raise FileSystemError(_missing(file)) from error

    def open_write(self, path: str) -> BinaryIO:
        """Open a file to write, emptying it at once."""
        file = self.path_validator.validate(path)
        logger.debug("Opening a local file for writing")
        _require_folder(file)
        return file.open("wb")

    @contextmanager
    def open_atomic(self, path: str) -> Iterator[BinaryIO]:
        """Write a hidden sibling of `path`, and rename it into place if the block succeeds."""
        file = self.path_validator.validate(path)
        _require_folder(file)
        _refuse_folder(file)
        if file.exists() and not file.is_file():
            # A pipe or a device cannot be renamed over.
            with copy_when_complete(lambda: file.open("wb")) as stream:
                yield stream
            return
        _refuse_mount_point(file)
        with closing(LocalStagedFile(file)) as staged:
            yield staged.stream
            staged.seal()
            staged.commit()

    def locate(self, path: str) -> str:
        """The absolute path."""
        return str(self.path_validator.validate(path))

    def stage(self, path: str, run: str, *, append: bool) -> LocalStagedFile:
        """Lock the file, and start its new content beside it."""
        file = self.path_validator.validate(path)
        _refuse_folder(file)
        if file.exists() and not file.is_file():
            raise OSError(errno.EINVAL, "a flow cannot stage a pipe or a device", str(file))
        if not append:
            _refuse_mount_point(file)
        return LocalStagedFile(file, run, append=append)

    def is_published(self, path: str, run: str) -> bool:
        """Whether what `run` sealed has begun to go into place."""
        file = self.path_validator.validate(path)
        traces = chain([file, _note(file, run)], file.parent.glob(sibling(file, "*.adding").name))
        return any(map(Path.exists, traces)) and not is_waiting(file, run)

    def complete(self, path: str, run: str, *, append: bool) -> None:
        """Put the file that `run` sealed into place. It can be repeated."""
        file = self.path_validator.validate(path)
        if file.parent.exists():
            with closing(Destination(file)) as destination:
                if ready(file, run).exists():
                    destination.publish(ready(file, run), append=append)

    def discard(self, path: str, run: str) -> None:
        """Remove whatever `run` has staged."""
        file = self.path_validator.validate(path)
        if file.parent.is_dir():
            remove(ready(file, run))
            shutil.rmtree(pieces(file, run), ignore_errors=True)
            remove(sibling(file, f"{run}.moving"))
            # Taking the lock cleans up after a killed run. If it is held, its holder has done so.
            if sibling(file, "lock").exists() or sibling(file, "old").exists():
                with suppress(BlockingIOError):
                    Destination(file).close()
            tidy(file)

    def note_names(self, path: str) -> list[str]:
        """The names of the notes: hidden files that the sink keeps beside `path`."""
        start = _note(self.path_validator.validate(path), "")
        return [note.name.removeprefix(start.name) for note in start.parent.glob(f"{start.name}*")]

    def read_note(self, path: str, name: str) -> bytes | None:
        """The content of a hidden note of `path`, or None."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return _note(self.path_validator.validate(path), name).read_bytes()
        return None

    def write_note(self, path: str, name: str, content: bytes | None) -> None:
        """Replace the note atomically, or delete it if `content` is None."""
        file = self.path_validator.validate(path)
        new, note = sibling(file, f"new.{name}"), _note(file, name)
        for old in filter(os.path.lexists, [new, note] if content is None else [new]):
            old.unlink()
        if content is not None:
            make_sibling_folder(file)
            with new.open("xb") as stream:
                stream.write(content)
                sync_file(stream)
            rename(new, note)
        tidy(file)

    def is_folder(self, path: str) -> bool:
        """Whether a folder is there."""
        return self.path_validator.validate(path).is_dir()

    def is_mount_point(self, path: str) -> bool:
        """Whether the folder is one, and so cannot be renamed."""
        return keeps_files_inside(self.path_validator.validate(path))

    def list_files(self, pattern: str) -> list[Listed]:
        """The files that a path, a folder or a glob stands for."""
        base, exact = self.path_validator.base_path, self.path_validator.validate(pattern)
        if exact.exists():
            pattern = glob.escape(pattern.rstrip("/")) + ("/**" if exact.is_dir() else "")
        _require_readable(base, pattern)
        found = []
        for path in sorted(set(glob.glob(pattern, root_dir=base, recursive=True))):  # noqa: PTH207
            file = self.path_validator.validate(path)
            if file.is_file() and not file.name.startswith("~$"):  # Office's lock on an open file.
                status = file.stat()
                found.append(Listed(Path(path).as_posix(), status.st_size, str(status.st_mtime_ns)))
        return found

    def all_files(self, path: str) -> list[str]:
        """Every file under the folder, relative to it."""
        return files_under(self.path_validator.validate(path))

    def stage_folder(self, path: str, run: str) -> LocalStagedFolder:
        """Lock the folder, and start its new files."""
        folder = self.path_validator.validate(path)
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, "this is a file; name a folder", str(folder))
        if folder == self.path_validator.base_path:
            raise OSError(errno.EINVAL, "this is the base folder; name one inside it", str(folder))
        return LocalStagedFolder(folder, run)

    def stage_piece(self, path: str, run: str) -> LocalPiece:
        """Start a worker's share of what `run` stages."""
        return LocalPiece(self.path_validator.validate(path), run)

    def complete_folder(self, path: str, run: str, replaced: Replaced) -> None:
        """Put the files that `run` sealed into place. It can be repeated."""
        folder = self.path_validator.validate(path)
        if folder.parent.exists():
            with closing(Destination(folder)) as destination:
                publish_folder(destination, run, replaced)


class LocalStorage(Component):
    """Files on this machine."""

    base_path: Text = "."
    """The folder that paths start from and may not leave."""

    def build(self, context: Context) -> LocalFileSystem:
        return LocalFileSystem(PathValidator(context.folder / self.base_path))


def _require_readable(base: Path, pattern: str) -> None:
    """Raise PermissionError for an unreadable folder in the pattern, which `glob` would skip."""
    *folders, name = pattern.split("/")
    parts = [*folders, name, *["*"] * (name == "**")]
    for depth, part in enumerate(parts):
        above = "/".join([*parts[: depth + (part == "**")], ""])
        for found in glob.glob(above, root_dir=base, recursive=True) if above else [""]:  # noqa: PTH207
            try:
                os.stat(f"{base / found}/.")  # noqa: PTH116  pathlib would drop the dot.
                if glob.has_magic(part):
                    os.scandir(base / found).close()
            except PermissionError as error:
                if Path(found).name == "lost+found":  # Every ext4 volume has one.
                    continue
                reason = "this folder cannot be read; grant read access, or narrow the path"
                raise PermissionError(error.errno, reason, str(base / found)) from None


def _note(file: Path, name: str) -> Path:
    return sibling(file, f"note.{name}")


def _require_folder(file: Path) -> None:
    if not file.parent.exists():
        raise FileNotFoundError(errno.ENOENT, "create the output folder first", str(file.parent))


def _refuse_folder(file: Path) -> None:
    if file.is_dir():
        raise IsADirectoryError(errno.EISDIR, "this is a folder; name a file", str(file))


def _refuse_mount_point(file: Path) -> None:
    if file.exists() and is_mount_point(file):
        reason = "a file that is a mount point cannot be replaced safely; mount its folder instead"
        raise OSError(errno.EBUSY, reason, str(file))


def _missing(file: Path) -> str:
    siblings = (path.name for path in file.parent.glob("*"))
    return f"file not found: {file} does not exist{suggestion(file.name, siblings)}"
