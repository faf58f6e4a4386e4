"""A table's folder, which is reached through deltalake's own client."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow.fs as fs
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.fs import DeltaStorageHandler

from etlrelay.storage import SharesAccess, sync_file, sync_folder

_ADVICE = {
    "NoSuchBucket": "there is no such bucket; create it, or check its name",
    "InvalidAccessKeyId": "the server does not know this access key",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "403 Forbidden": "access is denied; check the credentials and the policy",
}


class Folder:
    """The folder at `location`, which is on local disk unless it has a `remote` storage."""

    def __init__(self, location: str, remote: SharesAccess | None) -> None:
        self.location, self._remote = location, remote
        self._local = None if remote else Path(location)
        self.uri = self._local.as_uri() if self._local else quote(location, ":/")

    def anew(self) -> "Folder":
        """The same folder with new credentials, since a stream may outlive these."""
        return Folder(self.location, self._remote)

    @cached_property
    def settings(self) -> dict[str, str]:
        """What deltalake calls storage options."""
        if self._remote is None:
            return {}
        access = dict(self._remote.access())
        plain = access.get("AWS_ENDPOINT_URL", "").startswith("http:")
        ours = {"AWS_ALLOW_HTTP": str(plain).lower(), "max_retries": "3"}
        # Otherwise a token in the environment would be sent with another account's keys.
        return dict.fromkeys(os.environ.keys() & {"AWS_SESSION_TOKEN"}, "") | access | ours

    @cached_property
    def _files(self) -> Any:
        return DeltaStorageHandler(self.uri, self.settings)

    def table(self, version: int | None = None) -> DeltaTable | None:
        """The table as of `version`, or as it is now. None if there is none."""
        with suppress(TableNotFoundError):
            if not self._is_absent():
                return DeltaTable(self.uri, version, self.settings)
        return None

    def names(self, within: str = "") -> list[str]:
        """The paths of all the files under a folder of this one."""
        if self._is_absent():
            return []
        found = self._files.get_file_info_selector(fs.FileSelector(within, True, recursive=True))
        return [info.path for info in found if info.type == fs.FileType.File]

    def open(self, path: str) -> Any:
        """A seekable stream of a file; FileNotFoundError if it is missing."""
        return self._files.open_input_file(path)

    @contextmanager
    def creating(self, path: str) -> Iterator[Any]:
        """A stream for a new file, which is durable once the block has ended."""
        if self._local is None:
            assert self._remote is not None
            with self._remote.open_write(f"{self.location}/{path}") as upload:
                yield upload
            return
        (file := self._local / path).parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as stream:
            yield stream
        self.sync(path)

    def sync(self, path: str) -> None:
        """Make a file durable, and the folders above it. deltalake does not."""
        if self._local is not None:
            with (self._local / path).open("ab") as stream:
                sync_file(stream)
            for parent in Path(path).parents:
                sync_folder(self._local / parent)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            if self._local is None:
                self._files.delete_file(path)
            else:
                (self._local / path).unlink()

    def _is_absent(self) -> bool:
        """Asked about a local folder that is missing, deltalake may create it."""
        return self._local is not None and not os.path.lexists(self._local)


def log_entry(version: int) -> str:
    """The path of a commit."""
    return f"_delta_log/{version:020}.json"


def explain(error: BaseException) -> str | None:
    """One line for an error of deltalake's, or None for any other."""
    text = " ".join(re.sub(r"\x1b\[[\d;]*m|↳", "", str(error)).split())
    if advice := next((advice for sign, advice in _ADVICE.items() if sign in text), None):
        return advice
    return (
        text if isinstance(error, DeltaError) or re.search("Kernel error|Generic", text) else None
    )
