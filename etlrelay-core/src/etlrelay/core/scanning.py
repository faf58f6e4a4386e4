"""Optional abilities of sources and readers in flows.

A source with only `read()` works in a flow too. Its columns are then those of its batches, its
rows are known by number, and each run reads all of it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, BinaryIO, Protocol, runtime_checkable

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts import Contract, Spelling, match_names
from etlrelay.core.batch import Batch
from etlrelay.core.reader import ReaderError, TabularReader
from etlrelay.core.violations import Violation, bad_rows, describe_row


@dataclass(frozen=True)
class ReadRequest:
    """What a flow wants of a source."""

    contract: Contract | None = None
    """The fields that will be decoded, under the system's names. Others need not be read."""
    notify: Callable[[str], None] = lambda _: None
    """Tells the user, in one line, of something unusual that was assumed."""
    columns: frozenset[str] | None = None
    """With no contract, the only columns that matter, in any case of letters; or None for all."""
    position: Any = None
    """The last `Mark.position` that was published, or None to start from the beginning."""
    at_once: bool = False
    """Whether to be done with the system before the first chunk, since a sink is to lock it."""
    metadata: frozenset[str] = frozenset()
    """What will be asked of `Chunk.origin`, apart from what a bad row needs."""
    until_caught_up: bool = False
    """Whether an endless source is to end once it has given what its system holds now."""
    stopping: Callable[[], bool] = lambda: False
    """For a source that has to wait without giving a chunk: whether to end instead."""
    part: Any = None
    """One of `Splits.parts`, to read just that."""
    warn: Callable[[str], None] = lambda _: None
    """As `notify`, for something that may mean missing or repeated rows."""
    complete: Mapping[str, str] | None = None
    """In a triggered run of a source that `reads_in_part`: the only `content()` to read."""
    required: Collection[str] = ()
    """The parts that such a run may not leave out. It fails if one of them is not complete."""

    def needed(self, names: Sequence[str]) -> list[str] | None:
        """Which of a system's columns to read, and at least one.

        None for all, also where some are missing: the error can then suggest what was meant.
        """
        if self.contract is not None:
            wanted = set(match_names(self.contract.names, names).values())
        elif self.columns is not None:
            folded = {name.casefold() for name in self.columns}
            wanted = {name for name in names if name.casefold() in folded}
            if len(wanted) < len(folded):
                return None
        else:
            return None
        return [name for name in names if name in wanted] or list(names[:1])


@dataclass(frozen=True)
class Mark:
    """How far a source has got once a chunk is in.

    It travels beside the rows and not in them, so it outlives any filter or join.
    """

    position: Any = None
    """JSON to resume from. It is stored together with the outputs, and never ahead of them."""
    partition: str | None = None
    """Which of the source's independently ordered parts the rows are from."""
    active: frozenset[str] = frozenset()
    """The partitions with rows still unread, all of which a watermark has to wait for."""
    waiting: frozenset[str] = frozenset()
    """The others, if they may get more in this run."""
    lag: int | None = None
    """How many rows are still unread."""


@dataclass(frozen=True)
class Chunk:
    """Records as a source found them, one row each, whether they could be decoded or not."""

    table: pa.Table
    violations: Sequence[Violation] = ()
    """What could not be decoded. Those cells, or for a fault with no field the row, are ignored."""
    origin: Mapping[str, Callable[[], pa.Array]] = field(default_factory=dict)
    """Columns about the rows, made only if wanted: `position` and `raw` as text, and whatever
    metadata the source's traits offer. A reader gives `line` in place of `position`."""
    spelling: Spelling | None = None
    """For a system with no types of its own: how its text is to be read."""
    skipped: Sequence[str] = ()
    """The columns that were left out because the contract has no use for them."""
    mark: Mark | None = None
    textual: bool = False
    """Whether the system declares no types, so that any column could be read as text."""
    undecoded: pa.Table | None = None
    """The same columns as the system sent them, to show the values behind `violations`."""
    absent: pa.Array | None = None
    """True for a row that has no record, as a tombstone has. No field is required of it."""

    def only(self, kept: pa.Array) -> "Chunk":
        """The records in the mask `kept`."""
        if not kept.false_count:
            return self
        return replace(
            self,
            table=self.table.filter(kept),
            violations=[violation.among(kept) for violation in self.violations],
            origin={name: partial(_among, make, kept) for name, make in self.origin.items()},
            undecoded=None if self.undecoded is None else self.undecoded.filter(kept),
            absent=None if self.absent is None else self.absent.filter(kept),
        )


