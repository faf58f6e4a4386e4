"""Reading JSON."""

import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from copy import copy, deepcopy
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from typing import Any, BinaryIO, Self, cast

import pyarrow as pa

from etlrelay.contracts import Contract, Field, match_names
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Batch, Chunk, ReaderError, ReadRequest, strict_batches
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.contracts import conform
from etlrelay_arrow.spool import Spool
from etlrelay_json.inference import (
    add_columns,
    arrow_type,
    has_mixed_values,
    is_settled,
    json_notices,
    survey_block,
    within_limits,
)
from etlrelay_json.messages import as_block
from etlrelay_json.parser import first_values, parse
from etlrelay_json.records import Block, array_blocks, line_blocks, utf8_chunks
from etlrelay_json.spellings import SPELLING, decode_blocks, decode_message_strings

BLOCK_SIZE = 2 * 1024 * 1024
_NOT_PARSED = pa.table({})


class JsonReader:
    """Reads objects as rows: one from each line if `lines`, or else the items of an array."""

    def __init__(
        self, *, lines: bool = True, path: str | None = None, block_size: int = BLOCK_SIZE
    ) -> None:
        self.lines, self.path = lines, path
        self.block_size = block_size
        self._announce_guess: Callable[[], None] | None = None

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A copy that reads once, and fails if the first block's types do not hold to the end."""
        twin = copy(self)
        twin._announce_guess = announce
        return twin

    def read(self, stream: BinaryIO) -> Generator[Batch, None, None]:
        """Yield the rows, in types that fit the whole file. A bad record is a ReaderError."""
        with closing(self.records(stream, ReadRequest())) as chunks:
            yield from strict_batches(chunks, "line", label="line ")

    def records(self, stream: BinaryIO, request: ReadRequest) -> Generator[Chunk, None, None]:
        """Yield every record, bad ones too. Without a contract the stream is read twice."""
        if request.contract is None:
            yield from self._guessed(stream) or self.inferred(stream, request, {})
            return
        blocks = self._blocks(stream)
        first = next(blocks, Block(b"", []))
        spelt = _with_names_from(first, request.contract)
        parse_block = partial(_parsed_chunk, spelt)
        yield from decode_blocks(chain([first], blocks), parse_block, spelt, request.notify)

    def messages(self, values: pa.Array, contract: Contract | None) -> Chunk:
        """Parse messages, each of which must be one JSON object."""
        block, malformed = as_block(values)
        if contract is None:
            found = _contract_of(within_limits(survey_block(block)[0]))
            chunk = _typed_chunk(found, block, _NOT_PARSED) if found.fields else Chunk(_NOT_PARSED)
        elif contract.fields:
            spelt = _with_names_from(block, contract)
            chunk = decode_message_strings(_parsed_chunk(spelt, block), spelt)
            ours = dict(zip(spelt.names, contract.names, strict=True))
            faults = [violation.renamed(ours) for violation in chunk.violations]
            renamed = chunk.table.rename_columns(contract.names)
            chunk = replace(chunk, table=renamed, violations=faults)
        else:
            chunk = Chunk(_NOT_PARSED)
        table = chunk.table if chunk.table.num_columns else pa.table({"": values}).select([])
        return replace(chunk, table=table, violations=[*malformed, *chunk.violations], origin={})

    def inferred(
        self, stream: BinaryIO, request: ReadRequest, known: dict[str, Any]
    ) -> Iterator[Chunk]:
        """Read with no contract. The types in `known` are widened, in place, to hold the records.

        Parsing is most of the work, so tables parsed for inference are spooled and reused.
        """
        with ExitStack() as stack:
            stream = stream if stream.seekable() else stack.enter_context(_copy_of(stream))
            parsed = stack.enter_context(closing(Spool()))
            kinds = self._survey(stream, parsed, known)
            for notice in json_notices(kinds):
                request.notify(notice)
            contract = _contract_of(kinds)
            pairs = zip(self._blocks(stream), parsed.drain(), strict=False)
            first = next(pairs, (Block(b"", []), _NOT_PARSED))
            if not self.lines and len(first[0].lines) == 1 and not self.path:
                _suggest_path(first[0], request)
            yield from ordered_map(
                lambda pair: _typed_chunk(contract, *pair), chain([first], pairs)
            )

    def _guessed(self, stream: BinaryIO) -> Iterator[Chunk] | None:
        """None, with the stream where it was, unless the first block gives a likely guess."""
        if self._announce_guess is None or not stream.seekable():
            return None
        start, blocks = stream.tell(), self._blocks(stream)
        top = list(islice(blocks, 2))
        kinds = survey_block(top[0])[0] if len(top) == 2 else {}
        if not is_settled(kinds):
            stream.seek(start)
            return None
        self._announce_guess()
        contract = _contract_of(kinds)

        def verified(block: Block) -> Chunk:
            (found, table), widened = survey_block(block), deepcopy(kinds)
            add_columns(widened, found)
            if widened != kinds:
                raise ReaderError("later records have other types than the first")
            return _typed_chunk(contract, block, _NOT_PARSED if table is None else table)

        return ordered_map(verified, chain(top, blocks))

    def _blocks(self, stream: BinaryIO) -> Iterator[Block]:
        chunks = utf8_chunks(stream, self.block_size)
        if self.lines:
            return line_blocks(chunks)
        return array_blocks(chunks, self.block_size, self.path)

    def _survey(self, stream: BinaryIO, parsed: Spool, kinds: dict[str, Any]) -> dict[str, Any]:
        start = stream.tell()
        with closing(ordered_map(survey_block, self._blocks(stream))) as surveyed:
            for found, table in surveyed:
                add_columns(kinds, found)
                parsed.add(_NOT_PARSED if table is None else table)
        stream.seek(start)
        if not kinds:
            records = (record for block in self._blocks(stream) for record in block.records())
            for line, text in records:
                is_array = self.lines and not text.lstrip().startswith(b"{")
                hint = "; for an array, set format: json" if is_array else "; check its syntax"
                raise ReaderError(f"line {line}: no record is a JSON object with a field{hint}")
            stream.seek(start)
        return within_limits(kinds)


