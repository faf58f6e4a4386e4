"""The record of a run, which `etlrelay runs` lists."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path, PurePath
from typing import Any

from etlrelay.cli.pipeline_commands import errors_of
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.hooks import Event
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_flow.plan import Plan
from etlrelay_flow.publishing.store import Store, new_run_id, read_records, save


class Record:
    """Keeps the record of one run up to date with its `report`.

    With no `plan` it is that of a run which never took the lock, and which began `ago` seconds ago.
    """

    def __init__(
        self,
        plan: Plan | None,
        store: Store,
        session: Session,
        report: Report,
        command: str = "run",
        *,
        ago: float = 0,
    ) -> None:
        self.id, self._command = new_run_id(), command
        self._plan, self._store, self._session, self._report = plan, store, session, report
        self._started = datetime.now(UTC) - timedelta(seconds=ago)
        self._clock = time.monotonic() - ago

    @property
    def attempt(self) -> int:
        """1, and one more for each run just before this one that did not succeed."""
        earlier = (record["status"] for record in self.earlier())
        failed = takewhile(lambda status: status in ("failed", "interrupted"), earlier)
        return 1 + len(list(failed))

    def earlier(self) -> Iterator[dict[str, Any]]:
        """The records of the other runs, newest first."""
        records = self._store.records(self._session.notify)
        return (record for record in records if record["id"] != self.id)

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Record the block as the run. The caller holds the store's lock."""
        try:
            self.write("running")
            # No other run holds the lock, so one whose record says that it is running was killed.
            for record in islice((one for one in self.earlier() if not one.get("early")), 1):
                self.amend("interrupted", self._store, record["id"], only_if="running")
            yield
        except BaseException as error:
            self.end(error)
            raise
        self.end(None)

    @contextmanager
    def if_none_is_kept(self) -> Iterator[None]:
        """Record a failure of the block, unless a run in it has a record of its own."""
        try:
            yield
        except BaseException as error:
            if self._report.id is None:
                self.end(error)
            raise

    def end(self, error: BaseException | None) -> None:
        """Record the outcome."""
        if error is None:
            self.write("succeeded")
            self._store.prune()
            return
        stopped = not isinstance(error, Exception)
        stopped |= isinstance(error, CommandError) and error.status is ExitStatus.INTERRUPTED
        errors = () if stopped else errors_of(error, self._session)
        self.write("interrupted" if stopped else "failed", errors)

    def checkpoint(self, *, has_moved: bool = True) -> None:
        """Record how far a stream is, and tell those who listen that it is well."""
        assert self._plan is not None
        self._report.seconds = round(time.monotonic() - self._clock, 3)
        if has_moved:
            self.write("running")
        details = {"run": self.id, "datasets": self._report.datasets}
        self._session.hooks.emit(Event("checkpoint", self._plan.name, details))

    def write(self, status: str, errors: tuple[Diagnostic, ...] = ()) -> None:
        plan, report = self._plan, self._report
        report.id, report.seconds = self.id, round(time.monotonic() - self._clock, 3)
        record = {
            **vars(report),
            "pipeline": self._store.key,
            "name": plan.name if plan else PurePath(self._store.key).stem,
            "profile": plan.profile if plan else self._store.chosen_profile,
            "command": self._command,
            # Before they are checked, one of them may be a secret that was given by mistake.
            "parameters": dict(plan.parameters) if plan else {},
            "status": status,
            "started": self._started.isoformat(timespec="seconds"),
            **({} if plan else {"early": True}),
            "diagnostics": list(map(self._session.record, (*self._session.diagnostics, *errors))),
        }
        self._save(self._store.run_folder(self.id) / "record.json", record)

    def amend(self, status: str, store: Store, run: str, only_if: str | None = None) -> None:
        """Change the status of an earlier run."""
        file = store.run_folder(run) / "record.json"
        for record in read_records([file], self._session.notify):
            if only_if in (None, record["status"]):
                self._save(file, record | {"status": status})

    def _save(self, file: Path, record: dict[str, Any]) -> None:
        """A failure is only a warning, since history never stops a load."""
        try:
            self._store.create()
            save(file, record)
        except OSError as error:
            message = f"a run's record was not saved in {file.parents[1]}: {error.strerror}"
            self._session.notify(Diagnostic(message, "io-failure", "warning"))
