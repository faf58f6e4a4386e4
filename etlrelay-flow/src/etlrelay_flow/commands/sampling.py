"""Reading one dataset on its own, for `preview` and `infer`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural
from etlrelay.plugins import MAIN, Context
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_files import split_codec
from etlrelay_flow.api.listing import for_one_table
from etlrelay_flow.arguments import names_a_class
from etlrelay_flow.findings import Findings, Place, blame
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.datasets import load_dataset
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.project import Declaration
from etlrelay_flow.plan import Dataset
from etlrelay_flow.running.connecting import open_feed


def is_pipeline(file: str) -> bool:
    """Whether `file` is a pipeline, rather than data."""
    return Path(file).suffix.lower() in (".yaml", ".yml") or names_a_class(file)


def open_loader(
    file: str,
    profile: str | None,
    parameters: Mapping[str, str],
    context: Context,
    session: Session,
) -> Loader:
    """The declarations of the pipeline in `file`."""
    document, _ = open_pipeline(file, session)
    return Loader.open(with_profile(Request(document, profile, parameters)), context, to_run=True)


def file_dataset(
    file: str, kind: str, context: Context, session: Session, options: Mapping[str, Any] = {}
) -> Dataset:
    """A file, folder or glob that was named on the command line, wherever it is."""
    storage = {"type": "local", "base_path": Path(file).absolute().anchor}
    local = not Path(file).is_absolute() and Path(file).resolve().is_relative_to(Path.cwd())
    local = local or "://" in file  # Its storage goes by its scheme.
    path = file if local else os.path.join(Path.cwd(), file)  # noqa: PTH118
    given = {key: value for key, value in options.items() if key != "format"}
    value: dict[str, Any] = {"type": "file", "path": path, "options": given}
    if not local:
        value["storage"] = storage
    if name := options.get("format") or _format_of_folder(file, context):
        value["format"] = name
    findings, title = Findings(), Path(file).name.partition(".")[0] if kind == "source" else "/"
    dataset = load_dataset(title, Declaration(value, Place()), {kind}, context, None, findings)
    findings.raise_if_errors(session)
    return dataset


def _format_of_folder(file: str, context: Context) -> str | None:
    if not Path(file).is_dir():
        return None
    names = (split_codec(path.name)[0] for path in Path(file).rglob("[!._]*") if path.is_file())
    # With no file in it, any format will do.
    return next(filter(None, map(context.plugins.format_of, names)), "csv")


def refuse_name(file: str, name: str | None) -> None:
    """CommandError if a name is given, since a data file has no flows or datasets."""
    if name is not None:
        message = f'"{name}" can only be looked up in a pipeline file, and this is data'
        raise CommandError(ExitStatus.USAGE, Diagnostic(message, file=file))


def declared_dataset(loader: Loader, name: str, session: Session, table: str | None) -> Dataset:
    """One of a pipeline's datasets, as a source."""
    if name not in loader.project.datasets:
        loader.findings.unknown(Place(), "dataset", name, loader.project.datasets)
        loader.findings.raise_if_errors(session)
    dataset = loader.dataset(name, {"source"})
    loader.require_variables([dataset])
    loader.findings.raise_if_errors(session)
    if dataset.tables:
        dataset = for_one_table(loader, dataset, table, session).dataset(name, {"source"})
        loader.findings.raise_if_errors(session)
    return dataset


@contextmanager
def reading(
    dataset: Dataset, context: Context, session: Session, *, sample: bool = False
) -> Iterator[tuple[pa.Schema, Iterator[pa.Table]]]:
    """The columns and the good rows. Bad rows are left out, with a warning."""
    rejected, first = 0, None

    def tables() -> Iterator[pa.Table]:
        nonlocal rejected, first
        for output in chain.from_iterable(outputs for outputs, _ in feed.read()):
            if output.name == MAIN:
                yield output.table
            else:
                rejected, first = rejected + output.table.num_rows, first or output.fault

    feed = open_feed(dataset, context, session, sample=sample)
    with blame(session, dataset.place, dataset.title, feed.source), closing(feed):
        yield feed.connect(), tables()
    if rejected:
        message = f"{dataset.title}: left out {plural(rejected, 'bad row')}; the first is {first}"
        session.notify(dataset.place.diagnostic(message, "contract-violation", "warning"))
