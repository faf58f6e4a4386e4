"""Storage. `LocalFileSystem` is imported from its plugin on first use."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward
from etlrelay.storage.filesystem import AtomicFileSystem, FileSystem, FileSystemError

__all__ = ["AtomicFileSystem", "FileSystem", "FileSystemError", "LocalFileSystem"]

if TYPE_CHECKING:
    from etlrelay.storage.local import LocalFileSystem
else:
    __getattr__ = forward(__name__, LocalFileSystem="etlrelay_localfs")
