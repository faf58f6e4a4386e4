"""Telling whether a dataset has anything new."""

import hashlib
from dataclasses import replace
from pathlib import Path

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.cli.session import Session
from etlrelay.documents import Document
from etlrelay.plugins import Extent, ListsContent
from etlrelay.report import Request
from etlrelay_flow.commands.version2 import flow_context, settled
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.publishing.store import load, save
from etlrelay_flow.running.connecting import build
from etlrelay_flow.scheduling.jobs import Job


class Trigger:
    """The dataset of a job. What the last successful run had is kept in `folder`."""

    def __init__(
        self, name: str, job: Job, project: Document, folder: Path, session: Session
    ) -> None:
        self._job, self._project, self._session = job, project, session
        self._place = Place(project, ("jobs", name, "trigger"))
        self._file = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"
        self._seen: dict[str, str] = load(self._file).get("seen", {})
        self._found: dict[str, str] = {}

    def has_news(self) -> bool:
        """Whether to run; CommandError if the dataset cannot be asked.

        Files have to be the same twice running, since one may still be being written.
        """
        before, (self._found, endless) = self._found, self._content()
        return not self._found.items() <= self._seen.items() and (endless or before == self._found)

    def dealt_with(self, *, succeeded: bool) -> None:
        """After a failure the same news start no other run, until the scheduler is restarted."""
        self._seen = self._found
        if succeeded:
            save(self._file, {"seen": self._seen})

    def _content(self) -> tuple[dict[str, str], bool]:
        """It is loaded each time, since a parameter such as today may be in its path."""
        job, session, name = self._job, self._session, str(self._job.trigger)
        document, _ = open_pipeline(job.run, session)
        if document.data.get("version") != 2:  # So the dataset is one of the project's.
            document = replace(document, data={"version": 2})
        with flow_context(session) as context:
            request = settled(Request(document, job.profile, job.params))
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
            with blame(session, dataset.place, dataset.title, source):
                return dict(source.content()), dataset.source.traits.extent is Extent.ENDLESS
