"""Optional protocols for sinks in flows.

A run stages every output, and commits them in order once all are prepared. Its journal holds only
each sink's options and the run's id, so from those a sink must be able to find what it staged.

A sink with only `write()` works in a flow too. Its rows are kept on disk until every output is
checked, but a failure while it writes may leave some of them in the destination.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from etlrelay.core.violations import Violation


@dataclass(frozen=True)
class Publication:
    """One attempt to publish the outputs of a run, or of a stream's checkpoint."""

    id: str
    """A unique id that is safe to use in a file name."""
    pipeline: str
    """The pipeline's path in the project, and its profile."""
    positions: dict[str, Any] = field(default_factory=dict)
    """The positions of the output's sources, set before `prepare`. A sink may commit them too."""
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """Shared by all sinks of the publication, so that those on one system share a transaction."""
    journal: dict[str, Any] = field(default_factory=dict)
    """JSON, set before `prepare`, that a `StoresState` sink keeps until `forget` is called."""


@dataclass(frozen=True)
class WriteRequest:
    """Describes the rows that a flow is about to write to a stage."""

    schema: pa.Schema
    """The columns, under the system's names."""
    routes: bool = False
    """Whether the run continues after a rejected row. If not, a stage may stop at the first."""
    sensitive: bool = False
    """Whether some values are sensitive, and must be kept out of messages."""


class Stage(Protocol):
    """An uncommitted write to one output. Nothing is visible at the destination until `commit`."""

    @property
    def transaction(self) -> Hashable | None:
        """A key that is equal for stages which commit together, and roll back if the process dies.
        None if a prepared stage survives a crash, and `Stages.complete` can commit it."""

    def begin(self, request: WriteRequest) -> None:
        """Receive the schema. It is called once, before any rows, even if there are none."""

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Stage the rows. Leave out those that the sink rejects, and return their violations."""

    def prepare(self) -> None:
        """Do all the work that can fail, without making the rows visible."""

    def commit(self) -> None:
        """Make the prepared rows visible at the destination."""

    def close(self) -> None:
        """Release locks and connections, and drop any unprepared rows. It is always called."""


@runtime_checkable
class Stages(Protocol):
    """A sink that can stage, commit and recover. Recovery steps must be safe to repeat."""

    def stage(self, publication: Publication) -> Stage:
        """Lock the destination and start a stage. Raise if another run holds the lock."""

    def published(self, publication: Publication) -> bool:
        """For recovery: whether a prepared stage has already changed the destination."""

    def complete(self, publication: Publication) -> None:
        """For recovery: commit a prepared stage that has no transaction, or finish its commit."""

    def forget(self, publication: Publication) -> None:
        """Delete the publication's staging data and markers, whether or not it was committed."""


class Piece(Protocol):
    """The part of an output's rows that one worker stages."""

    def begin(self, request: WriteRequest) -> None:
        """Receive the schema, as in `Stage.begin`."""

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Stage the rows. Leave out those that the sink rejects, and return their violations."""

    def receipt(self) -> Any:
        """Finish writing, and return a plain value that identifies the piece to `Adopts.adopt`."""

    def close(self) -> None:
        """Release the piece's files and connections."""


@runtime_checkable
class StagesPieces(Protocol):
    """A sink that workers can write to. It sets `Traits.pieces`; its stage implements `Adopts`."""

    def piece(self, publication: Publication, number: int) -> Piece:
        """Start piece `number`. A retry starts it again, and only one attempt is adopted."""


@runtime_checkable
class Adopts(Protocol):
    """A stage that takes over pieces staged by workers. `Stages.forget` deletes unused ones."""

    def can_adopt(self) -> bool:
        """Whether this destination supports pieces. If not, the stage gets the rows instead."""

    def adopt(self, receipts: Sequence[Any]) -> None:
        """Called after `begin`: add the pieces with these receipts to the stage, in order."""


@runtime_checkable
class KeepsKeys(Protocol):
    """The stage of a sink that sets `Traits.deletes_missing_by`, or `Traits.replaces_by`."""

    def keep(self, keys: pa.Table | None) -> None:
        """Do not delete these keys, whose rows were rejected. None or a null matches any key.

        With `replaces_by` it means instead: replace these slices too, even if they get no row.
        """


@runtime_checkable
class CountsChanges(Protocol):
    """A stage that can count the rows that it changes in the destination."""

    def changes(self) -> Mapping[str, int]:
        """After `prepare`: the `inserted`, `updated`, `deleted` and `skipped` counts, where known.

        A skipped row is one that the destination accepted without an error, but did not store.
        """


@runtime_checkable
class KeepsPositions(Protocol):
    """A sink that commits `Publication.positions` with its rows, so they need no local disk."""

    def positions(self, pipeline: str) -> Mapping[str, Any]:
        """The source positions of the pipeline's last commit to this destination."""

    def forget_positions(self, pipeline: str) -> None:
        """Delete the pipeline's stored positions."""


@runtime_checkable
class StoresState(KeepsPositions, Protocol):
    """A sink that stores enough state to resume after a rename, or with no state folder."""

    def pipelines(self) -> Sequence[str]:
        """The pipelines that have positions stored in this destination."""

    def store_positions(self, pipeline: str, positions: Mapping[str, Any]) -> None:
        """Replace the stored positions of `pipeline`, without changing any rows."""

    def unfinished(self) -> Sequence[Publication]:
        """Every pipeline's publications that are not yet cleaned up here, with their journals."""

    def is_empty(self) -> bool:
        """Whether the destination is missing or has no rows."""


@runtime_checkable
class Screens(Protocol):
    """A sink with only `write()` that can tell in advance which rows it would reject."""

    def screen(self, table: pa.Table) -> Sequence[Violation]:
        """Return the violations of the rows to reject. Those rows never reach `write`."""


@runtime_checkable
class Obstructs(Protocol):
    """A sink whose open stage may block a source of the same run, for example with a lock."""

    def obstructs(self, source: object) -> bool:
        """Whether the stage would block `source`, which then gets `ReadRequest.at_once`."""


@runtime_checkable
class ChecksSchema(Protocol):
    """A sink that can ask its system whether it would accept a schema."""

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """The reasons why `schema` would be refused, if any. Write nothing."""
