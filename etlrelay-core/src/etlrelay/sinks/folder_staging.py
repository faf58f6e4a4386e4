"""The sink `file`, for a folder of part files."""

import io
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, common_type, empty_table
from etlrelay.contracts.conversion import Spelling, convert, convert_option
from etlrelay.core import Batch, TabularWriter, WriterError
from etlrelay.core.staging import Publication, WriteRequest
from etlrelay.core.violations import Violation, bad_rows, outside_slice
from etlrelay.diagnostics import no_such, quoted
from etlrelay.hive import Manifest, partition_of, segments
from etlrelay.sinks.encoding import Encoding
from etlrelay.spool import read_tables, write_table
from etlrelay.storage.folders import MANIFEST, Replaced, StagedFolder
from etlrelay.types import is_binary, is_text, type_name

logger = logging.getLogger("etlrelay.sinks.file")

_BUFFER_BYTES = 32 * 1024 * 1024
_OUR_FILE = re.compile(rf"(.*/)?(part-\d{{8}}T\d{{12}}-[\w.-]+|{re.escape(MANIFEST)}|\.DS_Store)")


@dataclass(frozen=True)
class FolderSink:
    """Writes one part file for each partition, in each run."""

    path: str
    storage: Any
    writer: Callable[[], TabularWriter]
    extension: str
    append: bool
    partition_by: Sequence[str]
    replace_where: Mapping[str, Any]
    typed: bool
    """Whether the files declare their columns' types, which then have to agree."""

    def stage(self, publication: Publication) -> "_FolderStage":
        """Lock the folder, and start its new files beside it."""
        return _FolderStage(
            self, self.storage.stage_folder(self.path, publication.id), publication.id
        )

    def piece(self, publication: Publication, number: int) -> "_FolderPiece":
        """Part files that a worker writes."""
        staged = self.storage.stage_piece(self.path, publication.id)
        return _FolderPiece(self, staged, f"{publication.id}-{number:05}")

    def published(self, publication: Publication) -> bool:
        """Whether the staged files have begun to go into the folder."""
        return bool(self.storage.is_published(self.path, publication.id))

    def complete(self, publication: Publication) -> None:
        """Put the staged files in place."""
        manifest = Manifest.of(self.storage, self.path)
        replaced = self.replaced(manifest.schema if manifest else None)
        self.storage.complete_folder(self.path, publication.id, replaced)

    def forget(self, publication: Publication) -> None:
        """Remove the staged files."""
        self.storage.discard(self.path, publication.id)

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Why these columns cannot be partitioned so, or this folder be written to."""
        if unknown := [name for name in self.partition_by if name not in schema.names]:
            return [
                f"partition_by: {no_such('column', one, schema.names, 'no')}" for one in unknown
            ]
        for field in map(schema.field, self.partition_by):
            if pa.types.is_nested(field.type) or is_binary(field.type) or field.type == pa.json_():
                return [f"partition_by: {type_name(field.type)} cannot name a folder"]
        if len(self.partition_by) == len(schema):
            return ["partition_by: at least one column has to be left for the files"]
        try:
            self.writer().write([Batch(self.stored(empty_table(schema)))], io.BytesIO())
            replaced = self.replaced(self.merged(schema))
        except (WriterError, ValueError, pa.ArrowException) as error:
            return [str(error)]
        files = self.storage.all_files(self.path) if replaced else ()
        foreign = [
            one for one in files if replaced and replaced(one) and not _OUR_FILE.fullmatch(one)
        ]
        return [
            f"replacing would delete {quoted(one)}, which ETLRelay did not write"
            for one in foreign[:1]
        ]

    def merged(self, schema: pa.Schema) -> pa.Schema:
        """The folder's columns once these join the files that stay; ValueError if they cannot."""
        if (old := self._kept()) is None:
            return schema
        if list(old.partition_by) != list(self.partition_by):
            raise ValueError(f"the folder is partitioned by {old.partition_by}; replace it whole")
        types = dict(zip(old.schema.names, old.schema.types, strict=True))
        for field in schema:
            before = types.setdefault(field.name, field.type)
            wider = common_type(before, field.type)
            if field.name in self.partition_by:
                # The folders that are there keep their meaning, so their type cannot change.
                wider = before if is_text(before) or wider == before else None
            elif not self.typed:
                wider = pa.string() if wider is None else wider
            if wider is None:
                raise ValueError(
                    f"column {quoted(field.name)} is {type_name(field.type)}, but "
                    f"{type_name(before)} in the folder; give the data a contract"
                )
            types[field.name] = wider
        return pa.schema(types)

    def differences(self, schema: pa.Schema) -> Iterator[str]:
        """The columns that a new part would store in another type than the files that stay."""
        old = self._kept() if self.typed else None
        for before in old.schema if old else ():
            if before.name in schema.names and before.name not in self.partition_by:
                was, now = type_name(before.type), type_name(schema.field(before.name).type)
                if was != now:
                    yield f"column {quoted(before.name)} is {now}, but {was} in earlier parts"

    def _kept(self) -> Manifest | None:
        keeps_files = (self.append or self.replace_where) and self.storage.is_folder(self.path)
        return Manifest.of(self.storage, self.path) if keeps_files else None

    def stored(self, table: pa.Table) -> pa.Table:
        """The columns that go into the files."""
        return table.drop_columns(list(self.partition_by))

    def slice(self, schema: pa.Schema | None) -> dict[str, pa.Array]:
        """The one value of each column in `replace_where`, in that column's type."""
        return {
            name: convert_option(
                given, schema.field(name).type if schema else pa.string(), "replace_where"
            )
            for name, given in self.replace_where.items()
        }

    def replaced(self, schema: pa.Schema | None) -> Replaced:
        """Which old files go."""
        if self.append:
            return None
        wanted = self.slice(schema)

        def in_slice(path: str) -> bool:
            found = partition_of(path)
            return all(
                name in found
                and convert(pa.array([found[name]], pa.string()), value.type, Spelling()) == value
                for name, value in wanted.items()
            )

        return in_slice


