"""Replacing a file in one step, so that a crash leaves it wholly old or wholly new."""

import errno
import hashlib
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


class Replacement:
    """The next content of `target`, written to a hidden sibling.

    The sibling's name depends only on the target, and it is locked while in use. So a second
    writer is refused, and what a killed process left behind is taken over by the next one.
    """

    def __init__(self, target: Path) -> None:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
        self._target = target
        # Hashed, because the target's own name may be as long as a name can be.
        digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
        self._staged = target.with_name(f".etlrelay-{digest}.tmp")
        self._done = False
        self.stream = _claim(self._staged, target)
        self._copy_permissions()

    def commit(self) -> None:
        """Make the content durable, then give it the target's name."""
        self.stream.flush()
        os.fsync(self.stream.fileno())
        if sys.platform == "win32":
            self.stream.close()  # Windows cannot rename an open file.
        self._staged.replace(self._target)
        self._done = True
        _sync_folder(self._target.parent)

    def discard(self) -> None:
        """Remove the sibling unless it was committed, and let go of it."""
        if not self._done and sys.platform != "win32":
            self._staged.unlink(missing_ok=True)
        # On a full disk the last flush fails again, and would hide the first error.
        with suppress(OSError):
            self.stream.close()
        if not self._done and sys.platform == "win32":
            self._staged.unlink(missing_ok=True)

    def _copy_permissions(self) -> None:
        """Before any row is written: the old file may be private."""
        with suppress(FileNotFoundError):
            old = self._target.stat()
            if sys.platform != "win32":
                # Only root can give a file away, but anyone can keep a group that they are in.
                for owner in (-1, old.st_uid):
                    with suppress(OSError):
                        os.chown(self._staged, owner, old.st_gid)
            with suppress(PermissionError):  # Some mounts have no modes to set.
                self._staged.chmod(stat.S_IMODE(old.st_mode))


def _claim(staged: Path, target: Path) -> BinaryIO:
    """Create `staged` afresh and lock it."""
    while True:
        try:
            stream, fresh = staged.open("xb"), True
        except FileExistsError:
            if staged.is_symlink():
                staged.unlink()
                continue
            try:
                stream, fresh = staged.open("ab"), False
            except FileNotFoundError:
                continue
        except PermissionError as error:
            reason = "no new file can be made beside it; allow that, or set atomic: false"
            raise PermissionError(error.errno, reason, str(target)) from error
        if not _lock(stream):
            stream.close()
            raise BlockingIOError(errno.EAGAIN, "another run is writing this file", str(target))
        # Its last holder may have renamed or removed it between our opening and our locking.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(stream.fileno()), staged.stat()):
                if fresh:
                    return stream
                if sys.platform == "win32":
                    stream.close()
                staged.unlink()
        stream.close()


def _lock(stream: BinaryIO) -> bool:
    if sys.platform == "win32":
        return True  # There, removing a file that another process holds open is what fails.
    import fcntl

    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some network file systems have no locks.
    return True


def _sync_folder(folder: Path) -> None:
    """Make a rename durable, where the file system has a way to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
