"""Optional protocols for sources and readers in flows.

A source with only `read()` works in a flow too. Its schema then comes from its batches, its rows
are identified by number, and every run reads all of them.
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
    """What a flow asks a source to read, and how."""

    contract: Contract | None = None
    """The fields to decode, under the source's column names. Other columns can be skipped."""
    notify: Callable[[str], None] = lambda _: None
    """Prints a one-line notice to the user, such as an unusual assumption about the data."""
    columns: frozenset[str] | None = None
    """With no contract: the only columns needed, matched ignoring case. None means all."""
    position: Any = None
    """The last `Mark.position` that was published, or None to start from the beginning."""
    at_once: bool = False
    """Whether to finish reading before yielding a chunk, because a sink will lock the system."""
    metadata: frozenset[str] = frozenset()
    """The `Chunk.origin` columns that the flow needs, besides those that locate a bad row."""
    until_caught_up: bool = False
    """Whether an endless source should stop once it has read the rows that exist now."""
    stopping: Callable[[], bool] = lambda: False
    """Returns True once the run is stopping. Poll it while waiting without yielding chunks."""
    part: Any = None
    """A value from `Splits.parts`, to read only that part. None reads everything."""
    warn: Callable[[str], None] = lambda _: None
    """Like `notify`, but prints a warning. Use it when rows may be missing or duplicated."""
    complete: Mapping[str, str] | None = None
    """In a triggered run with `Traits.reads_in_part`: the only `content()` entries to read."""
    required: Collection[str] = ()
    """The entries that such a run must read. The source fails if one is not complete."""
    sample: bool = False
    """Whether the first rows are enough, as for a preview, so that a source can ask for no more."""
    most_rows: int | None = None
    """The most rows that a stream's chunk should have, since a checkpoint cannot divide one."""
    plain: bool = False
    """Whether to do without any faster way that cuts the rows into other chunks than release 1.1.0
    did. The retry of a run that it left unfinished is recognised by its chunks."""

    def needed(self, names: Sequence[str]) -> list[str] | None:
        """The columns of `names` that have to be read (at least one), or None to read them all.

        It is None too if one of `columns` is missing, so that the error can suggest a similar name.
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
    """A source's progress after a chunk. It is kept apart from rows, so no filter can drop it."""

    position: Any = None
    """A JSON value to resume from. It is committed with the outputs, never before them."""
    partition: str | None = None
    """The partition that the rows came from. Rows are ordered only within a partition."""
    active: frozenset[str] = frozenset()
    """The partitions that have unread rows. A watermark has to wait for all of them."""
    waiting: frozenset[str] = frozenset()
    """The partitions that have no unread rows now, but may get more in this run."""
    lag: int | None = None
    """How many rows are still unread."""


@dataclass(frozen=True)
class Chunk:
    """Records read from a source, one row each, including those that could not be decoded."""

    table: pa.Table
    """A row for each record."""
    violations: Sequence[Violation] = ()
    """The decoding errors. The bad cells are ignored, or the whole row if no field is named."""
    origin: Mapping[str, Callable[[], pa.Array]] = field(default_factory=dict)
    """Functions that build metadata columns on demand: `position` and `raw` as text, and those
    in `Traits.metadata`. A reader gives `line` instead of `position`."""
    spelling: Spelling | None = None
    """For a system with no types of its own: how its text represents nulls and bytes."""
    skipped: Sequence[str] = ()
    """The columns that were not read because the contract does not use them."""
    mark: Mark | None = None
    """How far the source has got once these rows are through."""
    textual: bool = False
    """Whether the system declares no types, so that any column could be read as text."""
    undecoded: pa.Table | None = None
    """The same columns before decoding, used to show the values behind `violations`."""
    absent: pa.Array | None = None
    """A mask of the rows with no record, such as tombstones. They need no required fields."""
    unchanged: pa.Table | None = None
    """For a mirror: the keys of rows that the source still has, and does not give again."""
    events: pa.Table | None = None
    """From a log: the key of each row and of each deleted row, with what was done, and when."""

    def only(self, kept: pa.Array) -> "Chunk":
        """A copy of the chunk with only the rows where the mask `kept` is true."""
        if not kept.false_count:
            return self
        return replace(
            self,
            table=self.table.filter(kept),
            violations=[violation.among(kept) for violation in self.violations],
            origin={name: partial(_filtered, make, kept) for name, make in self.origin.items()},
            undecoded=None if self.undecoded is None else self.undecoded.filter(kept),
            absent=None if self.absent is None else self.absent.filter(kept),
        )


def _filtered(make: Callable[[], pa.Array], kept: pa.Array) -> pa.Array:
    return make().filter(kept)


def strict_batches(chunks: Iterable[Chunk], origin: str, label: str = "") -> Iterator[Batch]:
    """Turn chunks into batches. A bad row is a ReaderError, located by its `origin` column."""
    for chunk in chunks:
        if (bad := bad_rows(chunk.violations)) is not None:
            row = pc.indices_nonzero(bad)[0].as_py()
            fault = describe_row(chunk.table, chunk.violations, row)
            raise ReaderError(f"{label}{chunk.origin[origin]()[row]}: {fault}")
        if chunk.table.num_rows:
            yield Batch(chunk.table)