class _Parts:
    """Sorts the rows into partitions on disk, so that any number of them takes bounded memory.

    With no partitions, they go straight into the one part.
    """

    def __init__(self, sink: FolderSink, staged: Any, run: str) -> None:
        self._sink, self._staged, self._name = sink, staged, f"part-{run}{sink.extension}"
        self._resources = ExitStack()
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._offsets: dict[str, list[int]] = defaultdict(list)
        self._only_part: Encoding | None = None

    def begin(self, request: WriteRequest) -> None:
        schema = request.schema
        self._schema, self._slice = schema, self._sink.slice(schema)
        self._scratch = self._resources.enter_context(self._staged.scratch())

    def write(self, table: pa.Table) -> Sequence[Violation]:
        if not self._sink.partition_by:
            return self._started().write(table) if table.num_rows else ()
        violations = [
            outside_slice(as_array(table[name]), value, name) for name, value in self._slice.items()
        ]
        bad = bad_rows(violations)
        self._pending.append(table if bad is None else table.filter(pc.invert(bad)))
        self._pending_bytes += table.nbytes
        if self._pending_bytes >= _BUFFER_BYTES:
            self._sort()
        return violations

    def _started(self) -> Encoding:
        if self._only_part is None:
            stream = self._resources.enter_context(self._staged.create(self._name))
            self._only_part = Encoding(stream, self._sink.writer())
            self._resources.callback(self._only_part.cancel)
            self._only_part.begin(WriteRequest(self._schema))
        return self._only_part

    def _write_files(self) -> None:
        if self._only_part is not None:
            self._only_part.finish()
            self._only_part.stream.close()
        self._sort()
        empty = self._sink.stored(empty_table(self._schema))
        for folder, offsets in self._offsets.items():
            with self._staged.create(folder + self._name) as stream:
                self._sink.writer().write(map(Batch, chain([empty], self._read(offsets))), stream)

    def close(self) -> None:
        with suppress(OSError):  # On a full disk the last flush fails again.
            self._resources.close()

    def _sort(self) -> None:
        table = pa.concat_tables([empty_table(self._schema), *self._pending])
        self._pending, self._pending_bytes = [], 0
        for folder, rows in self._by_folder(table):
            self._offsets[folder].append(self._scratch.tell())
            write_table(self._scratch, self._sink.stored(rows))

    def _by_folder(self, table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        if not table.num_rows:
            return
        names = (segments(name, as_array(table[name])) for name in self._sink.partition_by)
        folders = reduce(
            lambda a, b: pc.binary_join_element_wise(a, b, "/"), names
        ).dictionary_encode()
        ordered, start = table.take(pc.sort_indices(folders.indices)), 0
        counts = pc.value_counts(folders.indices).field("counts").to_pylist()
        for folder, count in zip(folders.dictionary.to_pylist(), counts, strict=True):
            yield f"{folder}/", ordered.slice(start, count)
            start += count

    def _read(self, offsets: list[int]) -> Iterator[pa.Table]:
        for offset in offsets:
            self._scratch.seek(offset)
            yield next(read_tables(self._scratch))


class _FolderPiece(_Parts):
    def receipt(self) -> Any:
        self._write_files()
        return self._staged.receipt() if self._offsets or self._only_part else None


class _FolderStage(_Parts):
    transaction = None

    def __init__(self, sink: FolderSink, staged: StagedFolder, run: str) -> None:
        super().__init__(sink, staged, run)
        self._resources.enter_context(closing(staged))
        self._adopted = False

    def begin(self, request: WriteRequest) -> None:
        if refusals := self._sink.refusals(request.schema):
            raise WriterError(refusals[0])
        self._merged = self._sink.merged(request.schema)
        super().begin(request)

    def can_adopt(self) -> bool:
        return True

    def adopt(self, receipts: Sequence[Any]) -> None:
        for receipt in (one for one in receipts if one is not None):
            self._staged.adopt(receipt)
            self._adopted = True

    def prepare(self) -> None:
        if not (self._sink.partition_by or self._sink.append or self._adopted):
            self._started()  # With no rows, a part still holds the columns.
        self._write_files()
        if self._offsets or self._only_part or self._adopted:
            for difference in self._sink.differences(self._schema):
                logger.warning(
                    "%s: %s. Other programs may round or refuse such parts; "
                    "fix the type with a contract, and rebuild the folder from all of its input",
                    self._sink.path,
                    difference,
                )
        with self._staged.create(MANIFEST) as stream:
            stream.write(Manifest(self._merged, self._sink.partition_by).encode())
        self._staged.seal()

    def commit(self) -> None:
        self._staged.commit(self._sink.replaced(self._merged))
