"""Files on local disk, under one base folder."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from etlrelay.diagnostics import suggestion
from etlrelay.plugins import Component, Context, Text
from etlrelay.security import PathValidator
from etlrelay.storage import FileSystemError
from etlrelay.storage.spooling import copy_when_complete
from etlrelay_localfs.replacement import Replacement

logger = logging.getLogger("etlrelay.storage.local")


class LocalFileSystem:
    """Opens the paths that `path_validator` allows; any other is a PathValidationError."""

    def __init__(self, path_validator: PathValidator) -> None:
        self.path_validator = path_validator

    def open_read(self, path: str) -> BinaryIO:
        """Open `path` at its start; FileSystemError if it is not there."""
        file = self.path_validator.validate(path)
        logger.debug("Opening a local file for reading")
        try:
            return file.open("rb")
        except FileNotFoundError as error:
            raise FileSystemError(_missing(file)) from error

    def open_write(self, path: str) -> BinaryIO:
        """Create or empty `path`. Its folder must exist."""
        file = self.path_validator.validate(path)
        logger.debug("Opening a local file for writing")
        _require_folder(file)
        return file.open("wb")

    @contextmanager
    def open_atomic(self, path: str) -> Iterator[BinaryIO]:
        """Write a hidden sibling of `path`, and rename it into place if the block succeeds."""
        file = self.path_validator.validate(path)
        _require_folder(file)
        if file.is_dir():
            raise IsADirectoryError(errno.EISDIR, "this is a folder; name a file", str(file))
        if file.exists() and not file.is_file():
            # A pipe or a device cannot be renamed over.
            with copy_when_complete(lambda: file.open("wb")) as stream:
                yield stream
            return
        replacement = Replacement(file)
        try:
            yield replacement.stream
            replacement.commit()
        finally:
            replacement.discard()


class LocalStorage(Component):
    """Files on this machine."""

    base_path: Text = "."
    """The folder that paths start from and may not leave."""

    def build(self, context: Context) -> LocalFileSystem:
        """Make the file system."""
        return LocalFileSystem(PathValidator(Path(self.base_path)))


def _require_folder(file: Path) -> None:
    if not file.parent.exists():
        raise FileNotFoundError(errno.ENOENT, "create the output folder first", str(file.parent))


def _missing(file: Path) -> str:
    siblings = (path.name for path in file.parent.glob("*"))
    return f"file not found: {file} does not exist{suggestion(file.name, siblings)}"
