"""Waiting for each job on a thread of its own, and running it in a process of its own."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from etlrelay.cli.session import Session
from etlrelay.diagnostics import ExitStatus
from etlrelay_flow.scheduling.jobs import Job
from etlrelay_flow.scheduling.triggers import Trigger

_GLANCE = 0.2
"""The seconds between two looks at the clock, or at a run."""


@dataclass
class Worker:
    """One job. It waits for its run to end, so two of those never overlap."""

    name: str
    job: Job
    trigger: Trigger | None
    poll: float
    """The seconds between two looks at the trigger."""
    pipeline: threading.Lock
    """Shared by the jobs that run the same pipeline under the same profile."""
    flags: list[str]
    session: Session

    def work(self) -> None:
        """Until the session is stopping."""
        for _ in self._on_time() if self.trigger is None else self._on_news(self.trigger):
            try:
                with self.pipeline:
                    succeeded = self._run_with_retries()
                if self.trigger is not None:
                    self.trigger.dealt_with(succeeded=succeeded)
            except OSError as error:
                self._say(f"failed: {self.session.explain(error)}")

    def _on_time(self) -> Iterator[None]:
        due = self.job.next_after(datetime.now(UTC))
        while not self.session.stopping.wait(_GLANCE):
            if datetime.now(UTC) >= due:
                started = datetime.now(UTC)
                yield
                due = self.job.next_after(datetime.now(UTC))
                if (missed := self.job.next_after(started)) != due:
                    self._say(f"skipped from {missed:%F %T}, since it was still running")

    def _on_news(self, trigger: Trigger) -> Iterator[None]:
        fault = None
        while not self.session.stopping.is_set():
            try:
                news, fault = trigger.has_news(), None
            except Exception as error:
                if fault != (fault := self.session.explain(error)):
                    self._say(f"cannot look at its trigger: {fault}")
                news = False
            if news:
                yield
            self.session.stopping.wait(self.poll)

    def _run_with_retries(self) -> bool:
        for attempt in range(self.job.retries + 1):
            delay = attempt and self.job.retry_delay / 1e6 * 2 ** min(attempt - 1, 6)
            if self.session.stopping.wait(delay):
                break
            self._say("started" + f", retry {attempt} of {self.job.retries}" * bool(attempt))
            status = self._run()
            self._say(f"failed with exit status {status}" if status else "succeeded")
            if status in (ExitStatus.OK, ExitStatus.USAGE, ExitStatus.CONFIGURATION):
                # A stream that was stopped early exits with 0, but has not had all the news.
                return not status and not self.session.stopping.is_set()
        return False

    def _run(self) -> int:
        job = self.job
        command = [sys.executable, "-P", "-m", "etlrelay", "run", "--until-caught-up", *self.flags]
        command += [f"--profile={job.profile}"] if job.profile else []
        command += [f"--param={name}={value}" for name, value in job.params.items()]
        # In a session of its own, or it would get a Ctrl-C from the terminal and another from us.
        with subprocess.Popen(
            [*command, "--", job.run], stdin=subprocess.DEVNULL, start_new_session=True
        ) as run:
            while run.poll() is None and not self.session.stopping.is_set():
                with suppress(subprocess.TimeoutExpired):
                    run.wait(_GLANCE)
            run.terminate()
        return run.returncode

    def _say(self, words: str) -> None:
        self.session.say(f"{datetime.now(UTC):%FT%TZ} job {self.name}: {words}")
