"""The tasks that workers run. Each is safe to repeat: nothing counts until it is adopted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import Diagnostic
from etlrelay.plugins import Identity, Publication, WriteRequest
from etlrelay.session import Session
from etlrelay_dask.inputs import Outlet, Port, received
from etlrelay_dask.pieces import WorkerPiece
from etlrelay_dask.shipping import Shipment, WorkerError
from etlrelay_dask.stages import Layout
from etlrelay_flow.backends import (
    Checker,
    Feed,
    Loader,
    Runner,
    Wiring,
    Write,
    build,
    connect_feed,
    needed_columns,
    new_digest,
    open_feed,
)
from etlrelay_flow.backends import acknowledge as acknowledge_source
from etlrelay_flow.backends import identify as identify_source
from etlrelay_flow.plans import READ, Dataset, Edge, blame


def inspect(shipment: Shipment) -> list[Diagnostic]:
    """The errors that keep this worker from running the plan."""
    try:
        with shipment.opened() as (loader, checker, _):
            used = [node.dataset for node in Layout(checker).on_workers if node.dataset]
            loader.require_variables(used)
            return loader.findings.errors()
    except WorkerError as error:
        return list(error.args[1])


def identify(shipment: Shipment, name: str) -> Identity | None:
    """Ask a source for its identity."""
    with shipment.opened() as (loader, checker, session):
        return identify_source(_source(checker, name), loader.context, session)


def acknowledge(shipment: Shipment, name: str, position: Any) -> list[Diagnostic]:
    """Tell a source that `position` is published, and return any warnings."""
    with shipment.opened() as (loader, checker, session):
        dataset = _source(checker, name)
        source = build(dataset, dataset.source, loader.context, session)
        acknowledge_source(dataset, source, position, session)
        return list(map(session.redacted, session.diagnostics))


def _source(checker: Checker, name: str) -> Dataset:
    return next(dataset for dataset in checker.plan.datasets(READ) if dataset.id == name)


@dataclass(frozen=True)
class Survey:
    """A source's columns and parts. `columns` is None if it has never had a row."""

    columns: pa.Schema | None
    parts: Sequence[Any]
    notices: Sequence[Diagnostic]


def survey(shipment: Shipment, name: str, position: Any, wanted: int) -> Survey:
    """Ask a source for its parts, and the first of them for its columns."""
    with shipment.opened() as (loader, checker, session):
        dataset = _source(checker, name)
        needed = needed_columns(checker.plan).get(name)
        feed = open_feed(dataset, loader.context, session, position, needed)
        with blame(session, dataset.place, dataset.title, feed.source), closing(feed):
            parts = feed.parts(wanted)
            feed.narrow(parts[0])
            columns = connect_feed(feed, checker)
        if loader.findings.errors():
            raise loader.findings.failure()
        return Survey(columns, parts, list(map(session.redacted, session.diagnostics)))


@dataclass(frozen=True)
class Work:
    """One task of a stage."""

    steps: Sequence[str]
    number: int
    sources: Mapping[str, tuple[Any, Any]]
    """By dataset, the source's position and the part to read."""
    hashes: Mapping[str, int]
    """For each dataset whose rows are to be hashed, the format version of the hash."""
    ports: Sequence[Port]
    outlets: Sequence[Outlet]
    publications: Mapping[str, Publication]


@dataclass(frozen=True)
class Outcome:
    """What a task reports to the coordinator."""

    steps: dict[str, tuple[int, Counter[str], dict[str, pa.Table]]]
    """By step: rows in, rows out, and the outputs that have a single row."""
    read: dict[str, tuple[int, Any, bytes]]
    """By source: rows, position and digest."""
    written: dict[str, tuple[int, Any]]
    """By output: rows and receipt."""
    columns: dict[str, pa.Schema]
    notices: list[Diagnostic]


def run(shipment: Shipment, work: Work, inputs: Sequence[Any], _after: object) -> list[Any]:
    """Run one task. Returns its outcome, followed by the rows of each outlet."""
    with shipment.opened() as (loader, checker, session), ExitStack() as stack:
        feeds = _connected(work, loader, checker, session, stack)
        pieces: dict[str, WorkerPiece] = {}

        def open_output(dataset: Dataset, request: WriteRequest) -> Write:
            piece = WorkerPiece(dataset, loader.context, session)
            pieces[dataset.id] = stack.enter_context(closing(piece))
            piece.begin(work.publications[dataset.id], work.number, request)
            return piece.write

        def keep(edge: Edge, table: pa.Table) -> None:
            for outlet, tables in kept:
                if outlet.edge == edge:
                    tables.append(outlet.narrowed(table, checker.shapes[edge]))

        kept = [(outlet, list[pa.Table]()) for outlet in work.outlets]
        taps = {outlet.edge: partial(keep, outlet.edge) for outlet in work.outlets}
        digests = {name: new_digest(version) for name, version in work.hashes.items()}
        wiring = Wiring(open_output, taps=taps, digest=digests.get)
        runner = Runner(checker, loader.context, session, wiring, work.steps)
        stack.enter_context(closing(runner))
        runner.run(feeds)
        for port, rows in zip(work.ports, inputs, strict=True):
            with closing(received(rows)) as tables:
                port.give(runner, tables)
        outcome = Outcome(
            {name: (t.rows_in, t.rows_out, t.sole_rows) for name, t in runner.tasks.items()},
            {
                name: (feed.rows, feed.position, digests[name].value() if name in digests else b"")
                for name, feed in feeds.items()
            },
            {name: (piece.rows, piece.receipt()) for name, piece in pieces.items()},
            {name: checker.shapes[task.node.edge].schema for name, task in runner.tasks.items()},
            list(map(session.redacted, session.diagnostics)),
        )
        return [outcome, *(outlet.sent(tables, work.number) for outlet, tables in kept)]


def _connected(
    work: Work, loader: Loader, checker: Checker, session: Session, stack: ExitStack
) -> dict[str, Feed]:
    feeds, needed = {}, needed_columns(checker.plan)
    for dataset in (d for d in checker.plan.datasets(READ) if d.id in work.sources):
        position, part = work.sources[dataset.id]
        wanted, plain = (position, needed.get(dataset.id)), work.hashes.get(dataset.id) == 1
        feed = open_feed(dataset, loader.context, session, *wanted, plain=plain)
        feeds[dataset.id] = stack.enter_context(closing(feed))
        with blame(session, dataset.place, dataset.title, feed.source):
            feed.narrow(part)
            connect_feed(feed, checker)
    if loader.findings.errors():
        raise loader.findings.failure()
    return feeds
