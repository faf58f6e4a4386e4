"""The storage protocols, and helpers that lock and sync local files."""

from functools import partial
from typing import TYPE_CHECKING

from etlrelay.moved import moved_name
from etlrelay.storage.filesystem import (
    AtomicFileSystem,
    FileSystem,
    FileSystemError,
    StagedFile,
    StagingFileSystem,
)
from etlrelay.storage.folders import (
    FolderFileSystem,
    KnowsMountPoints,
    Listed,
    ListingFileSystem,
    Replaced,
    StagedFolder,
    is_placeholder,
)
from etlrelay.storage.locking import rename, sync_file, sync_folder, try_lock
from etlrelay.storage.pieces import PieceFileSystem, RemoteFileSystem, SharesAccess, StagedPiece

__all__ = [
    "AtomicFileSystem",
    "FileSystem",
    "FileSystemError",
    "FolderFileSystem",
    "KnowsMountPoints",
    "Listed",
    "ListingFileSystem",
    "LocalFileSystem",
    "PieceFileSystem",
    "RemoteFileSystem",
    "Replaced",
    "SharesAccess",
    "StagedFile",
    "StagedFolder",
    "StagedPiece",
    "StagingFileSystem",
    "copy_when_complete",
    "is_placeholder",
    "rename",
    "split_codec",
    "sync_file",
    "sync_folder",
    "try_lock",
]

if TYPE_CHECKING:
    from etlrelay_files import copy_when_complete, split_codec
    from etlrelay_localfs import LocalFileSystem
else:
    __getattr__ = partial(moved_name, __name__)
