"""Reading JSON."""

import shutil
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.concurrency import ordered_map
from etlrelay.contracts import Contract, Field, Spelling, conform, match_names
from etlrelay.core import Batch, ReaderError
from etlrelay.core.scanning import Chunk, ReadRequest
from etlrelay.core.violations import bad_rows, describe_row
from etlrelay.diagnostics import quoted
from etlrelay_json.inference import arrow_type, block_kinds, widen
from etlrelay_json.parser import parse, parse_record
from etlrelay_json.records import Block, array_blocks, line_blocks, utf8_chunks

BLOCK_SIZE = 2 * 1024 * 1024
_SPELLING = Spelling(base64=True)
_SAMPLE_BYTES = 16_384


class JsonReader:
    """Reads objects as rows: one from each line if `lines`, or else the items of an array."""

    def __init__(
        self, *, lines: bool = True, path: str | None = None, block_size: int = BLOCK_SIZE
    ) -> None:
        self.lines, self.path = lines, path
        self.block_size = block_size

    def read(self, stream: BinaryIO) -> Generator[Batch, None, None]:
        """Give the rows, in types that hold for the whole file. A bad record is a ReaderError."""
        with closing(self.records(stream, ReadRequest())) as chunks:
            for chunk in chunks:
                if (bad := bad_rows(chunk.violations)) is not None:
                    row = pc.indices_nonzero(bad)[0].as_py()
                    fault = describe_row(chunk.table, chunk.violations, row)
                    raise ReaderError(f"line {chunk.origin['line']()[row]}: {fault}")
                if chunk.table.num_rows:
                    yield Batch(chunk.table)

    def records(self, stream: BinaryIO, request: ReadRequest) -> Generator[Chunk, None, None]:
        """Give every record, bad ones too. Without a contract the stream is read twice."""
        with ExitStack() as stack:
            if request.contract is None:
                stream = stream if stream.seekable() else stack.enter_context(_copy_of(stream))
                decode = partial(_in_inferred_types, self._infer(stream))
            blocks = self._blocks(stream)
            first = next(blocks, Block(b"", []))
            if request.contract is not None:
                decode = partial(_for_contract, _as_spelt_in(first, request.contract))
            elif not self.lines and len(first.lines) == 1 and not self.path:
                _suggest_path(first, request)
            yield from ordered_map(decode, chain([first], blocks))

    def _blocks(self, stream: BinaryIO) -> Iterator[Block]:
        chunks = utf8_chunks(stream, self.block_size)
        return (
            line_blocks(chunks) if self.lines else array_blocks(chunks, self.block_size, self.path)
        )

    def _infer(self, stream: BinaryIO) -> Contract:
        start = stream.tell()
        with closing(ordered_map(block_kinds, self._blocks(stream))) as found:
            kinds: dict[str, Any] = reduce(widen, found, {})
        stream.seek(start)
        if not kinds:
            for line, _ in (one for block in self._blocks(stream) for one in block.records()):
                hint = "; for an array, set format: json" if self.lines else ""
                raise ReaderError(f"line {line}: no record is a JSON object with a field{hint}")
            stream.seek(start)
        return Contract(
            "",
            tuple(
                Field.of(name, pa.null() if kind == "null" else arrow_type(kind))
                for name, kind in kinds.items()
            ),
        )


def _copy_of(stream: BinaryIO) -> BinaryIO:
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return cast(BinaryIO, copy)


def _as_spelt_in(block: Block, contract: Contract) -> Contract:
    spelt = match_names(contract.names, list(_some_keys(block)))
    fields = (replace(field, name=spelt.get(field.name, field.name)) for field in contract.fields)
    return Contract(contract.name, tuple(fields))


def _suggest_path(block: Block, request: ReadRequest) -> None:
    for key, value in _some_keys(block).items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            request.notify(
                f"the document is one row; for the rows in {quoted(key)}, set the option path"
            )


def _for_contract(contract: Contract, block: Block) -> Chunk:
    table, violations = parse(block, contract)
    skipped = [name for name in _some_keys(block) if name not in contract.names]
    return Chunk(table, violations, _origin(block), _SPELLING, skipped, textual=True)


def _in_inferred_types(contract: Contract, block: Block) -> Chunk:
    table, violations = parse(block, contract)
    return Chunk(*conform(table, contract, _SPELLING, violations), _origin(block), textual=True)


def _some_keys(block: Block) -> dict[str, Any]:
    """The keys of the block's first records. Finding those of all would take as long as reading."""
    keys: dict[str, Any] = {}
    for text in block.data[: block.data.find(b"\n", _SAMPLE_BYTES) + 1 or None].split(b"\n"):
        with suppress(ValueError):
            keys |= parse_record(text)
    return keys


def _origin(block: Block) -> dict[str, Any]:
    records = cache(block.records)
    return {
        "line": lambda: pa.array([line for line, _ in records()], pa.int64()),
        "raw": lambda: pa.array(
            [text.decode(errors="backslashreplace") for _, text in records()], pa.string()
        ),
    }
