"""Optional abilities for change data capture: one log that has the changes of many tables.

A flow follows a log in rounds. It says where each table stands, the log says what has happened
since, and the flow publishes that for all the tables together. Each table keeps its own position.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

__all__ = [
    "COMMITTED_AT",
    "OPERATION",
    "Changes",
    "FollowsLog",
    "Log",
    "LogRequest",
    "Subscriber",
    "Wants",
]

OPERATION = "_etlrelay_operation"
"""A column of `Chunk.events`, and of the rows of a `SourceTable.logged` sink.

It is `put`, `delete` or `truncate`. A sink gets one kind at a time, and no key twice in a batch.
A deletion has only its key.
"""
COMMITTED_AT = "_etlrelay_committed_at"
"""The column beside it that says when. Only a sink with `Traits.keeps_history` can count on it."""

Wants = Literal["changes", "rows", "versions", "whole"]
"""
- `changes`: every change as a row, in order.
- `rows`: chunks in which no key repeats, with their `events`. Older versions may be left out.
- `versions`: the same, with the version that each transaction has left.
- `whole`: the whole table, whenever it has changed.
"""


@dataclass(frozen=True)
class Subscriber:
    """Some outputs that follow one table."""

    source: Any
    """The source, built with the options of that table."""
    wants: Wants
    """What it needs to be given of the changes."""
    position: Any = None
    """The last `Changes.position` that was published, or None to get the whole table."""


@dataclass(frozen=True)
class Changes:
    """What a subscriber is due in one round. Its source gets it as `TableRead.changes`."""

    position: Any = None
    """Where the subscriber stands afterwards. The source's scan has to end with it, as a `Mark`."""
    any_rows: bool = False
    """Whether the log has changed any of the table's rows."""
    why_whole: str | None = None
    """Set if it is due the whole table."""
    as_of: str | None = None
    """The time of the round's snapshot, in ISO 8601."""
    altered: bool = False
    """Whether the table's columns differ from those at the last position."""
    fault: str | None = None
    """Set if it cannot go on. It says why, and what to do."""
    warnings: Sequence[str] = ()
    """What the user should be told of them."""
    content: Any = None
    """Whatever else the source needs in order to scan."""


@dataclass(frozen=True)
class LogRequest:
    """Who follows a log."""

    reader: Sequence[str]
    """The pipeline and the dataset, and then each output: a name that needs no stored state."""
    positions: Sequence[Any] = ()
    """All the positions that the reader has saved, even those that it is about to give up."""
    endless: bool = False
    """Whether the run goes on until it is stopped, and so should outlast a server's restart."""
    notify: Callable[[str], None] = lambda _: None
    """Prints a notice."""
    warn: Callable[[str], None] = lambda _: None
    """Prints a warning."""
    stopping: Callable[[], bool] = lambda: False
    """Returns True once the run is stopping."""


class Log(Protocol):
    """An open log. Subscribers are given and returned by any names that the caller likes."""

    caught_up: bool
    """Whether the last `read` got to the end of the log."""
    lag_bytes: int
    """How much of the log the last `read` has left for the next."""
    left_behind: str
    """For a user who stops following without `remove`: what stays, and how to drop it."""

    def foresee(self, subscribers: Mapping[str, Subscriber]) -> Mapping[str, Changes]:
        """Raise if `read` would; else say which would be loaded whole, or fail. Change nothing."""

    def read(
        self, subscribers: Mapping[str, Subscriber], *, are_all: bool
    ) -> Mapping[str, Changes]:
        """What takes all of them to one point between two transactions. It sets the log up too.

        The results hold until the next call. A table that has just been dropped has none.
        If these `are_all` its subscribers, the log may stop recording other tables.
        """

    def wait(self, seconds: float) -> None:
        """Let so much time pass, or less if the reader is stopping. The round is over."""

    def acknowledge(self, positions: Collection[Any]) -> None:
        """These are the published positions of all subscribers. What none needs may be dropped."""

    def status(self) -> Mapping[str, Any]:
        """For `state show`: plain values by name. A name that ends in `_bytes` is a size."""

    def remove(self) -> Sequence[str]:
        """Drop what `read` has set up, and say what was done."""

    def close(self) -> None:
        """Release the connections and the files."""


@runtime_checkable
class FollowsLog(Protocol):
    """A source with `Traits.follows_log`. It also `ListsTables` and `ReadsTable`."""

    def log(self, request: LogRequest) -> Log:
        """The log of this table and of the others in its dataset. Do not connect yet."""
