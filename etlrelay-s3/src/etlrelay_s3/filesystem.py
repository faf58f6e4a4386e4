"""Paths, listings and globs on S3."""

import io
import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, BinaryIO, cast

from etlrelay.security import PathValidationError
from etlrelay.storage import FileSystemError, Listed, Replaced
from etlrelay_s3.paths import ExactPath, matches, segments
from etlrelay_s3.records import INSIDE, NOTE, Records
from etlrelay_s3.service import Key, Service
from etlrelay_s3.staging import StagedObject, Staging
from etlrelay_s3.streams import Download, Upload

logger = logging.getLogger("etlrelay.storage.s3")

_WILDCARD = re.compile(r"[*?\[]")
_URL = re.compile(r"s3://([^/]*)/?(.*)", re.DOTALL)


class S3FileSystem:
    """A path is a URL, or is under `base_path` in `bucket`."""

    def __init__(self, service: Service, bucket: str | None, base_path: str) -> None:
        self._service, self._bucket, self._base_path = service, bucket, base_path
        self._known_records: dict[Key, Records] = {}
        self._staged_folders: set[str] = set()

    def guarantee(self, *, folder: bool, append: bool) -> str:
        """Only a single object changes in one step."""
        if not folder:
            return "uploaded unseen, then completed in one step: wholly old or wholly new"
        old = "" if append else ", beside old ones that are deleted last"
        return f"whole parts appear one by one{old}: after a crash the next run finishes that"

    def locate(self, path: str) -> str:
        return str(self._key(path))

    def access(self) -> dict[str, str]:
        return self._service.access()

    def open_read(self, path: str) -> BinaryIO:
        if (found := self._object(path)) is None:
            with suppress(PermissionError):
                self.is_folder(path)  # Only a listing tells of a missing bucket.
            raise FileSystemError(f"file not found: {self._key(path)} does not exist")
        return cast(BinaryIO, io.BufferedReader(Download(self._service, *found)))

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
        """Start staging `run`'s object at `path`. Nothing locks the path."""
        if append:
            raise OSError("an object cannot be appended to")
        return StagedObject(self._service, self._key(path), self._records(path), run)

    def stage_folder(self, path: str, run: str) -> Staging:
        if not self._key(path).name:
            raise OSError(f"{self._key(path)} is a whole bucket; name a folder inside it")
        self._records(path).update_signs()
        self._staged_folders.add(path)
        return self.stage_piece(path, run)

    def stage_piece(self, path: str, run: str) -> Staging:
        return Staging(self._service, self._key(path), self._records(path), run)

    def is_published(self, path: str, run: str) -> bool:
        """Whether any object that `run` sealed is visible."""
        if (shows := self.stage_piece(path, run).is_partly_visible()) is not None:
            return shows
        if self.is_folder(path):
            return True
        with suppress(PermissionError):  # Its markers could be read, so it is an empty folder.
            return self._object(path) is not None
        return False

    def complete(self, path: str, run: str, *, append: bool) -> None:
        self.complete_folder(path, run, None)

    def complete_folder(self, path: str, run: str, replaced: Replaced) -> None:
        """Publish what `run` sealed, or finish doing so."""
        self.stage_piece(path, run).commit(replaced)

    def discard(self, path: str, run: str) -> None:
        self.stage_piece(path, run).discard()
        self._service.close()

    def note_names(self, path: str) -> list[str]:
        """The names of the notes: hidden objects that the sink keeps for `path`."""
        (records := self._records(path)).require_signs()
        return [name.removeprefix(NOTE) for name in records.names(NOTE)]

    def read_note(self, path: str, name: str) -> bytes | None:
        return self._records(path).get(NOTE + name)

    def write_note(self, path: str, name: str, content: bytes | None) -> None:
        """Replace the note, or delete it if `content` is None."""
        if content is None:
            self._records(path).delete(NOTE + name)
        else:
            folder = path in self._staged_folders or path.endswith("/") or self.is_folder(path)
            self._records(path).put(NOTE + name, content, folder=folder)

    def is_folder(self, path: str) -> bool:
        """Whether any key is under `path/`, other than those of our own records."""
        try:
            for folder in map(_as_folder, self._spellings(path)):
                names = (item["Key"].removeprefix(folder.name) for item in self._listing(folder))
                if any(not name.startswith(INSIDE) for name in names):
                    return True
        except PermissionError as denial:
            self._require_object(path, denial)
        return False

    def all_files(self, path: str) -> list[str]:
        """Every object under the folder, except the empty ones that stand for folders."""
        folder = _as_folder(self._key(path))
        names = (item["Key"].removeprefix(folder.name) for item in self._service.listing(folder))
        return [name for name in names if name and not name.endswith("/")]

    def list_files(self, pattern: str) -> list[Listed]:
        """The object of that name; or else those under that folder, or that match that glob."""
        folder = not isinstance(pattern, ExactPath) and self.is_folder(pattern)
        try:
            found = self._object(pattern)
        except PermissionError:
            if not (folder or _WILDCARD.search(pattern)):
                raise
            found = None  # Rights on `sales/*` do not cover the key `sales`.
        # Some programs leave an empty object `data` to stand for the folder `data/`.
        if found and (found[1]["ContentLength"] or not folder):
            if folder:
                logger.warning("%s is an object; to read the folder, end the path with /", pattern)
            return [Listed(pattern, found[1]["ContentLength"], found[1]["ETag"])]
        if not (folder or _WILDCARD.search(pattern)):
            return []
        root = Key(self._key(pattern).bucket, "")
        shown, root = (str(root), root) if _URL.match(pattern) else ("", _as_folder(self._key("")))
        files: dict[str, Listed] = {}
        for key in self._spellings(pattern):
            for item in self._matching(key, folder=folder):
                path = ExactPath(shown + item["Key"].removeprefix(root.name))
                files[item["Key"]] = Listed(path, item["Size"], item["ETag"])
        return [files[name] for name in sorted(files)]

    def _require_object(self, path: str, denial: PermissionError) -> None:
        """An account that may not list can still read one object. Otherwise raise the denial."""
        if PurePosixPath(path).suffix and not (path.endswith("/") or _WILDCARD.search(path)):
            if self._object(path) is None:
                raise PermissionError(f"{self._key(path)} is not an object, and {denial}")
            return
        with suppress(PermissionError):
            # An empty object probably stands for a folder, whose rows would be missed.
            if (found := self._object(path)) and found[1]["ContentLength"]:
                return
        raise denial

    def _matching(self, key: Key, *, folder: bool) -> Iterator[Any]:
        start = _as_folder(key).name if folder else _WILDCARD.split(key.name)[0]
        depth = start.rfind("/") + 1
        wanted = ["**", "*"] if folder else segments(key.name[depth:])
        for item in self._listing(Key(key.bucket, start)):
            if not item["Key"].endswith("/") and matches(segments(item["Key"][depth:]), wanted):
                yield item

    def _listing(self, start: Key) -> Iterator[Any]:
        with suppress(FileNotFoundError):  # MinIO's answer for a prefix that it cannot hold.
            yield from self._service.listing(start)

    def _object(self, path: str) -> tuple[Key, Any] | None:
        """The key of the object at `path` and its HEAD response, or None."""
        for key in () if path.endswith("/") else self._spellings(path):
            if (head := self._service.head(key)) is not None:
                return key, head
        return None

    def _spellings(self, path: str) -> list[Key]:
        """The keys to try: the path as written, then its normalised form if that differs."""
        tidy, url = self._key(path), _URL.fullmatch(path)
        if isinstance(path, ExactPath):
            return [tidy]
        written = url[2] if url else _as_folder(self._key("")).name + path.removeprefix("./")
        return list(dict.fromkeys([Key(tidy.bucket, written.rstrip("/")), tidy]))

    def _key(self, path: str) -> Key:
        url = _URL.fullmatch(path)
        bucket, name = url.groups() if url else (self._bucket, f"{self._base_path}/{path}")
        if not bucket or not re.fullmatch(r"[\w.-]+|.*\$\{\w+\}.*", bucket):
            raise PathValidationError("write it as s3://BUCKET/KEY, or give the storage a bucket")
        if self._bucket not in (None, bucket):
            raise PathValidationError(f"it is outside the storage's bucket, {self._bucket}")
        if isinstance(path, ExactPath):
            return Key(bucket, name if url else _as_folder(self._key("")).name + path)
        if ".." in (parts := segments(name)):
            raise PathValidationError('a key cannot have ".." in it')
        return Key(bucket, "/".join(parts))

    def _records(self, path: str) -> Records:
        key = self._key(path)
        return self._known_records.setdefault(key, Records(self._service, key))


def _as_folder(key: Key) -> Key:
    return Key(key.bucket, key.name and f"{key.name}/")
