"""Doing one command's work for each table, a few at a time. A table that fails stops no other."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural, quoted
from etlrelay.plugins import REJECTED
from etlrelay.progress import show_progress
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_flow.checking.logs import main_outputs
from etlrelay_flow.findings import describe_failure
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.plan import Plan

DEFAULT_JOBS = 4
Counts = Callable[[], Sequence[tuple[str, int]]]
Show = Callable[..., AbstractContextManager[None]]
Work = Callable[[Loader, Session], dict[str, Any]]
"""Given the loader of one table, it returns that table's entry in the report."""

_logger = logging.getLogger("etlrelay.flow")


@dataclass
class TableOutcome:
    """What came of one table. It has no secrets, and can be sent between processes."""

    table: Table
    entry: dict[str, Any] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        return self.entry.get("status") == "failed"


class _TableSession(Session):
    """Keeps one table's diagnostics until it is done, so that they are printed together."""

    def __init__(self, command: Session) -> None:
        super().__init__()
        self.secrets, self._command = command.secrets, command
        self.offers, self.hooks = command.offers, command.hooks

    @property
    def debugging(self) -> bool:
        return self._command.debugging

    def say(self, text: object, fields: Mapping[str, object] | None = None) -> None:
        self._command.say(text, fields)

    def notify(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)


def attempt(work: Work, table: Table, loader: Loader, command: Session) -> TableOutcome:
    """Do the work for one table, and turn any failure into its outcome."""
    outcome = TableOutcome(table)
    with attending(outcome, loader, command) as (own, session):
        outcome.entry = work(own, session)
    return outcome


@contextmanager
def attending(
    outcome: TableOutcome, loader: Loader, command: Session, *, stoppable: bool = True
) -> Iterator[tuple[Loader, Session]]:
    """The loader and the session of one table. What is said, and any failure, go to `outcome`."""
    table, errors = outcome.table, list[Diagnostic]()
    session, own = _TableSession(command), loader.for_table(table)
    session.stopping = command.stopping if stoppable else threading.Event()
    try:
        yield replace(own, request=replace(own.request, report=Report())), session
    except CommandError as error:
        errors = list(error.diagnostics)
        if session.debugging and error.__cause__:
            session.say(session.traceback(error.__cause__))
    except Exception as error:
        code, message = describe_failure(error, session)
        errors = [Diagnostic(message, code)]
        if session.debugging:
            session.say(session.traceback(error))
    if errors:
        outcome.entry = {"status": "failed", "error": session.secrets.redact(errors[0].message)}
    for diagnostic in map(session.redacted, (*session.diagnostics, *errors)):
        if diagnostic.severity == "error" or table.name not in diagnostic.message:
            message = f"table {quoted(table.label)}: {diagnostic.message}"
            diagnostic = replace(diagnostic, message=message, excerpt=None)
        outcome.diagnostics.append(diagnostic)


def entry_of(plan: Plan, source: str, report: Report) -> dict[str, Any]:
    """A table's entry, from the report of its run."""
    written = report.datasets.get(next((output.id for output in main_outputs(plan)), ""), {})
    rejected = sum(step["rows_out"].get(REJECTED, 0) for step in report.steps.values())
    counts = {key: value for key, value in written.items() if key != "status"}
    read = report.datasets[source] | counts | {"rows_rejected": rejected}
    return {"status": "succeeded", **read, "datasets": report.datasets, "steps": report.steps}


def add_counts(total: dict[str, Any], more: dict[str, Any]) -> None:
    """Add up the numbers, at any depth. Other values replace those in `total`."""
    for key, value in more.items():
        if isinstance(value, dict):
            add_counts(total.setdefault(key, {}), value)
        else:
            total[key] = total.get(key, 0) + value if isinstance(value, int) else value


class Board:
    """Takes in the outcomes of the tables, and shows how far they are."""

    def __init__(self, tables: Sequence[Table], report: Report, session: Session) -> None:
        self._tables, self._report, self._session = tables, report, session
        self._active: dict[str, Counts] = {}
        self._done = 0
        self._lock = threading.Lock()
        self.errors: list[Diagnostic] = []
        report.tables.update(
            {label: {"status": "not run"} for label in sorted(t.label for t in tables)}
        )

    def fail(self, label: str, error: Diagnostic) -> None:
        """Count a table as failed without its having been tried."""
        self._report.tables[label] = {"status": "failed", "error": error.message}
        self.errors.append(error)

    @contextmanager
    def showing(self, label: str, counts: Counts, *_: object) -> Iterator[None]:
        """Have a table's rows shown while the block runs."""
        self._active[label] = counts
        try:
            yield
        finally:
            del self._active[label]

    def work_through(
        self, do: Callable[[Table], TableOutcome], jobs: int, tables: Sequence[Table] | None = None
    ) -> None:
        """In order, with `jobs` at a time. After Ctrl-C each stops at its next batch."""
        tables, self._done = self._tables if tables is None else tables, 0
        with show_progress(self._counts, lambda: f"; {self._done} of {len(tables)} tables"):
            if jobs == 1:
                for table in tables:
                    self._work(do, table)
                return
            with ThreadPoolExecutor(jobs, "table") as pool:
                try:
                    for done in as_completed([pool.submit(self._work, do, t) for t in tables]):
                        done.result()
                except BaseException:
                    self._session.stopping.set()
                    raise

    def raise_if_failed(self, *others: Diagnostic) -> None:
        """End the command if any table has failed, or there are `others` errors."""
        failed = [name for name, one in self._report.tables.items() if one["status"] == "failed"]
        errors = [*others, *sorted(self.errors, key=lambda error: error.message)]
        if failed:
            message = f"{len(failed):,} of {plural(len(self._report.tables), 'table')} failed"
            errors.append(Diagnostic(f"{message}: {', '.join(failed)}", "table-failed"))
        if errors:
            raise CommandError(ExitStatus.RUN, *errors)

    def take(self, outcome: TableOutcome) -> None:
        """A table that follows a log has many outcomes, whose counts are added up."""
        with self._lock:
            entry = self._report.tables.setdefault(outcome.table.label, {"status": "not run"})
            whole = {key: entry[key] for key in ("load", "reason") if entry.get("load") == "whole"}
            add_counts(entry, outcome.entry | whole)
            for diagnostic in outcome.diagnostics:
                if diagnostic.severity == "error":
                    self.errors.append(diagnostic)
                else:
                    self._session.notify(diagnostic)

    def totals(self) -> list[tuple[str, int]]:
        """The rows of all tables so far, for the terminal."""
        entries = list(self._report.tables.values())
        kinds = ("written", "deleted")
        return [(kind, sum(entry.get(f"rows_{kind}", 0) for entry in entries)) for kind in kinds]

    def _work(self, do: Callable[[Table], TableOutcome], table: Table) -> None:
        if self._session.stopping.is_set():
            raise KeyboardInterrupt
        self.take(outcome := do(table))
        self._done += 1
        _logger.info("Table %s: %s", table.label, outcome.entry.get("status"))

    def _counts(self) -> list[tuple[str, int]]:
        active = list(self._active.items())
        return [(f"of {label}", max(rows for _, rows in counts())) for label, counts in active]
