"""The framing of a file: a header, and blocks of records that each end with the same marker.

fastavro's own reader ignores the checksum of a Snappy block, and takes a file that ends within a
block's count for complete.
"""

import bz2
import io
import lzma
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal

import fastavro
import pyarrow as pa

from etlrelay.plugins import ReaderError

Compression = Literal["snappy", "deflate", "zstd", "bzip2", "xz", "none"]

_MAGIC, _MARKER_BYTES = b"Obj\x01", 16
_LARGEST_BLOCK = 256 * 1024 * 1024
_METADATA = {"type": "map", "values": "bytes"}
_NAMES = {"zstd": "zstandard", "none": "null"}


def long(number: int) -> bytes:
    """`number` as Avro encodes it."""
    fastavro.schemaless_writer(buffer := io.BytesIO(), "long", number)
    return buffer.getvalue()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _from_snappy(block: bytes, most: int) -> bytes:
    zigzag: Any = fastavro.schemaless_reader(io.BytesIO(block), "long")  # Snappy's is unsigned.
    if (size := (zigzag << 1) ^ (zigzag >> 63)) >= most:
        raise ValueError(_TOO_LARGE)
    data: bytes = pa.decompress(block[:-4], size, "snappy", asbytes=True)
    if _checksum(data) != block[-4:]:
        raise ValueError("its checksum is wrong")
    return data


_TOO_LARGE = f"it is larger than the limit of {_LARGEST_BLOCK // 2**20} MB"
_DECOMPRESS: dict[str, Callable[[bytes, int], bytes]] = {
    "null": lambda block, _: block,
    "snappy": _from_snappy,
    "deflate": lambda block, most: zlib.decompressobj(-zlib.MAX_WBITS).decompress(block, most),
    "zstandard": lambda block, most: pa.input_stream(pa.py_buffer(block), "zstd").read(most),
    "bzip2": lambda block, most: bz2.BZ2Decompressor().decompress(block, most),
    "xz": lambda block, most: lzma.LZMADecompressor().decompress(block, most),
}
_COMPRESS: dict[Compression, Callable[[bytes], bytes]] = {
    "none": lambda data: data,
    "snappy": lambda data: pa.compress(data, "snappy", asbytes=True) + _checksum(data),
    "deflate": lambda data: zlib.compress(data, wbits=-zlib.MAX_WBITS),
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
}


class BlockReader:
    """Reads the header at once. Iterating gives each block's number of records, and its bytes."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        if stream.read(len(_MAGIC)) != _MAGIC:
            raise ReaderError("it is not an Avro file; check its format")
        with damage_in("its header"):
            metadata: Any = fastavro.schemaless_reader(stream, _METADATA)
            self.schema: str = metadata["avro.schema"].decode()
            codec, self._marker = metadata.get("avro.codec", b"null").decode(), self._read(16)
        if codec not in _DECOMPRESS:
            raise ReaderError(f"its codec is {codec}; use one of {', '.join(_DECOMPRESS)}")
        self._decompress = _DECOMPRESS[codec]

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        before = 0
        while first := self._stream.read(1):
            with damage_in(f"the block after record {before:,}"):
                count, size = self._long(first), self._long(self._read(1))
                if not (count >= 0 and 0 <= size <= _LARGEST_BLOCK):
                    raise ValueError(_TOO_LARGE)
                block = self._read(size)
                if self._read(_MARKER_BYTES) != self._marker:
                    raise ValueError("it does not end with the file's marker")
                if len(data := self._decompress(block, _LARGEST_BLOCK + 1)) > _LARGEST_BLOCK:
                    raise ValueError(_TOO_LARGE)
            yield count, data
            before += count

    def _long(self, start: bytes) -> int:
        while start[-1] & 0x80 and len(start) < 10:
            start += self._read(1)
        number: Any = fastavro.schemaless_reader(io.BytesIO(start), "long")
        return int(number)

    def _read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise EOFError
        return data


@contextmanager
def damage_in(part: str) -> Iterator[None]:
    """Raise ReaderError for whatever damaged bytes make the libraries raise."""
    try:
        yield
    except EOFError:
        raise ReaderError(f"{part} is cut short; get the whole file") from None
    except (ValueError, LookupError, OverflowError, OSError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ReaderError(f"{part} is damaged: {error}") from None


class BlockWriter:
    """Writes the header at once."""

    def __init__(self, stream: BinaryIO, schema: str, compression: Compression) -> None:
        self._stream, self._compress = stream, _COMPRESS[compression]
        self._marker = secrets.token_bytes(_MARKER_BYTES)
        codec = _NAMES.get(compression, compression)
        stream.write(_MAGIC)
        metadata = {"avro.schema": schema.encode(), "avro.codec": codec.encode()}
        fastavro.schemaless_writer(stream, _METADATA, metadata)
        stream.write(self._marker)

    def write(self, count: int, data: bytes) -> None:
        """Add a block of `count` encoded records."""
        block = self._compress(data)
        self._stream.write(long(count) + long(len(block)) + block + self._marker)
