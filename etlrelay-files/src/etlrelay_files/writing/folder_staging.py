"""The sink `file`, for a folder of part files."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, BinaryIO

import pyarrow as pa

from etlrelay.columns import as_array, empty_table
from etlrelay.contracts import Contract, Spelling
from etlrelay.core import TabularReader, TabularWriter
from etlrelay.core.scanning import records_of
from etlrelay.diagnostics import no_such, plural, quoted
from etlrelay.plugins import (
    Batch,
    Publication,
    ReaderError,
    ReadRequest,
    Violation,
    WriteRequest,
    WriterError,
)
from etlrelay.storage import FileSystemError, Replaced, StagedFolder, is_placeholder
from etlrelay.storage.folders import EMPTY_PART, MANIFEST
from etlrelay.types import is_binary, is_provisional, type_name
from etlrelay_arrow.contracts import convert, convert_option, widened
from etlrelay_arrow.values import distinct_rows
from etlrelay_files.hive import partition_of
from etlrelay_files.parts import Manifest, Partitioning, is_part, partitioning_in, with_partitioning
from etlrelay_files.writing.folder_columns import (
    ReadsSchema,
    Types,
    common_types,
    first_change,
    misread_partitions,
    partition_types,
    types_of,
)
from etlrelay_files.writing.folder_parts import PartWriter

logger = logging.getLogger("etlrelay.sinks.file")


@dataclass
class FolderSink:
    """Writes one part file for each partition, in each run."""

    path: str
    storage: Any
    writer: Callable[[], TabularWriter]
    reader: TabularReader | None
    """Reads the existing parts. None if the format cannot be read."""
    extension: str
    append: bool
    partition_by: Sequence[str]
    replace_where: Mapping[str, Any]
    replace_by: Sequence[str] = ()
    slices: list[list[str | None]] = field(default_factory=list, init=False)
    """For `replace_by`: the values, as text, of the slices that the prepared stage replaces."""
    last_part: str | None = field(default=None, init=False)
    """A part appended by this sink. It stands for all, so a stream lists the folder only once."""

    def stage(self, publication: Publication) -> "_FolderStage":
        """Lock the folder, and stage its new files beside it."""
        staged, self.slices = self.storage.stage_folder(self.path, publication.id), []
        return _FolderStage(self, staged, publication.id)

    def piece(self, publication: Publication, number: int) -> "_FolderPiece":
        staged = self.storage.stage_piece(self.path, publication.id)
        return _FolderPiece(self, staged, f"{publication.id}-{number:05}")

    def published(self, publication: Publication) -> bool:
        """Whether the staged files have begun to go into the folder."""
        return bool(self.storage.is_published(self.path, publication.id))

    def complete(self, publication: Publication) -> None:
        types = {name: column.type for name, column in self._partitioning(self.files()).items()}
        self.storage.complete_folder(self.path, publication.id, self.replaced(types))

    def forget(self, publication: Publication) -> None:
        self.storage.discard(self.path, publication.id)

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Why rows with this schema cannot be partitioned as asked, or written to the folder."""
        try:
            self.layout(schema)
        except (WriterError, ValueError, pa.ArrowException) as error:
            return [str(error)]
        return []

    def layout(self, schema: pa.Schema) -> "_Layout":
        """The folder's layout after rows with `schema` are added; ValueError if they cannot be."""
        self._require_partition_columns(schema)
        new = self.as_stored(empty_table(schema).drop_columns(list(self.partition_by)))
        files = self._last_part_or_files()
        keeps = self.append or self.replace_where or self.replace_by
        old = self._partitioning(files) if keeps else {}
        for part in filter(is_part, self.data_files(files)[:1] if keeps else ()):
            if (names := list(partition_of(part))) != list(self.partition_by):
                raise ValueError(f"the folder is partitioned by {names}; replace it whole")
        keys = {name: schema.field(name).type for name in self.partition_by}
        keys |= partition_types(keys, {name: old[name] for name in keys if name in old})
        replaced = self.replaced(keys)
        _require_ours(filter(replaced, files))
        staying = [file for file in self.data_files(files) if not replaced(file)]
        # Parts beside a manifest are of format version 1, where their columns could differ.
        sample = staying if MANIFEST in files else dict.fromkeys(staying[:1] + staying[-1:])
        found = [self.types_in(file) for file in sample if isinstance(self.reader, ReadsSchema)]
        known = {name for types in found for name in types}
        new |= {
            field.name: pa.null() for field in schema if field.name in known and _is_blank(field)
        }
        stored = common_types([*found, new])
        if not found and staying and (order := self.header_of(staying[0], schema)):
            stored = {name: stored[name] for name in (*order, *stored) if name in stored}
        own = Manifest(pa.schema(types_of(schema) | keys), self.partition_by).partitioning
        columns = pa.schema(with_partitioning(stored, old if found and old else own))
        outdated = any(list(types.items()) != list(stored.items()) for types in found)
        manifest = Manifest(columns, self.partition_by)
        return _Layout(manifest, staying, outdated, any(map(is_placeholder, files)))

    def files(self) -> Sequence[str]:
        exists = self.storage.is_folder(self.path)
        return list(self.storage.all_files(self.path)) if exists else []

    def data_files(self, files: Sequence[str]) -> list[str]:
        """The files among `files` that a reader of this format takes rows from."""
        return [
            file
            for file in files
            if file.endswith(self.extension)
            and not is_placeholder(file)
            and not any(name[0] in "._" and "=" not in name for name in file.split("/"))
        ]

    def open(self, file: str) -> BinaryIO:
        stream: BinaryIO = self.storage.open_read(f"{self.path.rstrip('/')}/{file}")
        return stream

    def types_in(self, file: str) -> Types:
        assert isinstance(self.reader, ReadsSchema)
        try:
            with self.open(file) as stream:
                types = types_of(self.reader.schema(stream))
        except pa.ArrowException as error:
            raise ValueError(f"{quoted(file)} in the folder cannot be read: {error}") from error
        return {name: dtype for name, dtype in types.items() if name not in self.partition_by}

    def header_of(self, file: str, schema: pa.Schema) -> Sequence[str]:
        """The names in a file that declares no types, if its format has a header."""
        if self.reader is not None and self.has_header(schema):
            with suppress(ReaderError, ValueError), self.open(file) as stream:
                for chunk in records_of(self.reader, stream, ReadRequest(Contract("", ()))):
                    return [*chunk.table.column_names, *chunk.skipped]
        return ()

    def rows_in(self, file: str) -> int:
        """How many rows a file has. As few columns are read as its format allows."""
        assert self.reader is not None
        with self.open(file) as stream:
            chunks = records_of(self.reader, stream, ReadRequest(columns=frozenset()))
            return sum(chunk.table.num_rows for chunk in chunks)

    def as_stored(self, empty: pa.Table) -> Types:
        """The column types that a written file would have; WriterError if one is unsupported."""
        if not isinstance(self.reader, ReadsSchema):
            self.encoded(empty)
            return types_of(empty.schema)
        return types_of(self.reader.schema(io.BytesIO(self.encoded(empty))))

    def encoded(self, table: pa.Table) -> bytes:
        self.writer().write([Batch(table)], file := io.BytesIO())
        return file.getvalue()

    def has_header(self, schema: pa.Schema) -> bool:
        """Whether a file names these columns even if it has no rows."""
        return self.encoded(empty_table(schema)) != self.encoded(pa.table({}))

    def slice(self, types: Types) -> dict[str, pa.Array]:
        """The one value of each column in `replace_where`, in that column's type."""
        return {
            name: convert_option(given, types.get(name, pa.string()), "replace_where")
            for name, given in self.replace_where.items()
        }

    def replaced(self, types: Types) -> Callable[[str], bool]:
        """A test of whether this write deletes an existing file."""
        if self.append:
            return is_placeholder
        if self.replace_by:
            return self._in_slices([types.get(name, pa.string()) for name in self.replace_by])
        wanted = self.slice(types)

        def in_slice(path: str) -> bool:
            found = partition_of(path)
            return is_placeholder(path) or all(
                name in found
                and convert(pa.array([found[name]], pa.string()), value.type, Spelling()) == value
                for name, value in wanted.items()
            )

        return in_slice

    def _in_slices(self, types: Sequence[pa.DataType]) -> Callable[[str], bool]:
        def typed(texts: Sequence[str | None]) -> tuple[pa.Scalar, ...]:
            arrays = (pa.array([text], pa.string()) for text in texts)
            return tuple(convert(*pair, Spelling())[0] for pair in zip(arrays, types, strict=True))

        def in_slices(path: str) -> bool:
            found = partition_of(path)
            texts = [found[name] for name in self.replace_by if name in found]
            return is_placeholder(path) or (len(texts) == len(types) and typed(texts) in wanted)

        wanted = set(map(typed, self.slices))
        return in_slices

    def _last_part_or_files(self) -> Sequence[str]:
        if self.last_part is not None:
            with suppress(FileSystemError), self.open(self.last_part):
                return [self.last_part]
        return self.files()

    def _partitioning(self, files: Sequence[str]) -> Partitioning:
        beside_parts = MANIFEST in files and self.data_files(files)
        manifest = Manifest.of(self.storage, self.path) if beside_parts else None
        return manifest.partitioning if manifest else partitioning_in(files)

    def _require_partition_columns(self, schema: pa.Schema) -> None:
        for name in self.partition_by:
            if name not in schema.names:
                raise ValueError(f"partition_by: {no_such('column', name, schema.names, 'no')}")
            dtype = schema.field(name).type
            if pa.types.is_nested(dtype) or is_binary(dtype) or dtype == pa.json_():
                raise ValueError(f"partition_by: {type_name(dtype)} cannot name a folder")
        if len(self.partition_by) == len(schema):
            raise ValueError("partition_by: at least one column has to be left for the files")


