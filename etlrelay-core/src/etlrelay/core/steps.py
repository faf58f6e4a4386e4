"""What a processor can do in a flow beyond one batch in, one batch out.

The runner pushes tables through operators on one thread, so a graph of any shape cannot deadlock.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import IntEnum
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.core.scanning import Mark
from etlrelay.core.violations import Violation, bad_rows
from etlrelay.diagnostics import KeyPath, Problem, no_such
from etlrelay.types import type_name

MAIN = "main"
"""The input that a step's own flow feeds, and the output that it goes on with."""
REJECTED = "rejected"
"""The output for bad rows. A row on it stops the run, unless a flow consumes it."""
LATE = "late"
"""Likewise, for rows whose window has closed."""


class Extent(IntEnum):
    """How much of its data an edge carries in one run."""

    FINITE = 0
    PARTIAL = 1
    """What is new since the run before."""
    ENDLESS = 2


@dataclass(frozen=True)
class Shape:
    """What is known of an edge before any row is on it. The null type fits anywhere."""

    schema: pa.Schema
    groups: tuple[str, ...] = ()
    """Columns, such as a window's, by which whole-input steps split their input. They keep them."""
    regrouped: bool = False
    """Whether a step has used `groups`, after which dropping them simply ends the grouping."""
    keys: tuple[str, ...] = ()
    """Those of `groups` that a partition gave, and not a window."""

    def having(self, fields: Iterable[pa.Field]) -> "Shape":
        """The same edge with other columns."""
        return replace(self, schema=pa.schema(fields))


@dataclass(frozen=True)
class Output:
    """Rows for one of a step's outputs."""

    table: pa.Table
    name: str = MAIN
    violations: Sequence[Violation] = ()
    """On `rejected`: why."""
    first: int = 0
    """On `rejected` and `late`: where the first of these rows was in the table that was pushed."""
    fault: str | None = None
    """On those two: that row's position and fault in words, if `violations` cannot tell them."""


class OutputError(ValueError):
    """A step has failed over one of its outputs. `code` is a diagnostic's code."""

    def __init__(self, output: str, code: str, message: str) -> None:
        super().__init__(message)
        self.output, self.code = output, code


def route(given: pa.Table, passed: pa.Table, violations: Sequence[Violation]) -> Iterator[Output]:
    """Send the bad rows to `rejected` as they were `given`, and the others on as `passed`."""
    bad = bad_rows(violations)
    if bad is None:
        yield Output(passed)
        return
    reasons = [violation.among(bad) for violation in violations]
    yield Output(given.filter(bad), REJECTED, reasons, pc.indices_nonzero(bad)[0].as_py())
    yield Output(passed.filter(pc.invert(bad)))


@dataclass(frozen=True)
class Setting:
    """What a step is prepared in. Mistakes go to `problems`, so that all are found at once."""

    memory_limit: int = 1024**3
    """The bytes that one whole-input step may hold before it spills."""
    scratch: Path | None = None
    """Where to spill; by default the system's temporary folder."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    problems: list[Problem] = field(default_factory=list)
    endless: bool = False
    """Whether an input of the step is."""
    warnings: list[Problem] = field(default_factory=list)

    def report(self, path: KeyPath, message: str, code: str = "type-mismatch") -> None:
        """Note a mistake in the option at `path`."""
        self.problems.append(Problem(path, message, code))

    def warn(self, path: KeyPath, message: str) -> None:
        """Note that the option at `path` works, but probably not as it was meant to."""
        self.warnings.append(Problem(path, message))

    def column(self, shape: Shape, name: str, *path: str | int) -> pa.Field:
        """The column that the option at `path` names. If it is missing, one of the null type."""
        if name in shape.schema.names:
            return shape.schema.field(name)
        message = no_such("column", name, shape.schema.names, "no")
        self.problems.append(Problem(path, message, "unknown-name", column=name))
        return pa.field(name, pa.null())

    def groups(self, shape: Shape) -> list[str]:
        """The columns of the window and the partition that a whole-input step runs within."""
        names = shape.schema.names
        window = [name for name in shape.groups if name not in shape.keys]
        lost = [("partition", name) for name in shape.keys if name not in names]
        lost += [("window", name) for name in window[:1] if not set(window) & set(names)]
        for what, name in () if shape.regrouped else lost:
            message = f"this step runs once per {what}, but {name} was dropped; keep it"
            self.report((), message, "unknown-name")
        return [name for name in shape.groups if name in names]

    def expect(self, found: pa.Field, fits: bool, wanted: str, *path: str | int) -> bool:
        """Whether `found` `fits`; if not, and its type is known, say what was `wanted`."""
        if not fits and not pa.types.is_null(found.type):
            self.report(path, f'column "{found.name}" is {type_name(found.type)}, not {wanted}')
        return fits


class Operator:
    """A step at work on inputs of known shapes. It opens nothing until rows arrive.

    Inputs arrive one after another: each of `Step.other_inputs` in full, and then the main one.
    """

    done = False
    """Set once no further input could change the output."""

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self.shapes = shapes
        """The shape of each output. That of `rejected` leaves out the columns of reasons."""

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        """Take some rows of the input `port`."""
        return [Output(table)]

    def flush(self, checkpoint: bool) -> Iterable[Output]:
        """In a stream, after each chunk and before a `checkpoint`: give any rows that wait.

        Those that an operator still holds at a checkpoint are lost in a crash.
        """
        return ()

    def finish(self) -> Iterable[Output]:
        """Give what was held back for the end of the input."""
        return ()

    def close(self) -> None:
        """Release everything. It is called however the run ends, perhaps twice."""


class Transform(Operator):
    """An operator that needs no state: `apply` makes the outputs for each table."""

    def __init__(
        self, shapes: Mapping[str, Shape], apply: Callable[[pa.Table], Iterable[Output]]
    ) -> None:
        super().__init__(shapes)
        self._apply = apply

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        """Apply the function."""
        return self._apply(table)


@runtime_checkable
class WatchesMarks(Protocol):
    """An operator that acts on a source's progress, as a window does when time moves on."""

    def advance(self, mark: Mark) -> Iterable[Output]:
        """Called after the rows that `mark` came with, even if none of them got this far."""
        ...


@runtime_checkable
class HoldsWindows(Protocol):
    """The operator of a step with `windows`, in a stream. Times are microseconds since the epoch.

    It keeps the rows of its main output until the runner, which waits for the other side of any
    join, releases them. So the steps after it see whole windows, and need no state.
    """

    def open(self, folder: Path) -> None:
        """Learn where it may keep rows from one run to the next. Called before any `restore`."""
        ...

    def watermark(self) -> int | None:
        """The windows that end by then are closed."""
        ...

    def silence(self) -> float:
        """How long it has had nothing to read. Past 1, the other side of a join need not wait."""
        ...

    def release(self, until: int) -> Iterable[Output]:
        """Close the windows that end by then, and give their rows."""
        ...

    def settle(self) -> None:
        """The last snapshot is published, so what only earlier ones need can go."""
        ...


@runtime_checkable
class KeepsState(Protocol):
    """An operator whose state carries over to the next run of a resumable source."""

    def snapshot(self) -> Any:
        """JSON, which is stored together with the source's position."""
        ...

    def restore(self, state: Any) -> None:
        """Go on from a snapshot."""
        ...
