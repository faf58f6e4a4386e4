"""The storage `local`."""

from etlrelay_localfs.filesystem import LocalFileSystem, LocalStorage

__all__ = ["LocalFileSystem", "LocalStorage"]
