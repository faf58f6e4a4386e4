"""Objects as streams, in bounded memory."""

import base64
import hashlib
import io
from collections.abc import Callable
from functools import partial
from typing import Any

from etlrelay_arrow.concurrency import Background
from etlrelay_s3.service import Key, Service

PART_BYTES = 8 * 1024 * 1024
RUN = "etlrelay-run"
"""In an object's metadata: the run that wrote it."""
SIGNS = "etlrelay-signs"
"""In an object's metadata: a flag that its run left the signs described in `records`."""

_MIN_READ_BYTES, _TRIES = 256 * 1024, 3


class Download(io.RawIOBase):
    """Reads one version of an object in ranges, which grow while reading is sequential."""

    def __init__(self, service: Service, key: Key, head: Any) -> None:
        self._service, self._key = service, key
        self._size, self._tag = head["ContentLength"], head["ETag"]
        self._at = self._start = 0
        self._data = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, self._size)[whence], 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        if not 0 <= self._at - self._start < len(self._data):
            straight = self._at == self._start + len(self._data)
            ahead = min(2 * len(self._data), PART_BYTES) if straight else 0
            self._data = self._fetch(max(len(buffer), ahead, _MIN_READ_BYTES))
            self._start = self._at
        piece = memoryview(self._data)[self._at - self._start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._at += len(piece)
        return len(piece)

    def close(self) -> None:
        self._service.close()
        super().close()

    def _fetch(self, length: int, tries: int = _TRIES) -> bytes:
        end = min(self._at + length, self._size)
        span = f"bytes={self._at}-{end - 1}"
        answer = self._service.call("get_object", self._key, Range=span, IfMatch=self._tag)
        if answer.get("ContentLength", end - self._at) != end - self._at:
            answer["Body"].close()
            raise OSError(f"the server did not send the range of {self._key} that was asked for")
        try:  # botocore tries a request again, but not the reading of its body.
            with self._service.explained("get_object", self._key):
                return bytes(answer["Body"].read())
        except OSError:
            if tries == 1:
                raise
            return self._fetch(length, tries - 1)


class Upload(io.RawIOBase):
    """A multipart upload. Closing sends the last part, and calls `sent` with the list of parts."""

    def __init__(self, service: Service, key: Key, run: str, sent: Callable[[Any], None]) -> None:
        self._service, self._key, self._sent = service, key, sent
        self._buffer, self._parts, self._length = bytearray(), list[dict[str, Any]](), 0
        self._background, self._count, self._abandoned = Background(), 0, True
        metadata = {RUN: run, SIGNS: "1"}
        self.id = service.call("create_multipart_upload", key, Metadata=metadata)["UploadId"]
        self._abandoned = False

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._length

    def write(self, data: Any) -> int:
        """Send each part while the next is being filled."""
        left = memoryview(data).cast("B")
        self._length += (length := len(left))
        while left:
            # An upload has at most 10,000 parts, so they grow.
            room = PART_BYTES * (1 + self._count // 500) - len(self._buffer)
            self._buffer += left[:room]
            if len(left) >= room:
                self._send()
            left = left[room:]
        return length

    def abandon(self) -> None:
        """Close the stream without sending the buffered bytes."""
        self._abandoned = True
        self.close()

    def close(self) -> None:
        """The object stays invisible until the upload is completed."""
        if self.closed:
            return
        super().close()
        try:
            if not self._abandoned and (self._buffer or not self._count):
                self._send()
        finally:
            self._background.close()
        if not self._abandoned and len(self._parts) == self._count:
            self._sent({"key": self._key.name, "id": self.id, "parts": self._parts})

    def __del__(self) -> None:
        """Do nothing: the base class would close, and so finish, an upload that was dropped."""

    def _send(self) -> None:
        self._count += 1
        data, self._buffer = bytes(self._buffer), bytearray()
        self._background.submit(partial(self._put, self._count, data))

    def _put(self, number: int, data: bytes) -> None:
        digest = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        part = {"UploadId": self.id, "PartNumber": number, "Body": data, "ContentMD5": digest}
        tag = self._service.call("upload_part", self._key, **part)["ETag"]
        self._parts.append({"PartNumber": number, "ETag": tag})