@runtime_checkable
class Scans(Protocol):
    """A source that can reject records, report where each came from, stream, or resume."""

    def scan(self, request: ReadRequest) -> Iterable[Chunk]:
        """Yield the records in chunks. If there are none, yield an empty chunk with the columns.

        An endless source yields an empty chunk now and then while it waits for rows. That ends a
        run with `until_caught_up`, unless its `Mark.active` says that rows are still unread.
        """


@runtime_checkable
class DeclaresSchema(Protocol):
    """A source that can ask its system for the columns without reading rows."""

    def declared_schema(self) -> pa.Schema | None:
        """The schema, or None if unknown. A column of unknown type gets the null type."""


@runtime_checkable
class Splits(Protocol):
    """A source whose rows can be read as independent parts, such as files or ranges of keys."""

    def parts(self, request: ReadRequest, wanted: int) -> Sequence[Any]:
        """Describe each part, ideally at least `wanted` of them. `[None]` means one whole part.

        The values go to workers, so leave out secrets. Together the parts yield all rows and marks.
        """


@runtime_checkable
class SplitsStream(Protocol):
    """A reader that can start in the middle of a file, given a `ReadRequest.part`."""

    def parts(self, stream: BinaryIO, wanted: int) -> Sequence[tuple[Any, int]]:
        """Like `Splits.parts`, but pair each part with the number of rows before it."""


@runtime_checkable
class DecodesRecords(Protocol):
    """A reader that continues past a bad record, and reports where each record was."""

    def records(self, stream: BinaryIO, request: ReadRequest) -> Iterable[Chunk]:
        """Like `Scans.scan`, for one stream. Leave the stream open."""


@runtime_checkable
class DecodesMessages(Protocol):
    """A reader that decodes messages, such as Kafka's, which hold one record each."""

    def messages(self, values: pa.Array, contract: Contract | None) -> Chunk:
        """Decode each binary value into one row. With no contract, infer the types."""


@runtime_checkable
class Redecodes(Protocol):
    """A source whose `raw` records are not JSON objects, and which can decode them in a replay."""

    def redecode(
        self, file: str, lines: Sequence[int], texts: pa.Array, request: ReadRequest
    ) -> Chunk | None:
        """A row for each of `texts`, which were rejected at those lines, and may have been mended.

        Return None if they are JSON objects after all. A call of `request.warn` stops the replay,
        unless the user has said to trust the file's header.
        """


@runtime_checkable
class RedecodesRecords(Protocol):
    """A reader that can do the same, by the header and the conventions of the records' file."""

    def redecode(
        self, stream: BinaryIO, lines: Sequence[int], texts: pa.Array, request: ReadRequest
    ) -> Chunk:
        """Like `Redecodes.redecode`. The request has a contract."""


@dataclass(frozen=True)
class Identity:
    """Identifies what a source reads. A saved position is valid for one `system` and `name`.

    It is stored, so hash anything that comes from a URL. Leave it empty if the position itself
    names everything that was read, as a file source's does.
    """

    system: str = ""
    """The system's own id, which does not depend on the address or account used to reach it."""
    name: str = ""
    """What is read from the system, such as a table."""
    selection: str = ""
    """Anything else that tells two sources apart but may be edited, such as a query's text."""
    path: str = ""
    """The absolute path of a system that is a local file, which may move with its pipeline."""
    aliases: Sequence[str] = ()
    """Weaker ids than `system`, such as an address, that a successor can list in `succeeds`."""
    succeeds: Sequence[str] = ()
    """The `aliases` of systems that this may have replaced. A match resumes with a warning."""


@runtime_checkable
class Identifies(Protocol):
    """A resumable source that can check that a saved position belongs to it."""

    def identity(self) -> Identity:
        """Ask the system for its identity."""

    def adopt(self, positions: Sequence[Any]) -> Any:
        """For `state adopt`: return `positions[0]` without what ties it to the old location.

        A source with an empty identity may also get positions of other sources, to merge in.
        """


@runtime_checkable
class Acknowledges(Protocol):
    """A source that tells its system how far it has been read."""

    def acknowledge(self, position: Any) -> None:
        """Called once `position` is committed: during a stream's scan, or after a finite one."""


@runtime_checkable
class ListsContent(Protocol):
    """A source that can list its content without reading it, and so can trigger a job."""

    def content(self) -> Mapping[str, str]:
        """Map each entry, such as a file, to a version string that changes when it does."""


def records_of(reader: TabularReader, stream: BinaryIO, request: ReadRequest) -> Iterable[Chunk]:
    """Read `stream` as chunks with any reader, whether or not it implements `DecodesRecords`."""
    if isinstance(reader, DecodesRecords):
        return reader.records(stream, request)
    return (Chunk(batch.table) for batch in reader.read(stream))