def _require_ours(files: Iterable[str]) -> None:
    for file in files:
        if not (is_part(file) or PurePosixPath(file).name in (MANIFEST, ".DS_Store")):
            raise ValueError(f"replacing would delete {quoted(file)}, which ETLRelay did not write")


def _is_blank(column: pa.Field) -> bool:
    return is_provisional(column) and column.type == pa.string()


@dataclass(frozen=True)
class _Layout:
    columns: Manifest
    staying: Sequence[str]
    """Old parts that stay: all of them, or one that stands for the rest."""
    outdated: bool
    """Whether any of those parts has different columns."""
    has_placeholder: bool

    @property
    def stored(self) -> pa.Schema:
        keys = self.columns.partition_by
        return pa.schema(field for field in self.columns.schema if field.name not in keys)


class _FolderWriter:
    def __init__(self, sink: FolderSink, staged: Any, run: str) -> None:
        self._sink, self._staged, self._run = sink, staged, run
        self._resources = ExitStack()

    def begin(self, request: WriteRequest) -> None:
        sink = self._sink
        self._layout, only = sink.layout(request.schema), sink.slice(types_of(request.schema))
        self._parts = PartWriter(
            self._staged, sink.writer, self._layout.columns, only, self._run, sink.extension
        )
        self._resources.callback(self._parts.close)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        return self._parts.write(table)

    def close(self) -> None:
        with suppress(OSError):
            self._resources.close()


