"""What workers do. Each task can be run again, since nothing counts until it is adopted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from etlrelay.cli.session import Session
from etlrelay.diagnostics import Diagnostic
from etlrelay.plugins import REJECTED, Identity, Operator, Publication, WriteRequest
from etlrelay_dask.inputs import Outlet, Port, received
from etlrelay_dask.pieces import WorkerPiece
from etlrelay_dask.shipping import Shipment, WorkerError
from etlrelay_dask.stages import Layout
from etlrelay_flow.checker import Checker
from etlrelay_flow.findings import blame
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.projection import needed_columns
from etlrelay_flow.plan import READ, Dataset, Edge, Node
from etlrelay_flow.publishing.retries import new_digest
from etlrelay_flow.running import connecting
from etlrelay_flow.running.connecting import connect_feed, open_feed
from etlrelay_flow.running.reading import Feed
from etlrelay_flow.running.runner import Runner
from etlrelay_flow.running.writing import Writing


def inspect(shipment: Shipment) -> list[Diagnostic]:
    """What keeps this worker from running the plan."""
    try:
        with shipment.opened() as (loader, checker, _):
            used = [node.dataset for node in Layout(checker).on_workers if node.dataset]
            loader.require_variables(used)
            return loader.findings.errors()
    except WorkerError as error:
        return list(error.args[1])


def identify(shipment: Shipment, name: str) -> Identity | None:
    """Ask a source what it is."""
    with shipment.opened() as (loader, checker, session):
        return connecting.identify(_source(checker, name), loader.context, session)


def acknowledge(shipment: Shipment, name: str, position: Any) -> list[Diagnostic]:
    """Tell a source what is published. Gives any warnings."""
    with shipment.opened() as (loader, checker, session):
        dataset = _source(checker, name)
        source = connecting.build(dataset, dataset.source, loader.context, session)
        connecting.acknowledge(dataset, source, position, session)
        return list(map(session.redacted, session.diagnostics))


def _source(checker: Checker, name: str) -> Dataset:
    return next(one for one in checker.plan.datasets(READ) if one.id == name)


@dataclass(frozen=True)
class Survey:
    """What a source has. With no columns, it has never had a row."""

    columns: pa.Schema | None
    parts: Sequence[Any]
    notices: Sequence[Diagnostic]


def survey(shipment: Shipment, name: str, position: Any, wanted: int) -> Survey:
    """Ask a source for its parts, and the first of them for its columns."""
    with shipment.opened() as (loader, checker, session):
        dataset = _source(checker, name)
        feed = open_feed(
            dataset, loader.context, session, position, needed_columns(checker.plan).get(name)
        )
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
    """By dataset, its position and the part to read."""
    hashes: Mapping[str, int]
    """For each dataset whose rows are to be hashed, the format version of the hash."""
    ports: Sequence[Port]
    outlets: Sequence[Outlet]
    publications: Mapping[str, Publication]


@dataclass(frozen=True)
class Outcome:
    """All that the coordinator hears of a task."""

    steps: dict[str, tuple[int, Counter[str], dict[str, pa.Table]]]
    """Rows in, rows out, and the outputs of one row."""
    read: dict[str, tuple[int, Any, bytes]]
    """Rows, position and digest."""
    written: dict[str, tuple[int, Any]]
    """Rows and receipt."""
    columns: dict[str, pa.Schema]
    notices: list[Diagnostic]


def run(shipment: Shipment, work: Work, inputs: Sequence[Any], _after: object) -> list[Any]:
    """Gives the outcome, and then the rows of each outlet."""
    with shipment.opened() as (loader, checker, session), ExitStack() as stack:
        feeds = _connected(work, loader, checker, session, stack)
        pieces: dict[str, WorkerPiece] = {}

        def start(node: Node, operator: Operator) -> None:
            if isinstance(operator, Writing):
                name, routes = operator.dataset.id, REJECTED in node.consumed
                piece = WorkerPiece(operator.dataset, loader.context, session)
                pieces[name] = stack.enter_context(closing(piece))
                request = WriteRequest(operator.schema, routes, operator.sensitive)
                piece.begin(work.publications[name], work.number, request)
                operator.write = piece.write

        def keep(edge: Edge, table: pa.Table) -> None:
            for outlet, tables in kept:
                if outlet.edge == edge:
                    tables.append(outlet.narrowed(table, checker.shapes[edge]))

        kept = [(outlet, list[pa.Table]()) for outlet in work.outlets]
        runner = Runner(checker, loader.context, session, start, only=work.steps)
        stack.enter_context(closing(runner))
        runner.taps = {one.edge: partial(keep, one.edge) for one in work.outlets}
        runner.run(feeds)
        for port, rows in zip(work.ports, inputs, strict=True):
            with closing(received(rows)) as tables:
                port.give(runner, tables)
        outcome = Outcome(
            {name: (t.rows_in, t.rows_out, t.sole_rows) for name, t in runner.tasks.items()},
            {name: (one.rows, one.position, _digest(one)) for name, one in feeds.items()},
            {name: (piece.rows, piece.receipt()) for name, piece in pieces.items()},
            {name: checker.shapes[task.node.edge].schema for name, task in runner.tasks.items()},
            list(map(session.redacted, session.diagnostics)),
        )
        return [outcome, *(outlet.sent(tables, work.number) for outlet, tables in kept)]


def _connected(
    work: Work, loader: Loader, checker: Checker, session: Session, stack: ExitStack
) -> dict[str, Feed]:
    feeds, needed = {}, needed_columns(checker.plan)
    for dataset in (one for one in checker.plan.datasets(READ) if one.id in work.sources):
        position, part = work.sources[dataset.id]
        feed = open_feed(dataset, loader.context, session, position, needed.get(dataset.id))
        feeds[dataset.id] = stack.enter_context(closing(feed))
        feed.digest = new_digest(work.hashes[dataset.id]) if dataset.id in work.hashes else None
        with blame(session, dataset.place, dataset.title, feed.source):
            feed.narrow(part)
            connect_feed(feed, checker)
    if loader.findings.errors():
        raise loader.findings.failure()
    return feeds


def _digest(feed: Feed) -> bytes:
    return feed.digest.value() if feed.digest else b""