def _contract_of(kinds: dict[str, Any]) -> Contract:
    def field(name: str, kind: Any) -> Field:
        dtype = pa.null() if kind == "null" else arrow_type(kind)
        return replace(Field.of(name, dtype), mixed=has_mixed_values(kind))

    return Contract("", tuple(field(name, kind) for name, kind in kinds.items()))


def _copy_of(stream: BinaryIO) -> BinaryIO:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    file.seek(0)
    return cast(BinaryIO, file)


def _with_names_from(block: Block, contract: Contract) -> Contract:
    spelt = match_names(contract.names, list(first_values(block)))
    fields = (replace(field, name=spelt.get(field.name, field.name)) for field in contract.fields)
    return Contract(contract.name, tuple(fields))


def _suggest_path(block: Block, request: ReadRequest) -> None:
    for key, value in first_values(block).items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            message = f"the document is one row; for the rows in {quoted(key)}, set the option path"
            request.notify(message)


def _parsed_chunk(contract: Contract, block: Block) -> Chunk:
    table, violations = parse(block, contract)
    skipped = [name for name in first_values(block) if name not in contract.names]
    return Chunk(table, violations, _origin(block), SPELLING, skipped, textual=True)


def _typed_chunk(contract: Contract, block: Block, parsed: pa.Table) -> Chunk:
    types = dict(zip(parsed.column_names, parsed.schema.types, strict=True))
    if types and all(types.get(field.name) == field.type for field in contract.fields):
        return Chunk(parsed.select(contract.names), (), _origin(block), textual=True)
    table, violations = parse(block, contract)
    return Chunk(*conform(table, contract, SPELLING, violations), _origin(block), textual=True)


def _origin(block: Block) -> dict[str, Any]:
    records = cache(block.records)
    return {
        "line": lambda: pa.array([line for line, _ in records()], pa.int64()),
        "raw": lambda: pa.array(
            [text.decode(errors="backslashreplace") for _, text in records()], pa.string()
        ),
    }
