"""Reading one dataset on its own, for `preview` and `infer`."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.cli.session import Session
from etlrelay.core.steps import MAIN
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural
from etlrelay.plugins import Context
from etlrelay.report import Request
from etlrelay_flow.findings import Findings, Place, blame
from etlrelay_flow.loading.datasets import load_dataset
from etlrelay_flow.loading.parameters import Parameters
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.project import Declaration
from etlrelay_flow.plan import Dataset
from etlrelay_flow.running.connecting import open_feed


def is_pipeline(file: str) -> bool:
    """Whether `file` is a pipeline, rather than data."""
    return Path(file).suffix.lower() in (".yaml", ".yml")


def open_loader(
    file: str,
    profile: str | None,
    parameters: Mapping[str, str],
    context: Context,
    session: Session,
) -> Loader:
    """The declarations of the pipeline in `file`."""
    document, _ = open_pipeline(file, session)
    return Loader.open(Request(document, profile, parameters), context, to_run=True)


def file_dataset(file: str, name: str | None, context: Context, session: Session) -> Dataset:
    """A data file that was named on the command line, wherever it is."""
    if name is not None:
        message = f'"{name}" can only be looked up in a pipeline file, and this is data'
        raise CommandError(ExitStatus.USAGE, Diagnostic(message, file=file))
    path, findings = Path(file).resolve(), Findings()
    storage = {"type": "local", "base_path": str(path.parent)}
    declared = Declaration({"type": "file", "path": path.name, "storage": storage}, Place())
    dataset = load_dataset(path.stem, declared, {"source"}, context, Parameters(), findings)
    findings.settle(session)
    return dataset


def declared_dataset(loader: Loader, name: str, session: Session) -> Dataset:
    """One of a pipeline's datasets, as a source."""
    if name not in loader.project.datasets:
        loader.findings.unknown(Place(), "dataset", name, loader.project.datasets)
        loader.findings.settle(session)
    dataset = loader.dataset(name, {"source"})
    loader.require_variables([dataset])
    loader.findings.settle(session)
    return dataset


@contextmanager
def reading(
    dataset: Dataset, context: Context, session: Session
) -> Iterator[tuple[pa.Schema, Iterator[pa.Table]]]:
    """The columns and the good rows. Bad rows are left out, with a warning."""
    rejected, first = 0, None

    def tables() -> Iterator[pa.Table]:
        nonlocal rejected, first
        for output in (one for outputs, _ in feed for one in outputs):
            if output.name == MAIN:
                yield output.table
            else:
                rejected, first = rejected + output.table.num_rows, first or output.fault

    feed = open_feed(dataset, context, session)
    with blame(session, dataset.place, dataset.title, feed.source), closing(feed):
        yield feed.connect(), tables()
    if rejected:
        message = f"{dataset.title}: left out {plural(rejected, 'bad row')}; the first is {first}"
        session.notify(dataset.place.diagnostic(message, "contract-violation", "warning"))
