"""The source `file`, in flows."""

import dataclasses
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table, require_distinct, with_column, without_views
from etlrelay.contracts import Contract, Field, Spelling, match_names
from etlrelay.core import Guesses, TabularReader
from etlrelay.core.scanning import records_of
from etlrelay.diagnostics import Problem, quoted, suggestion
from etlrelay.plugins import (
    Chunk,
    Identity,
    Mark,
    OptionsError,
    ReaderError,
    ReadRequest,
    SplitsStream,
)
from etlrelay.types import is_mixed, is_text, provisional, type_name
from etlrelay_arrow.contracts import conform, convert, readable
from etlrelay_arrow.mixed import as_text_if_mixed
from etlrelay_arrow.tables import ListedTable
from etlrelay_files.hive import partition_of
from etlrelay_files.parts import Manifest, Partitioning, partitioning_in
from etlrelay_files.reading.bundles import Bundle, bundles
from etlrelay_files.reading.columns import Partition, common_columns, with_partitions
from etlrelay_files.reading.file_set import GLOB, FileSet, stamp
from etlrelay_files.reading.redecoding import redecoded
from etlrelay_files.reading.tables import tables_of
from etlrelay_files.reading.unchanged import unchanged

METADATA = {"file": pa.string(), "line": pa.int64(), "raw": pa.string()}
_logger = logging.getLogger("etlrelay.run")


