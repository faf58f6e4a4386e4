"""Telling whether a dataset has anything new, and which of its files are complete."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.documents import Document
from etlrelay.plugins import Extent, ListsContent
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ
from etlrelay_flow.publishing.store import load, save
from etlrelay_flow.running.connecting import build
from etlrelay_flow.scheduling.jobs import Job


@dataclass(frozen=True)
class _Listing:
    content: dict[str, str]
    extent: Extent
    selective: bool
    """Whether the run can be told to read only some of the files."""


class Trigger:
    """The dataset that triggers a job. What the last successful run loaded is kept in `folder`."""

    def __init__(
        self, name: str, job: Job, project: Document, folder: Path, poll: float, session: Session
    ) -> None:
        self._job, self._session = job, session
        self._place = Place(project, ("jobs", name, "trigger"))
        self._file = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"
        self._stable_for = poll if job.stable_for is None else job.stable_for / 1e6
        self._loaded: dict[str, str] = load(self._file).get("seen", {})
        self._failed: dict[str, str] = {}
        self._stable: dict[str, str] = {}
        self._since: dict[tuple[str, str], float] = {}
        """When each file was first seen with its present size and version."""
        self.waits_for: str | None = None
        """A changing file that keeps the new ones from being loaded."""

    def due_run(self) -> dict[str, Any] | None:
        """The `Request.job` of a run, if one is due; CommandError if the dataset cannot tell."""
        today, started = datetime.now(self._job.zone).date(), time.monotonic()
        look, self.waits_for = self._list_content(today), None
        self._since = {key: self._since.get(key, time.monotonic()) for key in look.content.items()}
        self._stable = dict(
            part
            for part, since in self._since.items()
            if look.extent is Extent.ENDLESS or started - since >= self._stable_for
        )
        if not self._failed.items() <= look.content.items():
            self._failed = {}  # What made the run fail may be what has changed.
        if self._stable.items() <= self._loaded.items() | self._failed.items():
            return None
        # A run that reads everything would drop the rows of a loaded file by leaving it out.
        required = self._loaded.keys() if look.extent is Extent.FINITE else set[str]()
        changing = look.content.keys() - self._stable.keys()
        self.waits_for = min(changing & required if look.selective else changing, default=None)
        if self.waits_for is not None:
            return None
        files = {self._job.trigger: {"complete": self._stable, "required": sorted(required)}}
        return {"today": str(today), "files": files if look.selective else {}}

    def record_outcome(self, *, succeeded: bool) -> None:
        """Record a run's outcome. Input that failed starts no further run until a restart."""
        if succeeded:
            self._loaded, self._failed = self._stable, {}
            save(self._file, {"seen": self._loaded})
        else:
            self._failed = self._stable

    def _list_content(self, today: date) -> _Listing:
        """List the dataset. It is loaded anew, since its path may use a parameter like today."""
        job, session, name = self._job, self._session, str(self._job.trigger)
        document, _ = open_pipeline(job.run, session)
        if document.data.get("version") != 2:  # So the dataset is one of the project's.
            document = replace(document, data={"version": 2})
        with flow_context(session) as context:
            request = Request(document, job.profile, job.params, job={"today": str(today)})
            request = with_profile(request)
            loader = Loader.open(request, context, to_run=True)
            if name not in loader.project.datasets:
                loader.findings.unknown(self._place, "dataset", name, loader.project.datasets)
                raise loader.findings.failure()
            loader.require_variables([dataset := loader.dataset(name, {"source"})])
            if loader.findings.errors() or dataset.source is None:
                raise loader.findings.failure()
            source = build(dataset, dataset.source, loader.context, session)
            if not isinstance(source, ListsContent):
                message = f"{dataset.title} cannot tell what is new; use files, a topic, or cron"
                loader.findings.add(self._place, message)
                raise loader.findings.failure()
            selective = dataset.source.traits.reads_in_part and _reads(request.document, name)
            with blame(session, dataset.place, dataset.title, source):
                return _Listing(dict(source.content()), dataset.source.traits.extent, selective)


def _reads(document: Document, dataset: str) -> bool:
    """Whether a flow reads `dataset`. Making the plan would import the pipeline's code here."""
    flows = document.data.get("flows")
    lists = flows.values() if isinstance(flows, Mapping) else ()
    steps = (step for steps in lists if isinstance(steps, list) for step in steps)
    return any(isinstance(step, Mapping) and step.get(READ) == dataset for step in steps)
