"""Staging on S3: uploads that are sent in full, and completed only to publish them.

Among the destination's `Records`, markers whose names start with `RUN.` keep track:

- `upload-ID` names an upload, so that one which a dead process left can be aborted.
- `ready` lists the uploads to complete.
"""

import json
import secrets
import tempfile
from contextlib import suppress
from typing import IO, Any, BinaryIO, cast

from etlrelay.storage import Replaced
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_s3.records import INSIDE, READY, Records
from etlrelay_s3.service import Key, Service, metadata_of
from etlrelay_s3.streams import RUN, Upload

FORMAT_VERSION = 1


class Staging:
    """What `run` has staged for `target`: a file, a folder, or a worker's piece of either."""

    def __init__(self, service: Service, target: Key, records: Records, run: str) -> None:
        self._service, self._target, self._run = service, target, run
        self._records = records
        self._uploads: dict[str, Any] = {}
        self._streams: list[Upload] = []
        self._sealed, self._is_folder = False, True

    def create(self, path: str) -> BinaryIO:
        """Start the object at `path` within the target, or the target itself."""
        key, self._is_folder = self._target / path, bool(path)
        upload = Upload(self._service, key, self._run, lambda sent: self.adopt([sent]))
        self._streams.append(upload)
        try:
            self._put(f"upload-{secrets.token_hex(8)}", {"key": key.name, "id": upload.id})
        except OSError:
            with suppress(OSError):  # With no marker, nothing else could find it.
                self._service.call("abort_multipart_upload", key, UploadId=upload.id)
            raise
        return cast(BinaryIO, upload)

    def scratch(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def receipt(self) -> list[Any]:
        """The uploads that have been sent in full."""
        return list(self._uploads.values())

    def adopt(self, receipt: list[Any]) -> None:
        """Take over the uploads in `receipt`."""
        self._uploads |= {upload["key"]: upload for upload in receipt}

    def seal(self) -> None:
        """Write the `ready` marker, which lists the uploads to complete."""
        self._put(READY, {"uploads": self.receipt()})
        self._sealed = True

    def commit(self, replaced: Replaced = None) -> None:
        """Publish what was sealed. If this is cut short, it can be done again."""
        if (ready := self._get(f"{self._run}.{READY}")) is None:
            if not self._sealed:
                self._records.require_signs(written=True)
            if self._sealed and not all(map(self._shows, self.receipt())):
                raise OSError("another run of this pipeline has discarded what this one staged")
            return
        list(ordered_map(self._complete, uploads := ready["uploads"]))
        if replaced is not None and not uploads:
            self._put(READY, {"uploads": [], "deleting": True})  # No new object would show this.
        if replaced is not None:
            start, new = f"{self._target.name}/", {upload["key"] for upload in uploads}
            keys = (item["Key"] for item in self._service.listing(Key(self._target.bucket, start)))
            others = (key for key in keys if not (key in new or key.startswith(start + INSIDE)))
            old = [Key(self._target.bucket, k) for k in others if replaced(k.removeprefix(start))]
            list(ordered_map(self._service.delete, old))
        self._records.delete(f"{self._run}.{READY}")

    def is_partly_visible(self) -> bool | None:
        """Whether the commit has begun to show; None if nothing is sealed, as after a commit."""
        if (ready := self._get(f"{self._run}.{READY}")) is None:
            return None
        return bool(ready.get("deleting")) or any(map(self._shows, ready["uploads"]))

    def discard(self) -> None:
        """Abort the uploads that were not completed, and remove the markers."""

        def remove(name: str) -> None:
            with suppress(FileNotFoundError):
                if "id" in (upload := self._get(name) or {}):
                    key = Key(self._target.bucket, upload["key"])
                    self._service.call("abort_multipart_upload", key, UploadId=upload["id"])
            self._records.delete(name)

        list(ordered_map(remove, self._records.names(f"{self._run}.")))

    def close(self) -> None:
        """Abort the uploads unless they were sealed. What fails now is cleaned up later."""
        with suppress(OSError):
            for stream in self._streams:
                stream.abandon()
            if not self._sealed:
                self.discard()
        self._service.close()

    def _complete(self, upload: Any) -> None:
        key = Key(self._target.bucket, upload["key"])
        arguments = {"UploadId": upload["id"], "MultipartUpload": {"Parts": upload["parts"]}}
        try:
            self._service.call("complete_multipart_upload", key, **arguments)
        except FileNotFoundError:
            if not self._shows(upload):
                raise OSError(f"the staged upload for {key} has been aborted") from None

    def _shows(self, upload: Any) -> bool:
        head = self._service.head(Key(self._target.bucket, upload["key"]))
        return metadata_of(head).get(RUN) == self._run

    def _put(self, ending: str, content: dict[str, Any]) -> None:
        body = json.dumps({"format_version": FORMAT_VERSION, **content}).encode()
        self._records.put(f"{self._run}.{ending}", body, folder=self._is_folder)

    def _get(self, name: str) -> dict[str, Any] | None:
        if (body := self._records.get(name)) is None:
            return None
        content: dict[str, Any] = json.loads(body)
        if content["format_version"] != FORMAT_VERSION:
            raise OSError(f"a later ETLRelay wrote {self._records.key(name)}; upgrade")
        return content


class StagedObject(Staging):
    """The stage of a single object."""

    def __init__(self, service: Service, target: Key, records: Records, run: str) -> None:
        super().__init__(service, target, records, run)
        self.stream = self.create("")

    def adopt(self, receipt: list[Any]) -> None:
        """A worker's upload takes the place of our own."""
        self._streams[0].abandon()
        super().adopt(receipt)

    def seal(self) -> None:
        """Send the last part before sealing."""
        self.stream.close()
        super().seal()
