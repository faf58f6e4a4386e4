"""The record of a run, which `etlrelay runs` lists."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_flow.plan import Plan
from etlrelay_flow.publishing.store import Store, new_run_id, read_records, save


class Record:
    """Keeps the record of one run up to date with its `report`."""

    def __init__(self, plan: Plan, store: Store, session: Session, report: Report) -> None:
        self.id = new_run_id()
        self._plan, self._store, self._session, self._report = plan, store, session, report
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    @property
    def attempt(self) -> int:
        """1, and one more for each run just before this one that did not succeed."""
        records = self._store.records(self._session.notify)
        earlier = (record["status"] for record in records if record["id"] != self.id)
        failed = takewhile(lambda status: status in ("failed", "interrupted"), earlier)
        return 1 + len(list(failed))

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Record the block as the run. The caller holds the store's lock."""
        try:
            self.write("running")
            # No other run holds the lock, so one whose record says that it is running was killed.
            earlier = [
                folder.name for folder in self._store.run_folders() if folder.name != self.id
            ]
            for run in earlier[-1:]:
                self.amend("interrupted", self._store, run, only_if="running")
            yield
        except BaseException as error:
            errors = error.diagnostics if isinstance(error, CommandError) else ()
            self.write("failed" if isinstance(error, Exception) else "interrupted", errors)
            raise
        self.write("succeeded")
        self._store.prune()

    def write(self, status: str, errors: tuple[Diagnostic, ...] = ()) -> None:
        diagnostics = (*self._session.diagnostics, *errors)
        record = {
            "id": self.id,
            "pipeline": self._store.key,
            "name": self._plan.name,
            "profile": self._plan.profile,
            "parameters": dict(self._plan.parameters),
            "status": status,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 3),
            **vars(self._report),
            "diagnostics": list(map(self._session.record, diagnostics)),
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
            save(file, record)
        except OSError as error:
            message = f"a run's record was not saved in {file.parents[1]}: {error.strerror}"
            self._session.notify(Diagnostic(message, "io-failure", "warning"))
