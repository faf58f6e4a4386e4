"""Decoding a file's rejected records again, for a replay."""

from collections.abc import Sequence
from contextlib import ExitStack
from difflib import SequenceMatcher

import pyarrow as pa

from etlrelay.core import TabularReader
from etlrelay.core.scanning import records_of
from etlrelay.plugins import Chunk, DecodesMessages, ReadRequest, RedecodesRecords
from etlrelay.storage import FileSystem, FileSystemError
from etlrelay_files.compression import DecompressingReader

_COMPARED = 500
"""How many characters of a record are compared with what the file has now."""


def redecoded(
    storage: FileSystem,
    path: str,
    reader: TabularReader,
    lines: Sequence[int],
    texts: pa.Array,
    request: ReadRequest,
) -> Chunk | None:
    """As `Redecodes.redecode`."""
    inner = reader.reader if isinstance(reader, DecompressingReader) else reader
    if isinstance(inner, DecodesMessages):
        return inner.messages(texts.cast(pa.binary()), request.contract)
    if not isinstance(inner, RedecodesRecords):
        return None
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(storage.open_read(path))
        except FileSystemError as error:
            raise ValueError(
                f"its header is needed, but {error}; put the file back, or write each input as a "
                "JSON object that has all of the columns"
            ) from error
        if isinstance(reader, DecompressingReader):
            stream = stack.enter_context(reader.plain(stream))
        chunk = inner.redecode(stream, lines, texts, request)
    if not _still_has(
        storage, path, reader, dict(zip(lines, texts.to_pylist(), strict=True)), request
    ):
        request.warn(f"{path} seems to have changed; its rows were read by its present header")
    return chunk


def _still_has(
    storage: FileSystem,
    path: str,
    reader: TabularReader,
    texts: dict[int, str],
    request: ReadRequest,
) -> bool:
    """Whether each line is like its text, which may have been mended."""
    with storage.open_read(path) as stream:
        for chunk in records_of(reader, stream, request):
            lines = chunk.origin["line"]().to_pylist()
            rows = [row for row, line in enumerate(lines) if line in texts]
            for row, raw in zip(
                rows, chunk.origin["raw"]().take(rows) if rows else (), strict=True
            ):
                pair = raw.as_py()[:_COMPARED], texts.pop(lines[row])[:_COMPARED]
                shared = SequenceMatcher(None, *pair, autojunk=False).get_matching_blocks()
                if 2 * sum(block.size for block in shared) < min(map(len, pair)):
                    return False
    return not texts
