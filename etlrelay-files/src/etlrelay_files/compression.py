"""`.gz` and `.zst` around any format."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, BinaryIO, Self, cast

import pyarrow as pa

from etlrelay.core import Guesses, TabularReader, TabularWriter
from etlrelay.core.scanning import records_of
from etlrelay.plugins import Batch, Chunk, ReadRequest

CODECS = {".gz": "gzip", ".zst": "zstd"}
_SKIP_BYTES = 1024 * 1024


def split_codec(path: str) -> tuple[str, str | None]:
    """`path` without its ending of compression, and the codec that the ending stands for."""
    ending = PurePosixPath(path).suffix
    codec = CODECS.get(ending.lower())
    return (path.rstrip("/").removesuffix(ending), codec) if codec else (path, None)


@dataclass(frozen=True)
class DecompressingReader:
    """Gives `reader` the plain bytes. For `random_access` they go through a temporary file."""

    reader: TabularReader
    codec: str
    random_access: bool = False

    def read(self, stream: BinaryIO) -> Iterator[Batch]:
        """As the reader's own."""
        with self._plain(stream) as plain:
            yield from self.reader.read(plain)

    def records(self, stream: BinaryIO, request: ReadRequest) -> Iterator[Chunk]:
        """As the reader's own."""
        with self._plain(stream) as plain:
            yield from records_of(self.reader, plain, request)

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A twin whose reader guesses, if it is one that can."""
        if isinstance(self.reader, Guesses):
            return replace(self, reader=self.reader.guessing(announce))
        return self

    @contextmanager
    def _plain(self, stream: BinaryIO) -> Iterator[BinaryIO]:
        plain = cast(BinaryIO, _Decompressed(stream, self.codec))
        if not self.random_access:
            yield plain
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(plain, copy, _SKIP_BYTES)
            copy.seek(0)
            yield cast(BinaryIO, copy)


@dataclass(frozen=True)
class CompressingWriter:
    """Compresses what `writer` writes."""

    writer: TabularWriter
    codec: str

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """As the writer's own."""
        self.writer.write(batches, cast(BinaryIO, plain := _Compressed(stream, self.codec)))
        plain.finish()


class _Borrowed(io.RawIOBase):
    """Arrow closes what it wraps, but the stream is the caller's."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._stream.read(size)


class _Decompressed(io.RawIOBase):
    """Goes back by starting again, which is enough for a reader that takes two passes."""

    def __init__(self, stream: BinaryIO, codec: str) -> None:
        self._stream, self._codec = stream, codec
        self._start = stream.tell() if stream.seekable() else 0
        self._open()

    def _open(self) -> None:
        self._plain = pa.CompressedInputStream(
            pa.PythonFile(_Borrowed(self._stream), "r"), self._codec
        )
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._stream.seekable()

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        try:
            data: bytes = self._plain.read(size if size >= 0 else None)
        except OSError as error:
            if error.errno:
                raise
            raise OSError(
                f"it is not {self._codec} data, or is damaged or cut short: {error}"
            ) from None
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            raise io.UnsupportedOperation("the end of a compressed stream is not known")
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if target < self._position:
            self._stream.seek(self._start)
            self._open()
        while self._position < target and self.read(min(_SKIP_BYTES, target - self._position)):
            pass
        return self._position


class _Compressed(io.RawIOBase):
    """Writes a frame for each few megabytes. Both codecs read such frames as one stream."""

    _FRAME_BYTES = 4 * 1024 * 1024

    def __init__(self, stream: BinaryIO, codec: str) -> None:
        # Arrow's default level for gzip is the slowest; 6 is gzip's own.
        self._stream, self._codec = stream, pa.Codec(codec, 6 if codec == "gzip" else None)
        self._pending, self._position = bytearray(), 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        self._pending += data
        self._position += (size := memoryview(data).nbytes)
        if len(self._pending) >= self._FRAME_BYTES:
            self.finish()
        return size

    def finish(self) -> None:
        self._stream.write(self._codec.compress(bytes(self._pending), asbytes=True))
        self._pending.clear()