def _among(make: Callable[[], pa.Array], kept: pa.Array) -> pa.Array:
    return make().filter(kept)


def strict_batches(chunks: Iterable[Chunk], origin: str, label: str = "") -> Iterator[Batch]:
    """For `read()`: the rows, or a ReaderError that places a bad one by `label` and `origin`."""
    for chunk in chunks:
        if (bad := bad_rows(chunk.violations)) is not None:
            row = pc.indices_nonzero(bad)[0].as_py()
            fault = describe_row(chunk.table, chunk.violations, row)
            raise ReaderError(f"{label}{chunk.origin[origin]()[row]}: {fault}")
        if chunk.table.num_rows:
            yield Batch(chunk.table)


@runtime_checkable
class Scans(Protocol):
    """A source that can reject records, say where each came from, be endless, or resume."""

    def scan(self, request: ReadRequest) -> Iterable[Chunk]:
        """Give the records. With none, give an empty chunk that has the columns.

        An endless source gives an empty chunk now and then while it waits.
        """
        ...


@runtime_checkable
class DeclaresSchema(Protocol):
    """A source that can ask its system for the columns without reading rows."""

    def declared_schema(self) -> pa.Schema | None:
        """The columns, with the null type where the system cannot tell; or None if it cannot."""
        ...


@runtime_checkable
class Splits(Protocol):
    """A source whose rows can be read as independent parts, such as files or ranges of keys."""

    def parts(self, request: ReadRequest, wanted: int) -> Sequence[Any]:
        """A value for each, which is sent to a worker and holds no secret. None is the whole.

        Together they give the rows and the marks of the whole. At least `wanted` would be best.
        """
        ...


@runtime_checkable
class SplitsStream(Protocol):
    """A reader that can start in the middle of a file, given a `ReadRequest.part`."""

    def parts(self, stream: BinaryIO, wanted: int) -> Sequence[tuple[Any, int]]:
        """As in `Splits`, each with the number of rows before it."""
        ...


@runtime_checkable
class DecodesRecords(Protocol):
    """A reader that goes on past a bad record, and knows where each record was."""

    def records(self, stream: BinaryIO, request: ReadRequest) -> Iterable[Chunk]:
        """As `Scans.scan`, for one stream, which stays open."""
        ...


@runtime_checkable
class DecodesMessages(Protocol):
    """A reader that takes records which come one to a message."""

    def messages(self, values: pa.Array, contract: Contract | None) -> Chunk:
        """A row for each of `values`, which are bytes. With no contract, types are inferred."""
        ...


@dataclass(frozen=True)
class Identity:
    """What a source reads. A position holds only while `system` and `name` stay the same.

    It is stored, so hash whatever comes from a URL. Leave it empty if the position itself names
    each thing that was read, as that of files does.
    """

    system: str = ""
    """What the system calls itself, whatever the address and the account by which it is reached."""
    name: str = ""
    """What is read there, such as a table."""
    selection: str = ""
    """What else tells two sources apart but may be edited, such as the wording of a query."""
    path: str = ""
    """The absolute path of a system that is a local file, which may move with its pipeline."""
    aliases: Sequence[str] = ()
    """Weaker signs than `system`, by which a successor could tell that it took over from this."""
    succeeds: Sequence[str] = ()
    """The `aliases` of what this may have taken over from. The run then goes on with a warning."""


@runtime_checkable
class Identifies(Protocol):
    """A source that resumes, and can tell whether it is the one that a position was saved for."""

    def identity(self) -> Identity:
        """Ask the system."""
        ...

    def adopt(self, positions: Sequence[Any]) -> Any:
        """For `state adopt`: the first position, freed of whatever ties it to where the data was.

        A source with an empty identity may be given more, of others that it has taken in.
        """
        ...


@runtime_checkable
class Acknowledges(Protocol):
    """A source that tells its system how far it has been read."""

    def acknowledge(self, position: Any) -> None:
        """Called once `position` is published: during a stream's scan, or after a finite one."""
        ...


@runtime_checkable
class ListsContent(Protocol):
    """A source that can say what it holds without reading it, and so can trigger a job."""

    def content(self) -> Mapping[str, str]:
        """Each part, such as a file, with some text that changes when it does."""
        ...


def records_of(reader: TabularReader, stream: BinaryIO, request: ReadRequest) -> Iterable[Chunk]:
    """What any reader makes of `stream`, whether or not it is one that `DecodesRecords`."""
    if isinstance(reader, DecodesRecords):
        return reader.records(stream, request)
    return (Chunk(batch.table) for batch in reader.read(stream))
