"""The command `schedule`."""

import threading
from collections import defaultdict
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

import typer

from etlrelay.cli.tables import table
from etlrelay.diagnostics import CommandError, ExitStatus
from etlrelay.documents import read_document
from etlrelay.session import Session
from etlrelay_flow.arguments import PROJECT_FILE, project_folder
from etlrelay_flow.findings import Findings, Place, blame
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.scheduling.jobs import Job, load_jobs
from etlrelay_flow.scheduling.scheduler import Worker
from etlrelay_flow.scheduling.triggers import Trigger
from etlrelay_flow.streaming.signals import stopping_gently


def schedule(
    start: Path,
    state_dir: str | None,
    poll: float,
    flags: list[str],
    session: Session,
    *,
    only_list: bool,
) -> None:
    """Run the jobs of the project at or above `start`, with `flags`, until a signal comes."""
    state_dir = state_dir and str(Path(state_dir).resolve())
    with chdir(folder := project_folder(start.parent if start.is_file() else start)):
        project, findings = read_document(PROJECT_FILE, modern=True), Findings()
        jobs = load_jobs(project, findings)
        if not project.data.get("jobs"):
            findings.add(Place(project), "there is nothing to schedule; add the key jobs")
        findings.raise_if_errors(session)
        rows = [(name, job.run, _next(job)) for name, job in jobs.items()]
        typer.echo(table([("JOB", "RUNS", "NEXT"), *rows]))
        if only_list:
            return
        store = Store(folder, "(jobs)", None, state_dir)
        flags = [*flags, f"--state-dir={state_dir}"] if state_dir else flags
        locks = defaultdict[object, threading.Lock](threading.Lock)
        with blame(session, Place(), "the scheduler"), store.locked("scheduler of this project"):
            workers = []
            for name, job in jobs.items():
                trigger = None
                if job.trigger:
                    trigger = Trigger(name, job, project, store.folder, poll, session)
                    _raise_if_misconfigured(trigger)
                pipeline = locks[Path(job.run).resolve(), job.profile]
                workers.append(Worker(name, job, trigger, poll, pipeline, flags, session))
            for worker in workers:
                worker.followers += [one for one in workers if worker.name in one.job.after]
            threads = [threading.Thread(target=worker.work, daemon=True) for worker in workers]
            with stopping_gently(session, "Stopping the runs."):
                for thread in threads:
                    thread.start()
                for thread in threads:
                    thread.join()


def _next(job: Job) -> str:
    if job.after:
        return f"after {', '.join(job.after)}"
    if job.trigger:
        return f"when {job.trigger} has something new"
    return job.next_after(datetime.now(UTC)).isoformat(" ")


def _raise_if_misconfigured(trigger: Trigger) -> None:
    """A mistake in the job ends the command. Any other fault is left to its worker."""
    try:
        trigger.due_run()
    except CommandError as error:
        own = all(diagnostic.path[:1] == ("jobs",) for diagnostic in error.diagnostics)
        if own and error.status is ExitStatus.CONFIGURATION:
            raise
