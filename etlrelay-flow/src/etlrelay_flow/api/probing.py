"""Checking a pipeline against the real systems. Nothing is written."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from etlrelay.diagnostics import CommandError, ExitStatus
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_arrow.tables import NeedsAllRows
from etlrelay_flow.api.checking import finish_check
from etlrelay_flow.api.collisions import check_destinations
from etlrelay_flow.api.each_table import DEFAULT_JOBS, Board, attempt
from etlrelay_flow.api.listing import selecting
from etlrelay_flow.api.preparing import ready_to_connect
from etlrelay_flow.api.streaming import subscribed
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.columns import written_schema
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.positions.doubts import DoubtError, stop
from etlrelay_flow.publishing.positions.identity import SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build, check_sinks, connect_sources, identify
from etlrelay_flow.running.following import Following


def check_connected(request: Request, session: Session) -> None:
    """As `validate`, and then against the systems. The report says how each table would load."""
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=True)
        ready_to_connect(loader, plan := loader.plan(), session)
        store = Store.of(loader.request)
        try:
            with selecting(loader, plan, session) as selection:
                take_turns = check_destinations(loader, plan, selection, session)
                if selection.rest is not None:
                    request.report.tables.update(_probe(loader, selection.rest, store, session))
                board = Board(selection.tables, request.report, session)
                for label, error in selection.missing.items():
                    board.fail(label, error)
                logged, given = (
                    [t for t in selection.tables if t.logged],
                    (loader, plan, board, session),
                )
                with subscribed(logged, *given, take_turns=take_turns, recovers=False) as logs:
                    for log in logs.values():
                        log.foresee()
                work = partial(_probe_table, store)
                failed = {
                    n for n, one in request.report.tables.items() if one["status"] == "failed"
                }
                tables = [table for table in selection.tables if table.label not in failed]
                board.work_through(
                    lambda t: attempt(work, t, loader, session), DEFAULT_JOBS, tables
                )
                board.raise_if_failed()
        except CommandError as error:
            raise CommandError(ExitStatus.CONFIGURATION, *error.diagnostics) from error.__cause__


def _probe_table(store: Store, loader: Loader, session: Session) -> dict[str, Any]:
    assert loader.table is not None
    found = _probe(loader, loader.plan(), store.for_table(loader.table.label), session)
    entry = found[loader.table.source]
    return {"changes": entry["changes"]} if loader.table.logged else entry


def _probe(loader: Loader, plan: Plan, store: Store, session: Session) -> dict[str, dict[str, Any]]:
    """By source that a mirror follows, or that has `tables`: its entry in the report."""
    checker = ready_to_connect(loader, plan, session)
    following = Following(plan, loader.context, session)
    # Whether rows have changed behind the cursor takes every key to find out, as a run does.
    sources = following.plan.datasets(READ)
    unlisted = {
        d.id: replace(d, reading=replace(d.reading, lists_unchanged=False)) for d in sources
    }
    plan = following.plan.with_datasets(unlisted)
    try:
        _connect(checker := checker.anew(plan), following, loader, store, session)
    except NeedsAllRows as reason:
        following.start_over(reason)
        _connect(checker := checker.anew(plan), following, loader, store, session)
    finish_check(checker, session)
    return {name: {"status": "ready", **entry} for name, entry in following.foreseen().items()}


def _connect(
    checker: Checker, following: Following, loader: Loader, store: Store, session: Session
) -> None:
    plan, context, start = checker.plan, loader.context, dict[str, Any]()
    sinks = {out.id: build(out, out.sink, context, session) for out in plan.datasets(WRITE)}
    if following.mirrored.sources:
        ledger = Ledger(plan, sinks, store, session)
        for source in (ledger.sources[name] for name in following.mirrored.sources):
            own, outputs = identify(source, context, session), ledger.outputs_of[source.id]
            identity = SourceIdentity.of(plan, source, outputs, own)
            try:
                position = following.mirrored.position(ledger, source.id, identity)
            except DoubtError as doubt:
                raise stop([doubt], ledger) from None
            start |= {} if position is None else {source.id: position}
    with ExitStack() as resources:
        typed = [source.id for source in plan.datasets(READ) if source.contract]
        connect_sources(checker, context, session, resources, start, samples=typed)
        following.connect(checker, sinks, start)
        check_sinks(checker, sinks, session)
    for node in (node for node in plan.nodes if node.kind == WRITE):
        if node.dataset and (shape := checker.input_of(node)) and not checker.findings.errors():
            following.open_output(node.dataset, written_schema(node.dataset, shape))
