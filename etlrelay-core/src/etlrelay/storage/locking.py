"""Locks that end with their process, and making writes durable."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO


def try_lock(file: IO[bytes]) -> bool:
    """Lock `file` until it is closed. Return False if it is already locked."""
    if sys.platform == "win32":
        import msvcrt

        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
    else:
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            pass  # Some network file systems have no locks.
    return True


def sync_file(file: IO[bytes]) -> None:
    """Flush `file`, and sync it to disk."""
    file.flush()
    os.fsync(file.fileno())


def rename(old: Path, new: Path) -> None:
    """Rename a file atomically, and sync the rename to disk."""
    old.replace(new)
    sync_folder(new.parent)


def sync_folder(folder: Path) -> None:
    """Sync the entries of `folder` to disk, if the file system supports that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
