"""Storage. `LocalFileSystem` is imported from its plugin on first use."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward
from etlrelay.storage.compression import split_codec
from etlrelay.storage.filesystem import (
    AtomicFileSystem,
    FileSystem,
    FileSystemError,
    StagedFile,
    StagingFileSystem,
)
from etlrelay.storage.folders import (
    FolderFileSystem,
    Listed,
    ListingFileSystem,
    Replaced,
    StagedFolder,
    is_placeholder,
)
from etlrelay.storage.locking import rename, sync_file, sync_folder, try_lock
from etlrelay.storage.pieces import PieceFileSystem, RemoteFileSystem, StagedPiece
from etlrelay.storage.spooling import copy_when_complete

__all__ = [
    "AtomicFileSystem",
    "FileSystem",
    "FileSystemError",
    "FolderFileSystem",
    "Listed",
    "ListingFileSystem",
    "LocalFileSystem",
    "PieceFileSystem",
    "RemoteFileSystem",
    "Replaced",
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
    from etlrelay.storage.local import LocalFileSystem
else:
    __getattr__ = forward(__name__, LocalFileSystem="etlrelay_localfs")
