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
    """`path` without its compression suffix, and that suffix's codec, if it has one."""
    ending = PurePosixPath(path).suffix
    codec = CODECS.get(ending.lower())
    return (path.rstrip("/").removesuffix(ending), codec) if codec else (path, None)


@dataclass(frozen=True)
class DecompressingReader:
    """Decompresses for `reader`. With `random_access`, into a temporary file first."""

    reader: TabularReader
    codec: str
    random_access: bool = False

    def read(self, stream: BinaryIO) -> Iterator[Batch]:
        with self.plain(stream) as plain:
            yield from self.reader.read(plain)

    def records(self, stream: BinaryIO, request: ReadRequest) -> Iterator[Chunk]:
        with self.plain(stream) as plain:
            yield from records_of(self.reader, plain, request)

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A copy whose reader infers types from the first block, if the reader supports that."""
        if isinstance(self.reader, Guesses):
            return replace(self, reader=self.reader.guessing(announce))
        return self

    @contextmanager
    def plain(self, stream: BinaryIO) -> Iterator[BinaryIO]:
        """`stream` as `reader` gets it."""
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
        self.writer.write(batches, cast(BinaryIO, plain := _Compressed(stream, self.codec)))
        plain.finish()


class _UnclosedStream(io.RawIOBase):
    """Keeps the caller's stream open, since Arrow closes any stream that it wraps."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._stream.read(size)


class _Decompressed(io.RawIOBase):
    """Seeks backwards by restarting, which is enough for a reader that takes two passes."""

    def __init__(self, stream: BinaryIO, codec: str) -> None:
        self._stream, self._codec = stream, codec
        self._start = stream.tell() if stream.seekable() else 0
        self._open()

    def _open(self) -> None:
        source = pa.PythonFile(_UnclosedStream(self._stream), "r")
        self._plain = pa.CompressedInputStream(source, self._codec)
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
            message = f"it is not {self._codec} data, or is damaged or cut short: {error}"
            raise OSError(message) from None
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
