"""A command's request to run or validate a pipeline file, and the run's report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from etlrelay.documents import Document


@dataclass
class Report:
    """The counts of a run. They are filled in as it goes, so a failed run has them too."""

    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By id, the rows read and written, and the status."""
    steps: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By id, the rows in and out."""
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, the status and the counts of each of many tables."""
    id: str | None = None
    """The id of the run's record, once it has one."""
    seconds: float = 0
    """How long the run has taken so far."""


@dataclass(frozen=True)
class Request:
    """A pipeline file, with the flags that were given for it."""

    document: Document
    """The file."""
    profile: str | None = None
    """From `--profile`."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """From `--param`."""
    state_dir: str | None = None
    """From `--state-dir`."""
    memory_limit: str | None = None
    """From `--memory-limit`."""
    report: Report = field(default_factory=Report)
    """The command fills this in."""
    full_refresh: bool = False
    """From `--full-refresh`."""
    replace: bool = False
    """Whether a full refresh may empty the destinations that are appended to."""
    until_caught_up: bool = False
    """From `--until-caught-up`."""
    backend: Mapping[str, Any] = field(default_factory=dict)
    """The back end's `type` and options, as far as command-line flags set them."""
    job: Mapping[str, Any] = field(default_factory=dict)
    """From the scheduler: the day that the run is for, and which files are complete."""
    only: Sequence[str] = ()
    """The tables or flows to work on, if not all."""
    jobs: int | None = None
    """From `--jobs`."""
    accept_row_change: bool = False
    """From `--accept-row-change`."""
