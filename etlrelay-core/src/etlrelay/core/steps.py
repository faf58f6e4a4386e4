"""Operators and ports: what a processor can do in a flow beyond one batch in, one batch out.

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

from etlrelay.contracts import Contract
from etlrelay.core.scanning import Mark
from etlrelay.core.violations import Violation, bad_rows
from etlrelay.diagnostics import KeyPath, Problem, no_such
from etlrelay.types import type_name

MAIN = "main"
"""The name of a step's default input and output, which link it to the steps around it."""
REJECTED = "rejected"
"""The output for bad rows. A row on it stops the run, unless a flow consumes it."""
LATE = "late"
"""The output for rows whose window has closed. They stop the run unless a flow consumes them."""


class Extent(IntEnum):
    """How much of a dataset one run reads: all of it, only the new rows, or an endless stream."""

    FINITE = 0
    """Every run gets all of the rows."""
    PARTIAL = 1
    """Only the rows that are new since the last run."""
    ENDLESS = 2
    """The rows keep coming until the run is stopped."""


@dataclass(frozen=True)
class Shape:
    """The schema and grouping of a step's input or output. The null type matches any type."""

    schema: pa.Schema
    """The columns."""
    groups: tuple[str, ...] = ()
    """Window and partition columns. Whole-input steps run once per group, and keep them."""
    regrouped: bool = False
    """Whether a step has used `groups`, after which dropping them simply ends the grouping."""
    keys: tuple[str, ...] = ()
    """The columns of `groups` that come from a partition rather than a window."""

    def having(self, fields: Iterable[pa.Field]) -> "Shape":
        """A copy of the shape with `fields` as its columns."""
        return replace(self, schema=pa.schema(fields))


@dataclass(frozen=True)
class Output:
    """Rows for one of a step's outputs."""

    table: pa.Table
    """The rows."""
    name: str = MAIN
    """The output that they leave on."""
    violations: Sequence[Violation] = ()
    """On `rejected`: why the rows were rejected."""
    first: int = 0
    """On `rejected` and `late`: the index of the first of these rows in the pushed table."""
    fault: str | None = None
    """On `rejected` and `late`: that row's position and error, if `violations` cannot give them."""


class OutputError(ValueError):
    """An error in one of a step's outputs. `code` is a diagnostic code."""

    def __init__(self, output: str, code: str, message: str) -> None:
        super().__init__(message)
        self.output, self.code = output, code


def route(given: pa.Table, passed: pa.Table, violations: Sequence[Violation]) -> Iterator[Output]:
    """Yield the bad rows of `given` on `rejected`, and the good rows of `passed` on `main`."""
    bad = bad_rows(violations)
    if bad is None:
        yield Output(passed)
        return
    reasons = [violation.among(bad) for violation in violations]
    yield Output(given.filter(bad), REJECTED, reasons, pc.indices_nonzero(bad)[0].as_py())
    yield Output(passed.filter(pc.invert(bad)))


@dataclass(frozen=True)
class Lookup:
    """A dataset that a step reads for itself."""

    options: Any
    """The `Component` of its source."""
    build: Callable[[], Any]
    """Makes the source. Call it only once rows arrive."""
    contract: Contract | None
    """The dataset's contract, if it has one."""


