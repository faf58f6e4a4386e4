"""The key `jobs` of a project file."""

from collections.abc import Mapping
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, model_validator

from etlrelay.diagnostics import Problem, no_such
from etlrelay.documents import Document
from etlrelay.plugins import Names, Options, OptionsError, Text, single_value
from etlrelay_flow.arguments import names_a_class
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading.option_types import Duration, Zone
from etlrelay_flow.loading.project import entries
from etlrelay_flow.scheduling.cron import next_due

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _cron(expression: str) -> str:
    if expression.startswith("@"):
        if expression not in _SHORTHANDS:
            raise ValueError(no_such("time", expression, _SHORTHANDS))
        return _SHORTHANDS[expression]
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f'{str(error).lower()}; give five fields, as in "30 2 * * *"') from None
    except StopIteration:
        raise ValueError("this time never comes") from None
    return expression


class Job(Options):
    """A pipeline, and when to run it."""

    run: Text
    """Its file, relative to the project file, or `module:FlowClass`."""
    profile: Text | None = None
    params: Mapping[str, Annotated[Any, AfterValidator(single_value)]] = {}
    """Values for its parameters."""
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    """Five fields; six, of which the first is seconds; or such as `"@daily"`."""
    timezone: Zone | None = None
    """The time zone of `cron`, and of dates such as `yesterday`; by default UTC."""
    trigger: Text | None = None
    """In place of `cron`: a dataset whose new messages or files start a run."""
    after: Names = Field(default_factory=list)
    """In place of `cron`: the jobs whose success starts a run."""
    timeout: Annotated[Duration, Field(gt=0)] | None = None
    """How long a run may take, before it is stopped and counts as failed."""
    stable_for: Duration | None = None
    """How long a file of the trigger has to stay unchanged; by default the time of `--poll`."""
    retries: int = Field(default=0, ge=0, le=20)
    """How often a failed run is tried again."""
    retry_delay: Duration = Field(default="1s", validate_default=True)
    """The wait before the first retry. It doubles each time, up to 64 times as long."""

    @model_validator(mode="after")
    def _one_cause(self) -> Self:
        if sum(map(bool, (self.cron, self.trigger, self.after))) != 1:
            raise OptionsError([Problem((), "a job needs one of cron and trigger, or after")])
        if self.stable_for is not None and not self.trigger:
            raise OptionsError([Problem(("stable_for",), "goes with trigger", in_key=True)])
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    def next_after(self, moment: datetime) -> datetime:
        """When its `cron` is next due, which is always later than `moment`."""
        return next_due(str(self.cron), self.zone, moment).at


def load_jobs(project: Document, findings: Findings) -> dict[str, Job]:
    """The project's jobs by name. Those with a mistake are left out."""
    section, jobs = Place(project, ("jobs",)), {}
    declared = entries(project.data.get("jobs") or {}, section, findings)
    for name, value in declared.items():
        try:
            job = Job.parse(value)
        except OptionsError as error:
            for problem in error.problems:
                findings.problem(section.at(name), problem)
            continue
        written = {key: project.written(("jobs", name, "params", key)) for key in job.params}
        jobs[name] = job.model_copy(update={"params": written})
        if not (names_a_class(job.run) or (project.folder / job.run).is_file()):
            message = "there is no such file, so this job will fail"
            findings.add(section.at(name, "run"), message, "unknown-name", "warning")
        for other in (other for other in job.after if other not in declared):
            findings.unknown(section.at(name, "after"), "job", other, declared)
    try:
        TopologicalSorter({name: job.after for name, job in jobs.items()}).prepare()
    except CycleError as error:
        message = f"these jobs wait for each other: {' -> '.join(error.args[1])}"
        findings.add(section.at(error.args[1][0], "after"), message, "cycle")
    return jobs
