"""The positions and journals of a file or a folder, kept in hidden notes beside it.

- A publication's note is written once its content is sealed, and deleted before that content is
  discarded. So while the note exists, content that is no longer staged has been published.
- A pipeline's note holds its positions. It is written after the commit; after a crash in between,
  the publication's note still has them.
"""

import glob
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from etlrelay.plugins import CountsChanges, KeepsKeys, Piece, Publication, Violation, WriteRequest
from etlrelay.storage import RemoteFileSystem, is_placeholder
from etlrelay_files.writing.file_staging import StagedFileSink
from etlrelay_files.writing.folder_staging import FolderSink

FORMAT_VERSION = 1
_POSITIONS = "positions-"


@runtime_checkable
class KeepsNotes(Protocol):
    """A storage that keeps small named files for a path, where no reader of that path sees them."""

    def note_names(self, path: str) -> Sequence[str]: ...

    def read_note(self, path: str, name: str) -> bytes | None: ...

    def write_note(self, path: str, name: str, content: bytes | None) -> None:
        """Replace the note durably and atomically, or remove it if `content` is None."""


@dataclass
class SinkWithState:
    """Wraps `sink` so that it implements `StoresState`."""

    sink: StagedFileSink | FolderSink
    notes: KeepsNotes
    replaces_all: bool
    told: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By pipeline, the positions that this run has read. No other run may change them."""

    def stage(self, publication: Publication) -> "_Stage":
        return _Stage(self.sink.stage(publication), publication, self._prepared, self._committed)

    def piece(self, publication: Publication, number: int) -> Piece:
        return self.sink.piece(publication, number)

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        return self.sink.refusals(schema)

    def published(self, publication: Publication) -> bool:
        """Without its note, the publication was never sealed, or another run has recovered it."""
        if publication.journal and not self._read(publication.id):
            return False
        return self.sink.published(publication)

    def complete(self, publication: Publication) -> None:
        """Put the content in place, and then the positions."""
        note = self._read(publication.id)
        if note.get("header") and isinstance(self.sink, StagedFileSink):
            self.sink.restore_header(publication, bytes.fromhex(note["header"]))
        if isinstance(self.sink, FolderSink):
            self.sink.slices = note.get("slices", [])
        self.sink.complete(publication)
        if note:
            self._committed(Publication(publication.id, note["pipeline"], note["positions"]))

    def forget(self, publication: Publication) -> None:
        self.notes.write_note(self.sink.path, publication.id, None)
        self.sink.forget(publication)

    def positions(self, pipeline: str) -> dict[str, Any]:
        """The positions of the pipeline's last publication to this destination."""
        self.told[pipeline] = self._stored(pipeline)
        return self.told[pipeline]

    def store_positions(self, pipeline: str, positions: Mapping[str, Any]) -> None:
        self._write(_note_name(pipeline), {"pipeline": pipeline, "positions": positions})

    def forget_positions(self, pipeline: str) -> None:
        self.notes.write_note(self.sink.path, _note_name(pipeline), None)

    def pipelines(self) -> list[str]:
        return [note["pipeline"] for note in self._all(positions=True).values()]

    def unfinished(self) -> list[Publication]:
        """The publications that ended runs left; BlockingIOError if a run holds the lock."""
        found = [
            Publication(name, note["pipeline"], note["positions"], journal=note["journal"])
            for name, note in self._all(positions=False).items()
        ]
        if isinstance(self.notes, RemoteFileSystem):
            # With no lock, an unpublished one may belong to a run in progress. Only
            # publications with positions are sure to conflict with each other.
            return [left for left in found if left.positions or self.published(left)]
        if found:
            self.sink.stage(found[0]).close()
        return found

    def is_empty(self) -> bool:
        """Whether there is no data. Rotated files such as `x.csv.1` or `x-2.csv` count as data."""
        storage: Any = self.sink.storage
        patterns = [path := self.sink.path]
        if isinstance(self.sink, StagedFileSink):
            stem = path.removesuffix(PurePath(path).suffix)
            patterns += [f"{glob.escape(path)}[._-]*", f"{glob.escape(stem)}[._-][0-9]*"]
        else:  # On S3, rights on `sales/*` do not cover the key `sales`.
            patterns = [path.removesuffix("/") + "/"]
        files = (file for pattern in patterns for file in storage.list_files(pattern))
        return not any(file.size and not is_placeholder(PurePath(file.path).name) for file in files)

    def _prepared(self, publication: Publication, schema: pa.Schema) -> None:
        pipeline, positions = publication.pipeline, publication.positions
        if positions and self.told.get(pipeline) not in (None, self._stored(pipeline)):
            raise ValueError("another run has loaded these rows meanwhile; run again")
        slices = self.sink.slices if isinstance(self.sink, FolderSink) else []
        if positions or publication.journal or slices:
            header = self.sink.header(schema) if isinstance(self.sink, StagedFileSink) else b""
            note = {"pipeline": pipeline, "positions": positions, "journal": publication.journal}
            self._write(publication.id, note | {"header": header.hex(), "slices": slices})

    def _committed(self, publication: Publication) -> None:
        if not publication.positions:
            return
        for pipeline in self.pipelines() if self.replaces_all else ():
            self.forget_positions(pipeline)  # Their rows are gone.
        self.store_positions(publication.pipeline, publication.positions)
        # A stream's next checkpoint goes on from here.
        self.told[publication.pipeline] = json.loads(json.dumps(publication.positions))

    def _stored(self, pipeline: str) -> dict[str, Any]:
        return dict(self._read(_note_name(pipeline)).get("positions", {}))

    def _all(self, *, positions: bool) -> dict[str, dict[str, Any]]:
        names = self.notes.note_names(self.sink.path)
        wanted = (name for name in sorted(names) if name.startswith(_POSITIONS) == positions)
        return {name: note for name in wanted if (note := self._read(name))}

    def _read(self, name: str) -> dict[str, Any]:
        if (content := self.notes.read_note(self.sink.path, name)) is None:
            return {}
        file = f"the hidden file beside it whose name ends in {name}"
        try:
            note: dict[str, Any] = json.loads(content)
            version = note["format_version"]
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{file} is damaged; restore it, or remove it") from None
        if version != FORMAT_VERSION:
            raise ValueError(f"{file} has format version {version}, from a later ETLRelay; upgrade")
        return note

    def _write(self, name: str, note: Mapping[str, Any]) -> None:
        content = json.dumps({"format_version": FORMAT_VERSION, **note}).encode()
        self.notes.write_note(self.sink.path, name, content)


def _note_name(pipeline: str) -> str:
    return _POSITIONS + hashlib.sha256(pipeline.encode(errors="surrogatepass")).hexdigest()[:16]


@dataclass
class _Stage:
    stage: Any
    publication: Publication
    prepared: Callable[[Publication, pa.Schema], None]
    committed: Callable[[Publication], None]
    transaction = None

    def begin(self, request: WriteRequest) -> None:
        self._schema = request.schema
        self.stage.begin(request)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        refused: Sequence[Violation] = self.stage.write(table)
        return refused

    def keep(self, keys: pa.Table | None) -> None:
        if isinstance(self.stage, KeepsKeys):
            self.stage.keep(keys)

    def can_adopt(self) -> bool:
        return True

    def adopt(self, receipts: Sequence[Any]) -> None:
        self.stage.adopt(receipts)

    def prepare(self) -> None:
        self.stage.prepare()
        self.prepared(self.publication, self._schema)

    def changes(self) -> Mapping[str, int]:
        return self.stage.changes() if isinstance(self.stage, CountsChanges) else {}

    def commit(self) -> None:
        self.stage.commit()
        self.committed(self.publication)

    def close(self) -> None:
        self.stage.close()