class _FolderPiece(_FolderWriter):
    def receipt(self) -> Any:
        return self._staged.receipt() if self._parts.finish() else None


class _FolderStage(_FolderWriter):
    transaction = None

    def __init__(self, sink: FolderSink, staged: StagedFolder, run: str) -> None:
        super().__init__(sink, staged, run)
        self._resources.enter_context(closing(staged))
        self._adopted = False
        self._written: list[str] = []
        self._slices: set[tuple[str | None, ...]] = set()

    def keep(self, keys: pa.Table | None) -> None:
        """For `replace_by`: replace these slices too."""
        if keys is not None:
            texts = (
                convert(as_array(v), pa.string(), Spelling()) for v in distinct_rows(keys).columns
            )
            self._slices.update(zip(*(one.to_pylist() for one in texts), strict=True))

    def can_adopt(self) -> bool:
        return True

    def adopt(self, receipts: Sequence[Any]) -> None:
        for receipt in receipts:
            if receipt is not None:
                self._staged.adopt(receipt)
                self._adopted = True

    def prepare(self) -> None:
        sink, self._written = self._sink, self._parts.finish()
        written = ([*map(partition_of(path).get, sink.replace_by)] for path in self._written)
        sink.slices = [*written, *map(list, self._slices)] if sink.replace_by else []
        replaced = sink.replaced(types_of(self._layout.columns.schema))
        if sink.replace_by:  # Only now is it known which parts go.
            _require_ours(filter(replaced, sink.files()))
            staying = [file for file in sink.data_files(sink.files()) if not replaced(file)]
            self._layout = replace(self._layout, staying=staying)
        self._replaced: Replaced = replaced
        layout = self._layout
        if not (self._written or self._adopted):
            self._stage_placeholder()
        elif layout.outdated:
            self._rewrite_outdated()
        elif layout.staying and not isinstance(sink.reader, ReadsSchema):
            self._warn_of_other_names(layout.staying[0])
        for warning in misread_partitions(self._written, layout.columns.schema):
            logger.warning("%s: %s", sink.path, warning)
        if sink.append and not layout.has_placeholder:
            self._replaced = None
        self._staged.seal()

    def changes(self) -> Mapping[str, int]:
        """Count the rows of the replaced slices. An unreadable part is deleted uncounted."""
        sink, replaced = self._sink, self._replaced
        if (
            (sink.replace_where or sink.replace_by)
            and sink.reader is not None
            and replaced is not None
        ):
            with suppress(ReaderError, ValueError, OSError, pa.ArrowException):
                old_parts = filter(replaced, sink.data_files(sink.files()))
                return {"deleted": sum(map(sink.rows_in, old_parts))}
        return {}

    def commit(self) -> None:
        self._staged.commit(self._replaced)
        if self._sink.append and self._written:
            self._sink.last_part = self._written[0]

    def _stage_placeholder(self) -> None:
        """With no new rows, stage a placeholder for the schema, unless the old parts record it."""
        sink, staying = self._sink, self._layout.staying
        manifest = Manifest.of(sink.storage, sink.path) if self._layout.has_placeholder else None
        if staying and not manifest and (not sink.partition_by or partitioning_in(staying)):
            return
        columns = manifest if staying and manifest else self._layout.columns
        content = sink.encoded(empty_table(columns.schema))
        # A header keeps the names, but not the types of partition columns.
        declares = isinstance(sink.reader, ReadsSchema)
        tells = declares or (sink.has_header(columns.schema) and not sink.partition_by)
        as_part = tells and not staying
        name = f"part-{self._run}{EMPTY_PART}{sink.extension}" if as_part else MANIFEST
        with self._staged.create(name) as stream:
            stream.write(columns.encode() if name == MANIFEST else content)

    def _rewrite_outdated(self) -> None:
        """Stage a rewrite of each old part whose columns differ, under the same name."""
        sink, wanted = self._sink, types_of(self._layout.stored)
        assert self._replaced is not None
        staying = (file for file in sink.data_files(sink.files()) if not self._replaced(file))
        found = ((file, sink.types_in(file)) for file in staying)
        outdated = {file: old for file, old in found if list(old.items()) != list(wanted.items())}
        ours = [file for file in outdated if is_part(file)]
        for file in ours:
            with self._staged.create(file) as stream:
                sink.writer().write(map(Batch, self._in_new_schema(file)), stream)
        for file in ours[:1]:
            change, count = first_change(outdated[file], wanted), plural(len(ours), "earlier part")
            logger.warning("%s: %s, so %s will be rewritten to match", sink.path, change, count)
        for file in [file for file in outdated if file not in ours][:1]:
            message = "%s: %s, but %s is not ours to rewrite. Other programs may misread the folder"
            logger.warning(message, sink.path, first_change(outdated[file], wanted), quoted(file))

    def _in_new_schema(self, file: str) -> Iterator[pa.Table]:
        assert self._sink.reader is not None
        schema = self._layout.stored
        with self._sink.open(file) as stream:
            for batch in self._sink.reader.read(stream):
                table, unfit = widened(batch.table, schema)
                if unfit or set(batch.table.column_names) - set(schema.names):
                    reason = unfit[0].message if unfit else "it has a column that the others lack"
                    raise ValueError(
                        f"{quoted(file)} in the folder cannot take the new columns: {reason}; "
                        "give the data a contract with the folder's types"
                    )
                yield table

    def _warn_of_other_names(self, file: str) -> None:
        """Parts that declare no types are never rewritten, since that could change their text."""
        stored = self._layout.stored
        if header := self._sink.header_of(file, stored):
            for name in sorted({*header} ^ {*stored.names})[:1]:
                message = "%s: not every part has the column %s. Other programs may leave it out"
                logger.warning(message, self._sink.path, quoted(name))
