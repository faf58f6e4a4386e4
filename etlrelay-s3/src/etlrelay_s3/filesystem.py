"""Paths, listings and globs on S3."""

import io
import re
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatchcase
from typing import Any, BinaryIO, cast

from etlrelay.security import PathValidationError
from etlrelay.storage import FileSystemError, Listed, Replaced
from etlrelay_s3.service import Key, Service
from etlrelay_s3.staging import StagedObject, Staging, sibling
from etlrelay_s3.streams import Download, Upload

_URL = re.compile(r"s3://([^/]*)/?(.*)", re.DOTALL)


class S3FileSystem:
    """A path is a URL, or is under `base_path` in `bucket`."""

    def __init__(self, service: Service, bucket: str | None, base_path: str) -> None:
        self._service, self._bucket, self._base_path = service, bucket, base_path

    def guarantee(self, *, folder: bool, append: bool) -> str:
        """Only a single object changes in one step."""
        if not folder:
            return "uploaded unseen, then completed in one step: wholly old or wholly new"
        old = "" if append else ", beside old ones that are deleted last"
        return f"whole parts appear one by one{old}: after a crash the next run finishes that"

    def locate(self, path: str) -> str:
        """Its URL."""
        return str(self._key(path))

    def open_read(self, path: str) -> BinaryIO:
        """FileSystemError if it is not there."""
        key = self._key(path)
        if (head := self._service.head(key)) is None:
            self.is_folder(path)  # Only a listing tells of a missing bucket.
            raise FileSystemError(f"file not found: {key} does not exist")
        return cast(BinaryIO, io.BufferedReader(Download(self._service, key, head)))

    def open_write(self, path: str) -> BinaryIO:
        """The object appears when the stream is closed."""
        key = self._key(path)

        def complete(sent: Any) -> None:
            upload = {"UploadId": sent["id"], "MultipartUpload": {"Parts": sent["parts"]}}
            self._service.call("complete_multipart_upload", key, **upload)
            self._service.close()

        return cast(BinaryIO, Upload(self._service, key, "", complete))

    @contextmanager
    def open_atomic(self, path: str) -> Iterator[BinaryIO]:
        """The object appears if the block succeeds."""
        with closing(self.stage(path, secrets.token_hex(8), append=False)) as staged:
            yield staged.stream
            staged.seal()
            try:
                staged.commit()
            finally:
                staged.discard()

    def stage(self, path: str, run: str, *, append: bool) -> StagedObject:
        """Start `run`'s content for `path`. Nothing locks it."""
        if append:
            raise OSError("an object cannot be appended to")
        return StagedObject(self._service, self._key(path), run)

    def stage_folder(self, path: str, run: str) -> Staging:
        """Start `run`'s objects for the folder."""
        if not self._key(path).name:
            raise OSError(f"{self._key(path)} is a whole bucket; name a folder inside it")
        return self.stage_piece(path, run)

    def stage_piece(self, path: str, run: str) -> Staging:
        """Start a worker's objects."""
        return Staging(self._service, self._key(path), run)

    def is_published(self, path: str, run: str) -> bool:
        """Whether any of what `run` sealed shows."""
        shows = self.stage_piece(path, run).has_begun_to_show()
        if shows is None:
            return self._service.head(self._key(path)) is not None or self.is_folder(path)
        return shows

    def complete(self, path: str, run: str, *, append: bool) -> None:
        """Publish what `run` sealed."""
        self.complete_folder(path, run, None)

    def complete_folder(self, path: str, run: str, replaced: Replaced) -> None:
        """Publish what `run` sealed, or finish doing so."""
        self.stage_piece(path, run).commit(replaced)

    def discard(self, path: str, run: str) -> None:
        """Remove what `run` staged."""
        self.stage_piece(path, run).discard()
        self._service.close()

    def note_names(self, path: str) -> list[str]:
        """Those of the hidden objects that the sink keeps beside `path`."""
        start = self._note(path, "")
        return [one["Key"].removeprefix(start.name) for one in self._service.listing(start)]

    def read_note(self, path: str, name: str) -> bytes | None:
        """None if there is none."""
        key = self._note(path, name)
        with suppress(FileNotFoundError), self._service.explained(key):
            return bytes(self._service.call("get_object", key)["Body"].read())
        return None

    def write_note(self, path: str, name: str, content: bytes | None) -> None:
        """Replace it; or with None, remove it."""
        if content is None:
            self._service.call("delete_object", self._note(path, name))
        else:
            self._service.call("put_object", self._note(path, name), Body=content)

    def is_folder(self, path: str) -> bool:
        """Whether any key starts with it and a slash."""
        return next(self._service.listing(self._folder(path)), None) is not None

    def all_files(self, path: str) -> list[str]:
        """Every object under the folder, but for the empty ones that stand for folders."""
        folder = self._folder(path)
        names = (one["Key"].removeprefix(folder.name) for one in self._service.listing(folder))
        return [name for name in names if name and not name.endswith("/")]

    def list_files(self, pattern: str) -> list[Listed]:
        """The object of that name; or else those under that folder, or that match that glob."""
        key = self._key(pattern)
        if (head := self._service.head(key)) is not None:
            return [Listed(pattern, head["ContentLength"], head["ETag"])]
        if self.is_folder(pattern):
            start, wanted = self._folder(pattern).name, ["**", "*"]
        else:
            start = re.split(r"[*?\[]", key.name)[0]
            wanted = key.name[start.rfind("/") + 1 :].split("/")
        root = Key(key.bucket, "") if _URL.match(pattern) else self._folder("")
        shown, found = str(root) * bool(_URL.match(pattern)), []
        for one in self._service.listing(Key(key.bucket, start)):
            if _matches(one["Key"][start.rfind("/") + 1 :].split("/"), wanted):
                found.append(
                    Listed(shown + one["Key"].removeprefix(root.name), one["Size"], one["ETag"])
                )
        return found

    def _key(self, path: str) -> Key:
        url = _URL.fullmatch(path)
        bucket, name = url.groups() if url else (self._bucket, f"{self._base_path}/{path}")
        if not bucket or not re.fullmatch(r"[\w.-]+|.*\$\{\w+\}.*", bucket):
            raise PathValidationError("write it as s3://BUCKET/KEY, or give the storage a bucket")
        if self._bucket not in (None, bucket):
            raise PathValidationError(f"it is outside the storage's bucket, {self._bucket}")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if ".." in parts:
            raise PathValidationError('a key cannot have ".." in it')
        return Key(bucket, "/".join(parts))

    def _note(self, path: str, name: str) -> Key:
        return sibling(self._key(path), f"note.{name}")

    def _folder(self, path: str) -> Key:
        key = self._key(path)
        return Key(key.bucket, key.name and f"{key.name}/")


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As a local glob: `**` goes down folders, and nothing hidden is matched by a wildcard."""
    if not parts or not pattern:
        return not parts and pattern in ([], ["**"])
    visible = bool(parts[0]) and (not parts[0].startswith(".") or pattern[0].startswith("."))
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or (visible and _matches(parts[1:], pattern))
    return visible and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
