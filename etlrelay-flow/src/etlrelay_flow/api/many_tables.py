"""Running a pipeline that has a dataset with `tables`."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, quoted
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_flow.api.collisions import check_destinations
from etlrelay_flow.api.each_table import (
    DEFAULT_JOBS,
    Board,
    Show,
    TableOutcome,
    add_counts,
    attempt,
    entry_of,
)
from etlrelay_flow.api.listing import Selection, selecting
from etlrelay_flow.api.once import Outcome, run_once
from etlrelay_flow.api.rounds import Rounds
from etlrelay_flow.api.streaming import follow, subscribed
from etlrelay_flow.checking.backend import Spread, choose_backend
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.roster import Roster
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.loads import NO_CURSOR
from etlrelay_flow.running.records import Record
from etlrelay_flow.running.run import RunOptions

_NOT_ADDED = ("load", "reason", "excluded", "newest")


def run_with_tables(
    loader: Loader, plan: Plan, store: Store, session: Session, outcome: Outcome
) -> None:
    """The flows that run once go first, and have a record of their own."""
    report, roster = loader.request.report, Roster(store, session)
    errors: tuple[Diagnostic, ...] = ()
    state_folder = f"the state folder {store.folder}"
    with blame(session, Place(), state_folder), roster.locked(), ExitStack() as stack:
        selection = stack.enter_context(selecting(loader, plan, session))
        take_turns = check_destinations(loader, plan, selection, session)
        try:
            if selection.rest is not None:
                run_once(
                    loader, selection.rest, store, session, outcome, RunOptions(among_others=True)
                )
        except CommandError as error:
            errors = error.diagnostics
        with (record := Record(plan, store, session, report)).kept():
            board = _run_tables(loader, selection, roster, session, take_turns=take_turns)
            labels = [table.label for table in selection.listed]
            for label in () if loader.request.only else roster.replace(labels):
                message = f"table {quoted(label)} is no longer read; what it has loaded is kept"
                session.notify(Diagnostic(message, severity="notice"))
            stack.close()  # The snapshot of the tables is no longer needed.
            try:
                logged, given = (
                    [t for t in selection.tables if t.logged],
                    (loader, plan, board, session),
                )
                with subscribed(logged, *given, take_turns=take_turns) as logs:
                    kept = None if loader.request.only else roster
                    follow(logs, *given, partial(_note_round, logs, report, record, kept))
            finally:
                _add_up(report)
            if not loader.request.only:
                _warn_of_unknown_columns(plan, report, session)
            board.raise_if_failed(*errors)
        whole = [table.label for table in selection.listed if not table.logged]
        roster.acknowledge(whole, rest=bool(selection.rest))


def _note_round(
    logs: Mapping[str, Rounds], report: Report, record: Record, roster: Roster | None
) -> None:
    _add_up(report)
    for source, log in logs.items():
        report.datasets.setdefault(source, {})["lag_bytes"] = log.lag_bytes
    record.checkpoint()
    notes = [log.left_behind for log in logs.values()]
    if roster is not None and all(notes):
        roster.replace_logs(list(filter(None, notes)))


def _run_tables(
    loader: Loader, selection: Selection, roster: Roster, session: Session, *, take_turns: bool
) -> Board:
    tables = [table for table in selection.tables if not table.logged]
    tables.sort(key=lambda table: roster.last_loaded(table.label))
    board, backend = Board(selection.tables, loader.request.report, session), choose_backend(loader)
    for label, error in selection.missing.items():
        board.fail(label, error)
    spreading: AbstractContextManager[Spread | None] = nullcontext()
    with backend.spread(loader, session) if backend and tables else spreading as spread:
        jobs = loader.request.jobs or (spread.capacity if spread else DEFAULT_JOBS)
        jobs = 1 if take_turns else max(1, min(jobs, len(tables)))

        def run(table: Table) -> TableOutcome:
            store = roster.store.for_table(table.label, absolute=bool(spread))
            show = None if spread else partial(board.showing, table.label)
            job = partial(attempt, partial(_run_table, store, jobs, show), table)
            return spread.call(job) if spread else job(loader, session)

        board.work_through(run, jobs, tables)
    return board


def _run_table(
    store: Store,
    jobs: int,
    show: Show | None,
    loader: Loader,
    session: Session,
) -> dict[str, Any]:
    """With nothing to `show` on, it is on a worker, which may not see the state folder."""
    plan, report = loader.plan(), loader.request.report
    assert loader.table is not None
    if show is None and not store.folder.parent.exists():
        for output in (output for output in plan.datasets(WRITE) if output.appends):
            raise ValueError(
                f"the workers cannot see the state folder, which {output.title} needs since it is "
                "appended to; put that on a shared disk with --state-dir"
            )
    plan = replace(plan, memory_limit=plan.memory_limit // jobs)
    options = RunOptions(among_others=True, show=show or (lambda *_: nullcontext()))
    run_once(loader, plan, store, session, Outcome(), options)
    return entry_of(plan, loader.table.source, report)


def _warn_of_unknown_columns(plan: Plan, report: Report, session: Session) -> None:
    """A column may be in only some tables, so only now is it known that it is in none."""
    entries = report.tables.values()
    found = {name.casefold() for entry in entries for name in entry.get("excluded", ())}
    many = (dataset for dataset in plan.datasets(READ) if dataset.tables)
    for dataset in many if all(entry["status"] == "succeeded" for entry in entries) else ():
        reasons = {entry.get("reason", "") for entry in entries}
        if len(reasons) == 1 and (reason := reasons.pop()).startswith(NO_CURSOR):
            message = f"cursor: no table has a column {reason.removeprefix(NO_CURSOR)}"
            session.notify(dataset.place.at("cursor").diagnostic(message, None, "warning"))
        for name in (name for name in dataset.reading.excluded if name.casefold() not in found):
            message = f"exclude_columns: no table has a column {quoted(name)}; check its spelling"
            session.notify(dataset.place.at("exclude_columns").diagnostic(message, None, "warning"))


def _add_up(report: Report) -> None:
    """Give the datasets and the steps their totals over the tables. It can be repeated."""
    totals: dict[str, dict[str, Any]] = {}
    for entry in report.tables.values():
        for name, counts in entry.get("datasets", {}).items():
            own = {key: counts[key] for key in counts if key not in _NOT_ADDED}
            add_counts(totals.setdefault(name, {}), own)
        add_counts(report.steps, entry.pop("steps", {}))
    for name, total in totals.items():
        report.datasets.setdefault(name, {}).update(total)
