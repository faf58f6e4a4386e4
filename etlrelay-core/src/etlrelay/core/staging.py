"""Optional abilities of sinks in flows.

A run stages every output, and commits them in order once all are prepared. Its journal holds only
each sink's options and the run's id, so from those a sink must be able to find what it staged.

A sink with only `write()` works in a flow too. Its rows are kept on disk until every output is
checked, but a failure while it writes may leave part of them.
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
    """Unique, and safe in a file name."""
    pipeline: str
    """Its path in the project, and its profile."""
    positions: dict[str, Any] = field(default_factory=dict)
    """By the time of `prepare`, where the sources of this output stand. A sink may store these
    with the rows."""
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """Where the sinks of one system meet, to share a transaction."""
    journal: dict[str, Any] = field(default_factory=dict)
    """By the time of `prepare`, what a sink that `StoresState` keeps until `forget`, as JSON."""


@dataclass(frozen=True)
class WriteRequest:
    """What a flow is about to give a stage."""

    schema: pa.Schema
    routes: bool = False
    """Whether the run goes on past a refused row. If not, a stage need find only the first."""
    sensitive: bool = False
    """Whether some values have to stay out of messages."""


class Stage(Protocol):
    """One output on its way. Nothing of it shows at the destination before `commit`."""

    @property
    def transaction(self) -> Hashable | None:
        """Equal for stages that commit as one and are lost with the process. None for a stage
        that, once prepared, outlives it and can be finished by `Stages.complete`."""
        ...

    def begin(self, request: WriteRequest) -> None:
        """Learn the columns. It is called once, before any rows, and even if none follow."""
        ...

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Take the rows, apart from those that the violations name."""
        ...

    def prepare(self) -> None:
        """Do everything that can fail, short of publishing."""
        ...

    def commit(self) -> None:
        """Publish."""
        ...

    def close(self) -> None:
        """Let go of locks and connections, and drop whatever was not prepared. Always called."""
        ...


@runtime_checkable
class Stages(Protocol):
    """A sink that can stage, commit and recover. Recovery may itself be cut short and repeated."""

    def stage(self, publication: Publication) -> Stage:
        """Claim the destination; fail if another run has."""
        ...

    def published(self, publication: Publication) -> bool:
        """Whether a stage that had been prepared got as far as changing the destination."""
        ...

    def complete(self, publication: Publication) -> None:
        """Commit a prepared stage that has no transaction, or finish doing so."""
        ...

    def forget(self, publication: Publication) -> None:
        """Remove every trace of the staging, committed or not."""
        ...


class Piece(Protocol):
    """Some of an output's rows, staged by a worker. The other methods are as in `Stage`."""

    def begin(self, request: WriteRequest) -> None:
        """Learn the columns."""
        ...

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Take the rows, apart from those that the violations name."""
        ...

    def receipt(self) -> Any:
        """Finish, and give a plain value for the stage to adopt."""
        ...

    def close(self) -> None:
        """Let go."""
        ...


@runtime_checkable
class StagesPieces(Protocol):
    """A sink whose traits give `pieces`. Its stage `Adopts` them."""

    def piece(self, publication: Publication, number: int) -> Piece:
        """Start the piece `number`. A retry starts it again, and only one of them is adopted."""
        ...


@runtime_checkable
class Adopts(Protocol):
    """A stage that can take pieces in place of rows. `Stages.forget` removes any that are left."""

    def can_adopt(self) -> bool:
        """Whether the real system allows it. If not, the stage is given the rows."""
        ...

    def adopt(self, receipts: Sequence[Any]) -> None:
        """After `begin`: take the pieces, in order."""
        ...


@runtime_checkable
class KeepsKeys(Protocol):
    """The stage of a sink whose traits give `deletes_missing_by`."""

    def keep(self, keys: pa.Table | None) -> None:
        """Do not delete these keys, whose rows were rejected. None, or a null, is any key."""
        ...


@runtime_checkable
class CountsChanges(Protocol):
    """A stage that can tell what it does to the destination's rows."""

    def changes(self) -> Mapping[str, int]:
        """After `prepare`: those of `inserted`, `updated`, `deleted` and `skipped` that it knows.

        A skipped row is one that the destination took without an error, and did not keep.
        """
        ...


@runtime_checkable
class KeepsPositions(Protocol):
    """A sink that commits `Publication.positions` with its rows, so that no disk is needed."""

    def positions(self, pipeline: str) -> Mapping[str, Any]:
        """Those of the pipeline's last publication here."""
        ...

    def forget_positions(self, pipeline: str) -> None:
        """Delete them."""
        ...


@runtime_checkable
class StoresState(KeepsPositions, Protocol):
    """A sink that keeps enough for a run to go on after a rename, or with no state folder."""

    def pipelines(self) -> Sequence[str]:
        """Those that have positions here."""
        ...

    def store_positions(self, pipeline: str, positions: Mapping[str, Any]) -> None:
        """Replace those of `pipeline`, and touch no row."""
        ...

    def unfinished(self) -> Sequence[Publication]:
        """Those of any pipeline that have left something here, each with its `journal`."""
        ...

    def is_empty(self) -> bool:
        """Whether the destination is missing or holds nothing."""
        ...


@runtime_checkable
class Screens(Protocol):
    """A sink with only `write()` that can tell beforehand which rows it could not take."""

    def screen(self, table: pa.Table) -> Sequence[Violation]:
        """Those rows, which then never reach `write`."""
        ...


@runtime_checkable
class Obstructs(Protocol):
    """A sink whose stage may keep a source of the same run from being read."""

    def obstructs(self, source: object) -> bool:
        """If so, that source is asked to read `at_once`."""
        ...


@runtime_checkable
class ChecksSchema(Protocol):
    """A sink that can ask its system whether some columns would be accepted."""

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """The reasons why not. Nothing is written."""
        ...
