"""Staging on S3: uploads that are sent in full, and completed only to publish them.

Beside the destination, small objects whose names start with `.etlrelay-HASH.RUN.` keep track:

- `upload-ID` names an upload, so that one which a dead process left can be aborted.
- `ready` lists the uploads to complete.
"""

import hashlib
import json
import secrets
import tempfile
from contextlib import suppress
from typing import IO, Any, BinaryIO, cast

from etlrelay.concurrency import ordered_map
from etlrelay.storage import Replaced
from etlrelay_s3.service import Key, Service
from etlrelay_s3.streams import RUN, Upload

FORMAT_VERSION = 1


def sibling(target: Key, ending: str) -> Key:
    """One of the hidden objects beside `target`."""
    parent, _, name = target.name.rpartition("/")
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    return Key(target.bucket, parent) / f".etlrelay-{digest}.{ending}"


class Staging:
    """What `run` has for `target`: a stage of a file or a folder, or a worker's piece of one."""

    def __init__(self, service: Service, target: Key, run: str) -> None:
        self._service, self._target, self._run = service, target, run
        self._markers = sibling(target, f"{run}.")
        self._uploads: dict[str, Any] = {}
        self._streams: list[Upload] = []
        self._sealed = False

    def create(self, path: str) -> BinaryIO:
        """Start the object at `path` within the target, or the target itself."""
        key = self._target / path
        upload = Upload(self._service, key, self._run, lambda sent: self.adopt([sent]))
        self._streams.append(upload)
        self._put(f"upload-{secrets.token_hex(8)}", {"key": key.name, "id": upload.id})
        return cast(BinaryIO, upload)

    def scratch(self) -> IO[bytes]:
        """A local file with no name."""
        return tempfile.TemporaryFile()

    def receipt(self) -> list[Any]:
        """The uploads that have been sent in full."""
        return list(self._uploads.values())

    def adopt(self, receipt: list[Any]) -> None:
        """Count those uploads as ours."""
        self._uploads |= {one["key"]: one for one in receipt}

    def seal(self) -> None:
        """Write down what is to be completed."""
        self._put("ready", {"uploads": self.receipt()})
        self._sealed = True

    def commit(self, replaced: Replaced = None) -> None:
        """Publish what was sealed. If this is cut short, it can be done again."""
        if (uploads := self._ready()) is None:
            if self._sealed and not all(map(self._shows, self.receipt())):
                raise OSError("another run of this pipeline has discarded what this one staged")
            return
        list(ordered_map(self._complete, uploads))
        if replaced is not None and not uploads:
            self._put("ready", {"uploads": [], "deleting": True})  # No new object tells of it.
        if replaced is not None:
            start, new = f"{self._target.name}/", {one["key"] for one in uploads}
            names = (one["Key"] for one in self._service.listing(Key(self._target.bucket, start)))
            old = [name for name in names if name not in new and replaced(name.removeprefix(start))]
            list(ordered_map(self._delete, old))
        self._delete(self._markers.name + "ready")

    def has_begun_to_show(self) -> bool | None:
        """None if nothing is sealed, as after a whole commit."""
        try:
            ready = self._get(self._markers.name + "ready")
        except FileNotFoundError:
            return None
        return bool(ready.get("deleting")) or any(map(self._shows, ready["uploads"]))

    def discard(self) -> None:
        """Abort the uploads that were not completed, and remove the markers."""

        def remove(name: str) -> None:
            with suppress(FileNotFoundError):
                if "id" in (upload := self._get(name)):
                    key = Key(self._target.bucket, upload["key"])
                    self._service.call("abort_multipart_upload", key, UploadId=upload["id"])
            self._delete(name)

        list(ordered_map(remove, [one["Key"] for one in self._service.listing(self._markers)]))

    def close(self) -> None:
        """Drop the uploads, unless they were sealed. What cannot be dropped now is later."""
        with suppress(OSError):
            for stream in self._streams:
                stream.abandon()
            if not self._sealed:
                self.discard()
        self._service.close()

    def _complete(self, upload: Any) -> None:
        key, parts = Key(self._target.bucket, upload["key"]), {"Parts": upload["parts"]}
        try:
            self._service.call(
                "complete_multipart_upload", key, UploadId=upload["id"], MultipartUpload=parts
            )
        except FileNotFoundError:
            if not self._shows(upload):
                raise OSError(f"the staged upload for {key} has been aborted") from None

    def _shows(self, upload: Any) -> bool:
        head = self._service.head(Key(self._target.bucket, upload["key"]))
        metadata = {name.lower(): value for name, value in (head or {}).get("Metadata", {}).items()}
        return metadata.get(RUN) == self._run

    def _ready(self) -> list[Any] | None:
        try:
            return list(self._get(self._markers.name + "ready")["uploads"])
        except FileNotFoundError:
            return None

    def _put(self, ending: str, content: dict[str, Any]) -> None:
        body = json.dumps({"format_version": FORMAT_VERSION, **content}).encode()
        self._service.call(
            "put_object", Key(self._target.bucket, self._markers.name + ending), Body=body
        )

    def _get(self, name: str) -> dict[str, Any]:
        key = Key(self._target.bucket, name)
        with self._service.explained(key):
            content: dict[str, Any] = json.load(self._service.call("get_object", key)["Body"])
        if content["format_version"] != FORMAT_VERSION:
            raise OSError(f"a later ETLRelay wrote {key}; upgrade")
        return content

    def _delete(self, name: str) -> None:
        self._service.call("delete_object", Key(self._target.bucket, name))


class StagedObject(Staging):
    """The stage of a single object."""

    def __init__(self, service: Service, target: Key, run: str) -> None:
        super().__init__(service, target, run)
        self.stream = self.create("")

    def adopt(self, receipt: list[Any]) -> None:
        """A worker's upload takes the place of our own."""
        self._streams[0].abandon()
        super().adopt(receipt)

    def seal(self) -> None:
        """Send the rest first."""
        self.stream.close()
        super().seal()
