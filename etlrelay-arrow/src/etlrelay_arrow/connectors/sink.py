"""The base class of a sink whose system has transactions."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import Problem
from etlrelay.plugins import (
    Batch,
    Component,
    Context,
    OptionsError,
    Publication,
    Traits,
    Violation,
    WriteRequest,
)

FORMAT_VERSION = 1
_TO_DEFINE = ("connect", "create", "insert", "load_note", "save_note")


class TransactionalSink(Component):
    """A sink that appends each row exactly once. Define the five methods from `connect` on.

    A pipeline's note is a text that is committed with the rows. It holds the sources' positions,
    and tells after a crash whether the commit took place.
    """

    def connect(self, context: Context) -> Any:
        """Begin a transaction. The result has `commit()`, and a `close()` that rolls back."""
        raise NotImplementedError

    def create(self, connection: Any, schema: pa.Schema) -> None:
        """Get the destination ready for these columns; ValueError if it cannot take them."""
        raise NotImplementedError

    def insert(self, connection: Any, table: pa.Table) -> Sequence[Violation] | None:
        """Add the rows. It may leave out some that it rejects, and return their violations."""
        raise NotImplementedError

    def load_note(self, connection: Any, pipeline: str) -> str | None:
        """The note of `pipeline` for this destination, if there is one."""
        raise NotImplementedError

    def save_note(self, connection: Any, pipeline: str, note: str) -> None:
        """Put `note` in its place, without committing."""
        raise NotImplementedError

    def system(self, context: Context) -> Hashable | None:
        """Equal for the outputs that are to share a connection, and so to commit together."""
        return None

    def traits(self, context: Context) -> Traits:
        """It appends. For another mode, override this and `replace` some of the result's fields."""
        own = type(self)
        for name in (n for n in _TO_DEFINE if getattr(own, n) is getattr(TransactionalSink, n)):
            raise OptionsError([Problem(("type",), f"{own.__name__} has no method {name}")])
        guarantee = "one transaction, with the sources' positions: all of the rows or none"
        return Traits(transactional=True, guarantee=guarantee)

    def build(self, context: Context) -> Any:
        """The sink, which calls the methods above."""
        return _Sink(self, context)


@dataclass(frozen=True)
class _Sink:
    options: TransactionalSink
    context: Context
    told: dict[str, Any] = field(default_factory=dict)
    """By pipeline, the positions that this run has read. No other run may change them."""

    def stage(self, publication: Publication) -> "_Stage":
        system = self.options.system(self.context)
        key = type(self.options), object() if system is None else system
        if key not in publication.shared:
            publication.shared[key] = self.options.connect(self.context)
        return _Stage(self, publication, key, publication.shared[key])

    def published(self, publication: Publication) -> bool:
        return self._stored(publication.pipeline).get("publication") == publication.id

    def complete(self, publication: Publication) -> None:
        """Nothing to do: a transaction does not outlive its process."""

    def forget(self, publication: Publication) -> None:
        """Nothing to do: the next note takes the place of this one."""

    def positions(self, pipeline: str) -> Mapping[str, Any]:
        self.told[pipeline] = dict(self._stored(pipeline).get("positions", {}))
        return dict(self.told[pipeline])

    def forget_positions(self, pipeline: str) -> None:
        with closing(self.options.connect(self.context)) as connection:
            self.save(connection, Publication("", pipeline))
            connection.commit()

    def write(self, batches: Iterable[Batch]) -> None:
        """For version 1."""
        tables = (batch.table for batch in batches)
        if (first := next(tables, None)) is None:
            return
        with closing(self.options.connect(self.context)) as connection:
            self.options.create(connection, first.schema)
            for table in chain([first], tables):
                for violation in self.insert(connection, table):
                    if violation.rows.true_count:
                        raise ValueError(violation.message)
            connection.commit()

    def insert(self, connection: Any, table: pa.Table) -> Sequence[Violation]:
        found = self.options.insert(connection, table)
        if found is None:
            return ()
        if isinstance(found, Sequence) and all(isinstance(one, Violation) for one in found):
            return found
        raise ValueError(f"insert has to return None or violations, not {type(found).__name__}")

    def load(self, connection: Any, pipeline: str) -> dict[str, Any]:
        if not isinstance(text := self.options.load_note(connection, pipeline), str | None):
            raise ValueError(f"load_note has to return text or None, not {type(text).__name__}")
        note: dict[str, Any] = json.loads(text or "{}")
        if (version := note.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise ValueError(
                f"its note has format version {version}, from a later ETLRelay; upgrade"
            )
        return note

    def save(self, connection: Any, publication: Publication) -> None:
        note = {"publication": publication.id, "positions": publication.positions}
        text = json.dumps({"format_version": FORMAT_VERSION, **note})
        self.options.save_note(connection, publication.pipeline, text)

    def _stored(self, pipeline: str) -> dict[str, Any]:
        with closing(self.options.connect(self.context)) as connection:
            return self.load(connection, pipeline)


@dataclass(frozen=True)
class _Stage:
    sink: _Sink
    publication: Publication
    transaction: Hashable
    connection: Any

    def begin(self, request: WriteRequest) -> None:
        self.sink.options.create(self.connection, request.schema)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        return self.sink.insert(self.connection, table)

    def prepare(self) -> None:
        pipeline = self.publication.pipeline
        stored = self.sink.load(self.connection, pipeline).get("positions", {})
        if self.sink.told.get(pipeline, stored) != stored:
            raise ValueError(
                "another run has loaded these rows meanwhile; run again. If none has, then the "
                "plugin does not keep a note of its own for each destination"
            )
        self.sink.save(self.connection, self.publication)

    def commit(self) -> None:
        self.connection.commit()
        # A stream's next checkpoint goes on from here.
        self.sink.told[self.publication.pipeline] = json.loads(
            json.dumps(self.publication.positions)
        )

    def close(self) -> None:
        if self.publication.shared.pop(self.transaction, None) is not None:
            self.connection.close()