class FileScan:
    """Reads `files` as one table, with the file and line of each record."""

    def __init__(
        self, files: FileSet, reader_for: Callable[[str], TabularReader], *, skips: bool = False
    ) -> None:
        """If it `skips`, a file that cannot be read is left out."""
        self.files, self._reader_for, self._skips = files, reader_for, skips

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        """The records. In a format without lines, `line` is the row's number."""
        part, request = request.part or self._whole(request), replace(request, part=None)
        contract = part.contract
        if contract is None:
            piece = replace(request, part=part.piece)
            yield from map(_with_text_for_unknown, self._file(self.files.path, piece, part.before))
            return
        if not contract.fields:
            return

        def stored_as(path: str) -> object:
            own = part.schemas.get(path)
            return own and own.types, own and own.names, self._partition(path)

        for bundle in bundles(part.paths, part.sizes.get, self._reader_for, stored_as):
            yield from self._bundled(bundle, part, request)
        nothing = dict.fromkeys(METADATA, pa.nulls(0))
        origin = {name: partial(nothing[name].cast, dtype) for name, dtype in METADATA.items()}
        yield Chunk(empty_table(contract.schema), origin=origin, mark=Mark(part.position))

    def parts(self, request: ReadRequest, wanted: int) -> list["_Part"]:
        """One part for each file, or for each piece of a file if its format can be split."""
        whole, parts = self._whole(request), []
        for path in whole.paths:
            pieces: Sequence[tuple[Any, int]] = [(None, 0)]
            if isinstance(reader := self._reader_for(path), SplitsStream):
                with _errors_with_path(path), self.files.storage.open_read(path) as stream:
                    pieces = reader.parts(stream, wanted // len(whole.paths))
            own = {path: whole.schemas[path]} if path in whole.schemas else {}
            parts += [_Part([path], whole.contract, own, None, *piece) for piece in pieces]
        return [*parts[:-1], replace(parts[-1], position=whole.position)] if parts else [whole]

    def guessing(self, announce: Callable[[], None]) -> "FileScan":
        """A single file may take its types from its top. Those of several have to be compared."""
        reader = self._reader_for(self.files.path)
        if not (isinstance(reader, Guesses) and self.files.is_single):
            return self
        return FileScan(self.files, lambda _: reader.guessing(announce))

    def redecode(
        self, file: str, lines: Sequence[int], texts: pa.Array, request: ReadRequest
    ) -> Chunk | None:
        """By the file's header, and with the values of its folders."""
        assert request.contract is not None
        in_file, values = self._divided(file, request.contract, None)
        storage, reader = self.files.storage, self._reader_for(file)
        with _errors_with_path(file):
            chunk = redecoded(
                storage, file, reader, lines, texts, replace(request, contract=in_file)
            )
        return chunk and _aligned(chunk, file, request.contract, values, inferred=False)

    def _bundled(self, bundle: Bundle, part: "_Part", request: ReadRequest) -> Iterator[Chunk]:
        assert part.contract is not None
        first, start = bundle.paths[0], 0
        in_file, values = self._divided(first, part.contract, part.schemas.get(first))
        runs: Iterable[tuple[Sequence[int], Chunk | None]] = [([0], None)]
        if bundle.together is not None:
            runs = bundle.together.chunks(self._contents(bundle, request), in_file)
        for counts, chunk in runs:
            paths, start = bundle.paths[start : start + len(counts)], start + len(counts)
            if chunk is None:
                for path in paths:
                    yield from self._among_others(path, part, request)
                continue
            for path in paths:
                _logger.info("reading %s", path)
            placed, inferred = (
                _placed(chunk, partial(_repeated, paths, counts)),
                request.contract is None,
            )
            yield _aligned(placed, paths[0], part.contract, values, inferred=inferred)

    def _contents(self, bundle: Bundle, request: ReadRequest) -> list[bytes]:
        def content(path: str) -> bytes:
            with _errors_with_path(path), self._opened(path, request) as stream:
                return stream.read()

        return list(map(content, bundle.paths))

    def _among_others(self, path: str, part: "_Part", request: ReadRequest) -> Iterator[Chunk]:
        """The records of one file, with the columns of the whole dataset."""
        assert part.contract is not None
        in_file, values = self._divided(path, part.contract, part.schemas.get(path))
        wanted = replace(request, contract=in_file, part=part.piece)
        _logger.info("reading %s", path)
        for chunk in self._named_file(path, wanted, part.before):
            yield _aligned(chunk, path, part.contract, values, inferred=request.contract is None)

    def _divided(
        self, path: str, contract: Contract, own: pa.Schema | None
    ) -> tuple[Contract, Partition]:
        """The fields that are in the file, and the values of those that its folders give."""
        partition = self._partition(path)
        in_folders = match_names(contract.names, list(partition))
        stored = tuple(_as_stored(f, own) for f in contract.fields if f.name not in in_folders)
        values = {name: partition[theirs] for name, theirs in in_folders.items()}
        return Contract(contract.name, stored or contract.fields), values

    def _fault(self, path: str, request: ReadRequest) -> str | None:
        """Why a file cannot be read. All of it is tried, so that none of its rows is loaded."""
        quiet = ReadRequest(request.contract)
        try:
            if request.contract is None:
                deque(self._named_file(path, quiet), 0)
            else:
                deque(self._among_others(path, _Part([path], request.contract, {}), quiet), 0)
        except (ReaderError, OptionsError) as error:
            if getattr(error.__cause__, "errno", None):
                raise  # The fault is the storage's.
            return str(error)
        return None

    def _whole(self, request: ReadRequest) -> "_Part":
        if self.files.is_single:
            return _Part([self.files.path], None, {})
        is_folder = self.files.is_folder
        manifest = Manifest.of(self.files.storage, self.files.path) if is_folder else None
        fault = partial(self._fault, request=request) if self._skips else None
        chosen = self.files.select(request, fault, may_be_empty=manifest is not None)
        # With nothing new to read, the columns come from an old file.
        sample = chosen.paths or chosen.found[-1:]
        sizes = {} if request.plain else chosen.sizes
        if request.contract:
            return _Part(chosen.paths, request.contract, {}, chosen.position, sizes=sizes)
        recorded = partitioning_in(map(self.files.within, chosen.found if is_folder else ()))
        contract, own = self._infer(sample, sizes, manifest, recorded, request)
        return _Part(chosen.paths, contract, own, chosen.position, sizes=sizes)

    def tables(self) -> AbstractContextManager[Sequence[ListedTable]]:
        return nullcontext(tables_of(self.files, self._reader_for))

    def identity(self) -> Identity:
        """Empty, because the position already names each file."""
        return Identity()

    def adopt(self, positions: Sequence[Any]) -> Any:
        """Count the files in `positions` as read, even if they are now in another folder."""
        assert self.files.history is not None
        return self.files.history.adopt(positions)

    def content(self) -> dict[str, str]:
        """A fingerprint of each file, by path."""
        return {listed.path: stamp(listed) for listed in self.files.listed(ReadRequest())}

    def _partition(self, path: str) -> Partition:
        """Partition values from the folders inside the dataset's; for a glob, from all folders."""
        return partition_of(path if GLOB.search(self.files.path) else self.files.within(path))

    def _infer(
        self,
        paths: Sequence[str],
        sizes: Mapping[str, int],
        manifest: Manifest | None,
        recorded: Partitioning,
        request: ReadRequest,
    ) -> tuple[Contract, dict[str, pa.Schema]]:
        """The contract of all the files together, and the schema of each file."""
        schemas, textual = {}, False
        for bundle in bundles(paths, sizes.get, self._reader_for):
            together = bundle.together
            known = together.schemas(self._contents(bundle, request)) if together else [None]
            for path, schema in zip(bundle.paths, known, strict=True):
                if schema is not None:
                    schemas[path], textual = schema, True
                    continue
                with closing(self._named_file(path, replace(request, columns=None))) as chunks:
                    if (first := next(chunks, None)) is not None:
                        schemas[path], textual = without_views(first.table).schema, first.textual
        stored = common_columns(schemas, request.notify, textual=textual)
        partitions = list(map(self._partition, paths))
        types = with_partitions(stored, partitions, manifest, recorded, request.notify)
        seen = [field for schema in schemas.values() for field in schema]
        mixed = {field.name for field in seen if is_mixed(field)}
        filled = {field.name for field in seen if field.type != pa.null()}
        blank = stored.keys() - filled if textual else ()
        fields = (
            replace(Field.of(name, dtype), mixed=name in mixed, provisional=name in blank)
            for name, dtype in types.items()
        )
        return Contract("", tuple(fields)), schemas

    def _named_file(
        self, path: str, request: ReadRequest, rows: int = 0
    ) -> Generator[Chunk, None, None]:
        named = replace(request, notify=lambda message: request.notify(f"{path}: {message}"))
        with _errors_with_path(path):
            yield from self._file(path, named, rows)

    def _file(self, path: str, request: ReadRequest, rows: int) -> Iterator[Chunk]:
        with self._opened(path, request) as stream:
            for chunk in records_of(self._reader_for(path), stream, request):
                yield _placed(chunk, partial(pa.repeat, path, chunk.table.num_rows), rows)
                rows += chunk.table.num_rows

    @contextmanager
    def _opened(self, path: str, request: ReadRequest) -> Iterator[BinaryIO]:
        with self.files.storage.open_read(path) as stream, unchanged(stream):
            yield stream
        self.files.require_complete(path, request)


@dataclass(frozen=True)
class _Part:
    """Some files, or a piece of one, with the contract of the whole dataset."""

    paths: Sequence[str]
    contract: Contract | None
    """None for a dataset that is a single file."""
    schemas: Mapping[str, pa.Schema]
    position: Any = None
    piece: Any = None
    before: int = 0
    sizes: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """Those of the files that may be read together."""


@contextmanager
def _errors_with_path(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, ReaderError, pa.ArrowException) as error:
        raise ReaderError(f"{path}: {error}") from error


def _as_stored(field: Field, own: pa.Schema | None) -> Field:
    """Read an int column as int: as float, a long integer would be rounded, not rejected."""
    whole = own is not None and pa.field(field.name, pa.int64()) in own
    return Field.of(field.name, pa.int64()) if whole and field.type == pa.float64() else field


def _repeated(paths: Sequence[str], counts: Sequence[int]) -> pa.Array:
    return pa.concat_arrays(list(map(pa.repeat, paths, counts)))


def _placed(chunk: Chunk, file: Callable[[], pa.Array], before: int = 0) -> Chunk:
    """`chunk` with each row's file and line in its origin. `before` rows precede it."""
    count = chunk.table.num_rows
    numbers = chunk.origin.get("line", partial(pa.arange, before + 1, before + count + 1))

    def positions() -> pa.Array:
        joint = pa.scalar(":" if "line" in chunk.origin else " row ", pa.string())
        return pc.binary_join_element_wise(file(), numbers().cast(pa.string()), joint)

    return replace(
        chunk, origin={**chunk.origin, "line": numbers, "file": file, "position": positions}
    )


def _with_text_for_unknown(chunk: Chunk) -> Chunk:
    """In a file that declares no types, a column with no values is text."""
    table = chunk.table
    for field in table.schema if chunk.textual else ():
        if pa.types.is_null(field.type):
            nulls = pa.nulls(len(table), pa.string())
            table = with_column(table, provisional(field.with_type(pa.string())), nulls)
    return chunk if table is chunk.table else replace(chunk, table=table)


def _aligned(
    chunk: Chunk, path: str, contract: Contract, partition: Partition, *, inferred: bool
) -> Chunk:
    """`chunk` with exactly the contract's columns, under its names."""
    given, columns = without_views(chunk.table), {}
    require_distinct(given.column_names, path, "give each its own")
    matched = match_names(contract.names, given.column_names)
    for field in contract.fields:
        if field.name in partition:
            columns[field.name] = _partition_column(
                partition[field.name], field, path, given.num_rows
            )
        elif field.name in matched:
            values = as_array(given[matched[field.name]])
            if is_text(field.type):
                values = as_text_if_mixed(given.schema.field(matched[field.name]), values)
            columns[field.name] = values
            if not (inferred or chunk.textual or readable(values.type, field.type)):
                message = f'column "{field.name}" is {type_name(values.type)} in {path}, but the'
                message += f" contract says {type_name(field.type)}"
                raise OptionsError([Problem((), message, "type-mismatch")])
        elif inferred:
            columns[field.name] = pa.nulls(given.num_rows)
        else:
            hint = suggestion(field.name, chunk.skipped)
            message = f"{path} has no column {quoted(field.name)}{hint}"
            raise OptionsError([Problem((), message, "contract-violation")])
    ours = {theirs: name for name, theirs in matched.items()}
    violations = [
        replace(violation, field=ours.get(violation.field or "", violation.field))
        for violation in chunk.violations
    ]
    if not inferred:
        return replace(chunk, table=pa.table(columns), violations=violations)
    differing = Contract("", tuple(f for f in contract.fields if columns[f.name].type != f.type))
    widened, violations = conform(pa.table(columns), differing, chunk.spelling, violations)
    columns.update(zip(widened.column_names, widened.columns, strict=True))
    table = pa.table(list(columns.values()), schema=contract.schema)
    return replace(chunk, table=table, violations=violations, spelling=None, skipped=())


def _partition_column(text: str | None, field: Field, path: str, count: int) -> pa.Array:
    value = convert(pa.array([text], pa.string()), field.type, Spelling())[0]
    if text is not None and not value.is_valid:
        kind = type_name(field.type)
        raise ReaderError(f"{path}: its folder's {field.name} is not a valid {kind}")
    return pa.repeat(value, count)
