"""Decoding a file's rejected records again, for a replay."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts import Contract, Field
from etlrelay.core import TabularReader
from etlrelay.core.scanning import records_of
from etlrelay.plugins import Chunk, DecodesMessages, ReadRequest, RedecodesRecords
from etlrelay.storage import FileSystem, FileSystemError
from etlrelay_files.compression import DecompressingReader

Cells = tuple[str | None, ...] | None
"""A record as text; None if it is malformed."""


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
    assert request.contract is not None

    def decoded(contract: Contract) -> Chunk:
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(storage.open_read(path))
            except FileSystemError as error:
                raise ValueError(
                    f"its header is needed, but {error}; put the file back, or write each input "
                    "as a JSON object that has all of the columns"
                ) from error
            if isinstance(reader, DecompressingReader):
                stream = stack.enter_context(reader.plain(stream))
            return inner.redecode(stream, lines, texts, replace(request, contract=contract))

    chunk = decoded(request.contract)
    names = [*chunk.table.column_names, *chunk.skipped]
    as_text = Contract("", tuple(Field.of(name, pa.string()) for name in names))
    if len(names) > 1:
        mended = dict(zip(lines, _cells(decoded(as_text)), strict=True))
        with storage.open_read(path) as stream:
            if not _still_has(records_of(reader, stream, ReadRequest(as_text)), mended):
                request.warn("it seems to have changed since, or else most of a row was mended")
    return chunk


def _cells(chunk: Chunk) -> list[Cells]:
    rows = zip(*(column.to_pylist() for column in chunk.table.columns), strict=True)
    return [row if any(row) else None for row in rows]


def _still_has(chunks: Iterable[Chunk], mended: dict[int, Cells]) -> bool:
    """Whether each of these lines is there, and could be what its record was mended from."""
    for chunk in chunks:
        lines = chunk.origin["line"]()
        is_ours = pc.is_in(lines, pa.array(mended, pa.int64()))
        for line, cells in zip(lines.filter(is_ours), _cells(chunk.only(is_ours)), strict=True):
            if not _resembles(cells, mended.pop(line.as_py())):
                return False
    return not mended


def _resembles(found: Cells, mended: Cells) -> bool:
    """At least half of the cells are the same, and none has moved to another column."""
    if found is None or mended is None:
        return True
    differing = [(old, new) for old, new in zip(found, mended, strict=True) if old != new]
    has_moved = any(new and new in (old for old, _ in differing) for _, new in differing)
    return 2 * len(differing) <= len(found) and not has_moved
