"""Waiting for each job on a thread of its own, and running it in a process of its own."""

import json
import math
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

from etlrelay.diagnostics import ExitStatus
from etlrelay.session import Session
from etlrelay_flow.scheduling.cron import next_due
from etlrelay_flow.scheduling.jobs import Job
from etlrelay_flow.scheduling.triggers import Trigger

_TICK = 0.2
"""The seconds between two checks of the clock, or of a running process."""
_GRACE, _LEAST_GRACE = 300, 5
"""The seconds that a run has to stop in, before it is killed. A short timeout shortens them."""


@dataclass
class Worker:
    """Runs one job. It waits for each run to end, so two runs of a job never overlap."""

    name: str
    job: Job
    trigger: Trigger | None
    poll: float
    """The seconds between two polls of the trigger."""
    pipeline: threading.Lock
    """Shared by the jobs that run the same pipeline under the same profile."""
    flags: list[str]
    session: Session
    followers: list["Worker"] = field(default_factory=list)
    """Those whose jobs come `after` this one."""
    _outcomes: SimpleQueue[tuple[str, str | None]] = field(default_factory=SimpleQueue)
    """Each run of a job that it comes after: the name, and if it succeeded, the day it was for."""

    def work(self) -> None:
        """Run the job whenever it is due, until the session is stopping."""
        waiting = self._after_others if self.job.after else self._on_time
        for details in waiting() if self.trigger is None else self._on_trigger(self.trigger):
            succeeded = False
            try:
                with self.pipeline, TemporaryDirectory(prefix="etlrelay-") as folder:
                    (job_file := Path(folder, "job.json")).write_text(json.dumps(details))
                    succeeded = self._run_with_retries(job_file)
                if self.trigger is not None:
                    self.trigger.record_outcome(succeeded=succeeded)
            except OSError as error:
                self._say(f"failed: {self.session.explain(error)}", "error")
            self._tell_followers(details["today"] if succeeded else None)

    def _tell_followers(self, day: str | None) -> None:
        for follower in self.followers:
            follower._outcomes.put((self.name, day))

    def _after_others(self) -> Iterator[dict[str, Any]]:
        """It is due once each of them has succeeded since its own last start."""
        days: dict[str, str] = {}
        while not self.session.stopping.wait(_TICK):
            while not self._outcomes.empty():
                name, day = self._outcomes.get()
                days.pop(name, None)
                if day is not None:
                    days[name] = day
                else:
                    self._say(f"waits, since {name} did not succeed", "warning")
                    self._tell_followers(None)
            if len(days) == len(self.job.after):
                yield {"today": max(days.values())}
                days = {}

    def _on_time(self) -> Iterator[dict[str, Any]]:
        """Gives the `Request.job` of each run when it is due."""
        after = partial(next_due, str(self.job.cron), self.job.zone)
        due = after(datetime.now(UTC))
        while not self.session.stopping.wait(_TICK):
            if datetime.now(UTC) >= due.at:
                yield {"today": str(due.day)}
                following = after(due.at)
                # The machine's clock may have been set back meanwhile.
                due = max(following, after(datetime.now(UTC)))
                if following != due:
                    self._say(f"skipped from {following.at:%F %T}, since it was still running")

    def _on_trigger(self, trigger: Trigger) -> Iterator[dict[str, Any]]:
        reported = None
        while not self.session.stopping.is_set():
            try:
                due = trigger.due_run()
                obstacle = trigger.waits_for and f"waits for {trigger.waits_for} to stop changing"
            except Exception as error:
                due, obstacle = None, f"cannot look at its trigger: {self.session.explain(error)}"
            if reported != (reported := obstacle) and obstacle:
                self._say(obstacle)
            if due is not None:
                yield due
            self.session.stopping.wait(self.poll)

    def _run_with_retries(self, job_file: Path) -> bool:
        for attempt in range(self.job.retries + 1):
            delay = attempt and self.job.retry_delay / 1e6 * 2 ** min(attempt - 1, 6)
            if self.session.stopping.wait(delay):
                break
            self._say("started" + f", retry {attempt} of {self.job.retries}" * bool(attempt))
            status, is_late = self._run(job_file)
            if is_late:
                self._say("failed, since it took longer than its timeout", "error")
            elif status:
                self._say(f"failed with exit status {status}", "error")
            else:
                self._say("succeeded")
            if status in (ExitStatus.OK, ExitStatus.USAGE, ExitStatus.CONFIGURATION):
                # A stream that was stopped early exits with 0, but has not read every new message.
                return not (status or is_late or self.session.stopping.is_set())
        return False

    def _run(self, job_file: Path) -> tuple[int, bool]:
        """The exit status, and whether the run was stopped at its timeout."""
        job, timeout = self.job, self.job.timeout / 1e6 if self.job.timeout else math.inf
        deadline = time.monotonic() + timeout
        command = [sys.executable, "-P", "-m", "etlrelay", "run", "--until-caught-up", *self.flags]
        command += [f"--job-file={job_file}"]
        command += [f"--profile={job.profile}"] if job.profile else []
        command += [f"--param={name}={value}" for name, value in job.params.items()]
        # In a session of its own, or it would get a Ctrl-C from the terminal and another from us.
        with subprocess.Popen(
            [*command, "--", job.run], stdin=subprocess.DEVNULL, start_new_session=True
        ) as run:
            is_late = False
            while run.poll() is None and not (is_late or self.session.stopping.is_set()):
                with suppress(subprocess.TimeoutExpired):
                    run.wait(_TICK)
                is_late = run.poll() is None and time.monotonic() > deadline
            run.terminate()
            with suppress(subprocess.TimeoutExpired):
                run.wait(min(_GRACE, max(timeout, _LEAST_GRACE)))
            run.kill()
        return run.returncode, is_late

    def _say(self, words: str, level: str = "info") -> None:
        text = f"{datetime.now(UTC):%FT%TZ} job {self.name}: {words}"
        self.session.say(text, {"level": level, "job": self.name})
