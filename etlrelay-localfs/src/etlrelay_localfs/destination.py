"""A file being written, and the hidden siblings that keep it whole through a crash.

Their names start with `.etlrelay-` and a hash of the file's own:

- `.lock` is held by the one run that may write the file.
- `.part` is content being written. Whoever next takes the lock removes it.
- `.ID.ready` is complete content that the journal of run ID knows of.
- `.INODE.N.adding` is content being appended at byte N. Whoever next takes the lock finishes that,
  in the file with that inode if it has been renamed since. Older ones have no inode in their name.
- `.note.NAME` is what the file's sink keeps about it, and `.new.NAME` the next content of that.

The siblings of a mount point would be on another disk, which may not last. It keeps them inside.
"""

import errno
import hashlib
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from etlrelay.storage import rename, sync_file, try_lock
from etlrelay_localfs.mounts import is_mount_point
from etlrelay_localfs.syncing import SyncingFile

INSIDE = ".etlrelay-volume"
_COPY_BYTES = 1024 * 1024


def keeps_files_inside(target: Path) -> bool:
    """Whether `target` is a folder that is a mount point, or was one when it was last written."""
    return target.is_dir() and ((target / INSIDE).is_dir() or is_mount_point(target))


def make_sibling_folder(target: Path) -> None:
    """Create the folder that holds `target`'s hidden siblings."""
    folder = sibling(target, "").parent
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        if folder.name == INSIDE:
            keep_access(target, folder)


def tidy(target: Path) -> None:
    """Remove the folder of hidden siblings, if it is inside `target` and empty."""
    with suppress(OSError):
        (target / INSIDE).rmdir()


def sibling(target: Path, ending: str) -> Path:
    """A hidden sibling's path. It uses a hash, since `target`'s name may be of maximum length."""
    if keeps_files_inside(target):
        return target / INSIDE / f".etlrelay-folder.{ending}"
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return target.with_name(f".etlrelay-{digest}.{ending}")


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def keep_access(old: Path, new: Path) -> None:
    """Give `new` the owner, the group and the mode of `old`, if that exists."""
    with suppress(FileNotFoundError, NotADirectoryError):
        status = old.stat()
        if sys.platform != "win32":
            # Only root can give a file away, but anyone can keep a group that they are in.
            for owner in (-1, status.st_uid):
                with suppress(OSError):
                    os.chown(new, owner, status.st_gid)
        with suppress(PermissionError):  # Some mounts have no modes to set.
            new.chmod(stat.S_IMODE(status.st_mode))


class Destination:
    """The lock on `target`, held until `close`. BlockingIOError if another run holds it."""

    def __init__(self, target: Path) -> None:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
        self.target, self.part = target, sibling(target, "part")
        self._lock = _acquire(sibling(target, "lock"), target)
        try:
            remove(self.part)
            if (old := sibling(target, "old")).exists():  # A swap of folders was cut short.
                remove(old) if target.exists() else rename(old, target)
            for torn in target.parent.glob(sibling(target, "*.adding").name):
                *inode, length = (int(suffix[1:]) for suffix in torn.suffixes[:-1])
                self._finish_adding(torn, length, _with_inode(target, inode))
        except BaseException:
            self.close()
            raise

    def start(self) -> BinaryIO:
        """Create and open `part`, with the same permissions as the target."""
        stream = SyncingFile(self.part.open("xb", buffering=0))
        keep_access(self.target, self.part)
        return stream

    def publish(self, content: Path, *, append: bool) -> None:
        """Replace the target with `content`, or append it. On failure, both stay as they were."""
        if not (append and self.target.exists()):
            rename(content, self.target)
            return
        status = self.target.stat()
        length = status.st_size
        adding = sibling(self.target, f"{status.st_ino}.{length}.adding")
        rename(content, adding)
        try:
            self._finish_adding(adding, length, [self.target])
        except OSError:
            os.truncate(self.target, length)
            rename(adding, content)
            raise

    def close(self) -> None:
        """Delete `part`, and release the lock."""
        try:
            remove(self.part)
            with suppress(OSError):  # Windows cannot remove an open file; there it stays.
                Path(self._lock.name).unlink()
        finally:
            self._lock.close()
            tidy(self.target)

    def _finish_adding(self, adding: Path, length: int, candidates: list[Path]) -> None:
        for path in filter(Path.is_file, candidates):
            with adding.open("rb") as new, path.open("r+b") as file:
                if not _tail_matches(file, length, new):
                    continue
                file.seek(length)
                new.seek(0)
                shutil.copyfileobj(new, file, _COPY_BYTES)
                sync_file(file)
            adding.unlink()
            return
        self.target.touch()  # Otherwise the rows would look unpublished once `adding` is removed.
        reason = (
            "it was moved or changed after an append was cut short; the rows of that append are in "
            "a hidden file beside it: add any that are missing, and then remove that file"
        )
        raise OSError(errno.EEXIST, reason, str(adding))


def _with_inode(target: Path, inode: list[int]) -> list[Path]:
    """The files that may be `target` under a new name: a rotated log stays in its folder."""
    visible = (path for path in target.parent.iterdir() if not path.name.startswith("."))
    return [*(path for path in visible if path.lstat().st_ino in inode), target]


def _tail_matches(file: BinaryIO, length: int, new: BinaryIO) -> bool:
    """Whether all that `file` has past `length` is the start of `new`."""
    if file.seek(0, os.SEEK_END) < length:
        return False
    file.seek(length)
    while tail := file.read(_COPY_BYTES):
        expected = new.read(len(tail))
        # After a power cut, blocks that never reached the disk read as zeros.
        if tail != expected and (
            len(tail) > len(expected)
            or any(a and a != b for a, b in zip(tail, expected, strict=True))
        ):
            return False
    return True


def _acquire(path: Path, target: Path) -> BinaryIO:
    while True:
        if path.is_symlink():
            path.unlink()
        try:
            if path.parent.name == INSIDE:
                make_sibling_folder(target)
            lock = path.open("ab")
        except PermissionError as error:
            reason = "no new file can be made beside it, and an atomic write needs one"
            raise PermissionError(error.errno, reason, str(target)) from error
        if not try_lock(lock):
            lock.close()
            raise BlockingIOError(errno.EAGAIN, "another run is writing this file", str(target))
        # Its last holder may have removed it between our opening and our locking.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                return lock
        lock.close()
