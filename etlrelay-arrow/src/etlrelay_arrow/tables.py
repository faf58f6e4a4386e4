"""Optional abilities for datasets of many tables, and for mirrors.

A flow asks the source what its table is like, follows the columns through the steps, and tells
the sink. So any source can be mirrored to any sink, and neither knows the other.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Protocol, Self, runtime_checkable

import pyarrow as pa

from etlrelay_arrow.changes import Changes

__all__ = [
    "FollowsSource",
    "HoldsTables",
    "ListedTable",
    "ListsTables",
    "NeedsAllRows",
    "ReadsTable",
    "SourceTable",
    "TableRead",
]


@dataclass(frozen=True)
class ListedTable:
    """One of the tables that a dataset with `tables` can stand for."""

    name: str
    """What `tables` matches, and `${table}` stands for."""
    options: Mapping[str, Any]
    """The options that make the source read just this table."""
    by_name_only: bool = False
    """Whether patterns pass over it, as they do over a view."""
    snapshot: Any = None
    """A plain value by which all the tables are read as of one moment. It holds no secret."""


@runtime_checkable
class ListsTables(Protocol):
    """A source that can stand for many tables. Its component sets `any_table`."""

    def tables(self) -> AbstractContextManager[Sequence[ListedTable]]:
        """List the tables. Their snapshot has to stay usable until the block ends."""


@runtime_checkable
class HoldsTables(Protocol):
    """A reader of files that hold several tables, as a workbook does."""

    def tables_in(self, stream: BinaryIO) -> Sequence[ListedTable]:
        """List the tables, each with the options of the format that choose it."""


@dataclass(frozen=True)
class SourceTable:
    """What a source knows of its table. A sink gets it with the columns as the sink names them."""

    columns: Sequence[str] = ()
    """The names of its columns."""
    key: Sequence[str] = ()
    """The columns of its key; empty if it has none."""
    required: Sequence[str] = ()
    """The columns that never hold a null."""
    cursor: str | None = None
    """The column by which it is resumed, if any."""
    system: str = ""
    """The kind of system, if another of that kind can take its types and spelling as they are."""
    declared: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column with a fixed type, the system's names for it, most exact first."""
    location: str = ""
    """Equal to `FollowsSource.destination` if a sink would write this very table."""
    verbatim: bool = False
    """For a sink: as in `TableRead`."""
    changes_only: bool = False
    """For a sink: it gets only new and changed rows, and the other keys by `KeepsKeys.keep`."""
    unfiltered: bool = False
    """For a sink: every row of the source reaches it, so a key that it lacks was missed."""
    logged: bool = False
    """For a sink: it gets only changes, which have the columns `OPERATION` and `COMMITTED_AT`."""
    as_of: str | None = None
    """For a sink: as in `Changes`, if it gets a table of a log whole."""


@dataclass(frozen=True)
class TableRead:
    """How a source is to read its table."""

    excluded: Collection[str] = ()
    """The columns never to select, in any case of letters."""
    snapshot: Any = None
    """That of its `ListedTable`."""
    described: SourceTable | None = None
    """What it said of the table earlier in the run. The rows have to agree with that."""
    verbatim: bool = False
    """Whether to give all columns but the cursor as text, in the system's own spelling."""
    mirrored: bool = False
    """Whether to raise NeedsAllRows if the rows before its position may have changed."""
    lists_unchanged: bool = False
    """Whether to give the key and cursor of every other row in `Chunk.unchanged`."""
    audited: bool = False
    """Whether a mirror checks those against its own rows, and so finds any that it has missed."""
    changes: Changes | None = None
    """For a source that follows a log, what to read. With None it reads the table as it is."""

    def excludes(self, column: str) -> bool:
        """Whether `column` is excluded."""
        return any(name.casefold() == column.casefold() for name in self.excluded)


@runtime_checkable
class ReadsTable(Protocol):
    """A source whose system declares keys and types."""

    def source_table(self) -> SourceTable:
        """Ask the system about the table, excluded columns and all."""

    def reading(self, how: TableRead) -> Self:
        """A copy of this source that reads in that way."""


@runtime_checkable
class FollowsSource(Protocol):
    """A sink that takes its key and its columns from the source, and can merge a mirror's changes.

    That includes `logged` ones. Any other mirror is replaced whole, and its columns are found by
    reading it as a source.
    """

    system: str
    """As in `SourceTable`."""
    followed: SourceTable | None
    """What `follow` was given. The journal keeps it, to finish an interrupted run."""

    def follow(self, table: SourceTable) -> None:
        """Learn about the source, before any stage begins. Nothing is written."""

    def schema_changes(self, schema: pa.Schema) -> Sequence[str] | None:
        """What taking these columns would change, in words; None if it would create the table.

        Raises NeedsAllRows if the changed rows will not be enough.
        """

    def destination(self) -> str:
        """Ask the system for a name that is equal only for sinks that write the same table."""


class NeedsAllRows(BaseException):
    """The run has to start again and read the whole table. The argument says why.

    That is no failure, so no `except Exception` may catch it.
    """
