"""What workers do. Each task can be run again, since nothing counts until it is adopted."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import Diagnostic
from etlrelay.plugins import (
    REJECTED,
    Operator,
    Publication,
    WriteRequest,
)
from etlrelay_dask.buckets import deal
from etlrelay_dask.pieces import WorkerPiece
from etlrelay_dask.shipping import Shipment, WorkerError
from etlrelay_flow.findings import blame
from etlrelay_flow.loading.projection import needed_columns
from etlrelay_flow.plan import READ, Edge, Node
from etlrelay_flow.running.connecting import connect_feed, open_feed
from etlrelay_flow.running.reading import Feed
from etlrelay_flow.running.runner import Runner
from etlrelay_flow.running.writing import Writing

_ROWS_AT_A_TIME = 131_072


def inspect(shipment: Shipment) -> list[Diagnostic]:
    """What keeps this worker from running the plan."""
    try:
        with shipment.opened() as (loader, checker, _):
            loader.require_variables(checker.plan.datasets(READ))
            return loader.findings.errors()
    except WorkerError as error:
        return list(error.args[1])


@dataclass(frozen=True)
class Survey:
    """What a source has. With no columns, it has never had a row."""

    columns: pa.Schema | None
    parts: Sequence[Any]
    notices: Sequence[Diagnostic]


def survey(shipment: Shipment, name: str, position: Any, wanted: int) -> Survey:
    """Ask a source for its parts, and the first of them for its columns."""
    with shipment.opened() as (loader, checker, session):
        dataset = next(one for one in checker.plan.datasets(READ) if one.id == name)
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
class Outlet:
    """An edge that another stage takes: whole, or dealt into buckets by `keys`."""

    edge: Edge
    keys: Sequence[str] = ()
    buckets: int = 1
    needed: frozenset[str] | None = None
    """In lower case, the only columns that the taker looks at. The others do not travel."""


@dataclass(frozen=True)
class Work:
    """One task of a stage."""

    steps: Sequence[str]
    number: int
    sources: Mapping[str, tuple[Any, Any]]
    """By dataset, its position and the part to read."""
    hashes: bool
    inputs: Sequence[tuple[str, str, bool]]
    """Each a step, its port, and whether the rows are a summary to add up."""
    outlets: Sequence[Outlet]
    publications: Mapping[str, Publication]


@dataclass
class Outcome:
    """All that the coordinator hears of a task."""

    steps: dict[str, tuple[int, Counter[str], dict[str, pa.Table]]] = field(default_factory=dict)
    """Rows in, rows out, and the outputs of one row."""
    read: dict[str, tuple[int, Any, bytes]] = field(default_factory=dict)
    """Rows, position and digest."""
    written: dict[str, tuple[int, Any]] = field(default_factory=dict)
    """Rows and receipt."""
    columns: dict[str, pa.Schema] = field(default_factory=dict)
    notices: list[Diagnostic] = field(default_factory=list)


def run(shipment: Shipment, work: Work, *inputs: Sequence[Sequence[pa.Table]]) -> list[Any]:
    """Gives the outcome, and then the tables of each bucket of each outlet."""
    with shipment.opened() as (loader, checker, session), ExitStack() as stack:
        feeds, needed = dict[str, Feed](), needed_columns(checker.plan)
        for dataset in (one for one in checker.plan.datasets(READ) if one.id in work.sources):
            position, part = work.sources[dataset.id]
            feed = open_feed(dataset, loader.context, session, position, needed.get(dataset.id))
            feeds[dataset.id] = stack.enter_context(closing(feed))
            feed.digest = hashlib.sha256() if work.hashes else None
            with blame(session, dataset.place, dataset.title, feed.source):
                feed.narrow(part)
                connect_feed(feed, checker)
        if loader.findings.errors():
            raise loader.findings.failure()
        pieces: dict[str, WorkerPiece] = {}

        def start(node: Node, operator: Operator) -> None:
            if isinstance(operator, Writing):
                name = operator.dataset.id
                piece = WorkerPiece(operator.dataset, loader.context, session)
                pieces[name] = stack.enter_context(closing(piece))
                request = WriteRequest(
                    operator.schema, REJECTED in node.consumed, operator.sensitive
                )
                piece.begin(work.publications[name], work.number, request)
                operator.write = piece.write

        runner = stack.enter_context(
            closing(Runner(checker, loader.context, session, start, only=work.steps))
        )
        kept: dict[Edge, list[pa.Table]] = defaultdict(list)
        runner.taps = {one.edge: kept[one.edge].append for one in work.outlets}
        runner.run(feeds)
        for (step, port, summary), given in zip(work.inputs, inputs, strict=True):
            edge = checker.plan.node(step).inputs[port]
            assert edge is not None
            tables = (table for some in given for table in some)
            runner.give(step, port, joined(tables, checker.shapes[edge].schema, summary))
        outcome = Outcome(
            {name: (t.rows_in, t.rows_out, t.sole_rows) for name, t in runner.tasks.items()},
            {
                n: (f.rows, f.position, f.digest.digest() if f.digest else b"")
                for n, f in feeds.items()
            },
            {name: (piece.rows, piece.receipt()) for name, piece in pieces.items()},
            {name: checker.shapes[task.node.edge].schema for name, task in runner.tasks.items()},
            list(map(session.redacted, session.diagnostics)),
        )
        return [outcome, *(some for one in work.outlets for some in _dealt(kept[one.edge], one))]


def joined(tables: Iterable[pa.Table], schema: pa.Schema, summary: bool) -> Iterator[pa.Table]:
    """The rows in batches, with nulls for what did not travel; or those of a summary, added up."""
    for table in [_total(list(tables))] if summary else tables:
        for start in range(0, table.num_rows, _ROWS_AT_A_TIME):
            rows = table.slice(start, _ROWS_AT_A_TIME)
            columns = (
                rows[f.name] if f.name in rows.column_names else pa.nulls(len(rows), f.type)
                for f in schema
            )
            yield pa.table(list(columns), schema=schema)


def _total(tables: list[pa.Table]) -> pa.Table:
    whole = pa.concat_tables(tables)
    return pa.table([[pc.sum(column).as_py()] for column in whole.columns], schema=whole.schema)


def _dealt(tables: list[pa.Table], outlet: Outlet) -> list[list[pa.Table]]:
    buckets: list[list[pa.Table]] = [[] for _ in range(outlet.buckets)]
    if not outlet.keys or not tables:
        return [tables, *buckets[1:]]
    whole = pa.concat_tables(tables)
    if outlet.needed is not None:
        whole = whole.select([n for n in whole.column_names if n.casefold() in outlet.needed])
    for bucket, rows in deal(whole, outlet.keys, outlet.buckets):
        buckets[bucket].append(rows)
    return buckets