@dataclass(frozen=True)
class Setting:
    """The context for `Step.prepare`. It collects `problems`, so that all are reported at once."""

    memory_limit: int = 1024**3
    """The bytes that one whole-input step may hold before it spills."""
    scratch: Path | None = None
    """Where to spill; by default the system's temporary folder."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    """When the run began, so that every step has the same "now"."""
    problems: list[Problem] = field(default_factory=list)
    """The errors reported so far."""
    endless: bool = False
    """Whether any input of the step is an endless stream."""
    warnings: list[Problem] = field(default_factory=list)
    """The warnings reported so far."""
    datasets: Mapping[str, Lookup] = field(default_factory=dict)
    """By id, those of `Step.datasets`. One that has a mistake is left out."""

    def report(self, path: KeyPath, message: str, code: str = "type-mismatch") -> None:
        """Record an error in the option at `path`."""
        self.problems.append(Problem(path, message, code))

    def warn(self, path: KeyPath, message: str) -> None:
        """Record a warning that the option at `path` works, but probably not as intended."""
        self.warnings.append(Problem(path, message))

    def column(self, shape: Shape, name: str, *path: str | int) -> pa.Field:
        """Look up the column named at `path`. If missing, report it and return a null-typed one."""
        if name in shape.schema.names:
            return shape.schema.field(name)
        message = no_such("column", name, shape.schema.names, "no")
        self.problems.append(Problem(path, message, "unknown-name", column=name))
        return pa.field(name, pa.null())

    def groups(self, shape: Shape) -> list[str]:
        """The window and partition columns to group by. Reports any that were dropped too early."""
        names = shape.schema.names
        window = [name for name in shape.groups if name not in shape.keys]
        lost = [("partition", name) for name in shape.keys if name not in names]
        lost += [("window", name) for name in window[:1] if not set(window) & set(names)]
        for what, name in () if shape.regrouped else lost:
            message = f"this step runs once per {what}, but {name} was dropped; keep it"
            self.report((), message, "unknown-name")
        return [name for name in shape.groups if name in names]

    def expect(self, found: pa.Field, fits: bool, wanted: str, *path: str | int) -> bool:
        """Return `fits`. If it is false and `found` has a known type, report that as an error."""
        if not fits and not pa.types.is_null(found.type):
            self.report(path, f'column "{found.name}" is {type_name(found.type)}, not {wanted}')
        return fits


class Operator:
    """Runs a step on inputs of known shapes. It should open nothing until rows arrive.

    Inputs arrive one after another: each of `Step.other_inputs` in full, and then the main one.
    """

    done = False
    """Set it to True once no further input could change the output."""

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self.shapes = shapes
        """The shape of each output. For `rejected`, leave out the columns that say why."""

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        """Process a batch of rows from the input `port`, and return any output rows."""
        return [Output(table)]

    def flush(self, checkpoint: bool) -> Iterable[Output]:
        """Return any buffered rows. In a stream, called after each chunk and before a checkpoint.

        Rows that an operator still holds at a checkpoint are lost in a crash.
        """
        return ()

    def finish(self) -> Iterable[Output]:
        """Return the remaining rows. It is called once all the input has been pushed."""
        return ()

    def close(self) -> None:
        """Release all resources. It is called however the run ends, and may be called twice."""


class Transform(Operator):
    """A stateless operator: `apply` returns the outputs for each table."""

    def __init__(
        self, shapes: Mapping[str, Shape], apply: Callable[[pa.Table], Iterable[Output]]
    ) -> None:
        super().__init__(shapes)
        self._apply = apply

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        """Return `apply(table)`."""
        return self._apply(table)


@runtime_checkable
class WatchesMarks(Protocol):
    """An operator that acts on a source's progress, as a window does when time moves on."""

    def advance(self, mark: Mark) -> Iterable[Output]:
        """Called after the rows that came with `mark`, even if none of them reached this step."""


@runtime_checkable
class HoldsWindows(Protocol):
    """A streaming operator of a step with `windows`. Times are microseconds since the epoch.

    It buffers its main output until the runner calls `release`, after waiting for the other side of
    any join. So later steps see whole windows, and need no state.
    """

    def open(self, folder: Path) -> None:
        """Receive a folder in which to keep rows between runs. It is called before `restore`."""

    def watermark(self) -> int | None:
        """The event time up to which windows are complete, or None if it is not known yet."""

    def silence(self) -> float:
        """The idle time, in units of the idle timeout. Above 1, a join stops waiting for it."""

    def release(self, until: int) -> Iterable[Output]:
        """Close the windows that end at or before `until`, and return their rows."""

    def settle(self) -> None:
        """Called once the last snapshot is committed. Delete what only older snapshots need."""


@runtime_checkable
class KeepsState(Protocol):
    """An operator whose state carries over to the next run of a resumable source."""

    def snapshot(self) -> Any:
        """Return the state as a JSON value, which is committed with the source's position."""

    def restore(self, state: Any) -> None:
        """Restore the state from a value that `snapshot` returned."""
