"""Looking at, resetting and taking over the positions of sources."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import Identifies
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_arrow.changes import Log
from etlrelay_flow.api.listing import Selection, selecting
from etlrelay_flow.api.subscriptions import (
    log_request,
    orphaned_positions,
    saved_positions,
    subscriptions_of,
)
from etlrelay_flow.checking.logs import logs_of
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.parts import has_tables
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.positions.adopting import Takeover, forget, note_decision
from etlrelay_flow.publishing.positions.claims import find_claims
from etlrelay_flow.publishing.positions.identity import SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger, resumed_outputs, resuming
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.publishing.recovery import Recovery
from etlrelay_flow.publishing.roster import Roster
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build, identify, open_source
from etlrelay_flow.running.following import Following

_LOCAL = "the state folder"


@dataclass(frozen=True)
class Position:
    """Where one source stands, according to some of its stores."""

    dataset: str
    position: str | None
    stored_in: list[str]
    table: str | None
    log: Mapping[str, Any] | None = None
    """As `Log.status`, if it follows one."""


@dataclass(frozen=True)
class _Part:
    """The flows that run once, or one table."""

    loader: Loader
    plan: Plan
    store: Store
    sinks: dict[str, Any]
    sources: Sequence[str]
    """Those to work on, if not all."""
    label: str | None
    whole: Plan


def positions(request: Request, session: Session) -> list[Position]:
    """An entry for each source and distinct position."""
    with _parts(request, session) as parts:
        with _logs(parts, session) as logs:
            statuses = {name: log.status() for name, log in logs.items()}
        return [replace(one, log=statuses.get(one.dataset)) for one in _positions(parts, session)]


def _positions(parts: Sequence[_Part], session: Session) -> Iterator[Position]:
    for part in parts:
        ledger = Ledger(part.plan, part.sinks, part.store, session)
        stored = {_LOCAL: ledger.local}
        stored |= {f'dataset "{name}"': saved for name, saved in ledger.kept.items()}
        for dataset in (ledger.sources[name] for name in ledger.outputs_of):
            places: dict[str | None, list[str]] = {}
            for place, saved in stored.items():
                if (position := saved.position(dataset.id)) is not None:
                    places.setdefault(_described(dataset, position, session), []).append(place)
            for position, where in (places or {None: []}).items():
                yield Position(dataset.id, position, where, part.label)


def reset(request: Request, session: Session, only: Sequence[str] = ()) -> None:
    """Forget the positions, or `only` those of some sources. No row is touched.

    A log is removed too, unless only some of its tables are reset.
    """
    with _parts(request, session, only) as parts, ExitStack() as stack:
        if any(logs_of(part.plan) for part in parts):
            store = Store.of(parts[0].loader.request)
            with blame(session, Place(), f"{_LOCAL} {store.folder}"):
                stack.enter_context(Roster(store, session).locked())
            for part in parts:  # An interrupted run must not keep a slot from being dropped.
                with _locked(part.store, session):
                    Recovery(part.plan, part.store, part.loader.context, session).from_journal(
                        part.store
                    )
        with _logs([] if request.only else parts, session) as logs:
            for name, log in logs.items():
                for done in log.remove():
                    session.say(f'dataset "{name}": {done}')
            if removed := [log.left_behind for log in logs.values()]:
                Roster(Store.of(parts[0].loader.request), session).replace_logs([], removed=removed)
        for part in parts:
            with _locked(part.store, session):
                _reset(part, session)


def _reset(part: _Part, session: Session) -> None:
    store, only = part.store, part.sources
    if store.journal.exists():
        message = "an interrupted run has yet to be recovered; run the pipeline first"
        raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure"))
    if not only:
        State().save(store)  # First, so that a damaged one is no obstacle.
        shutil.rmtree(store.windows, ignore_errors=True)
    ledger = Ledger(part.plan, part.sinks, store, session)
    sources = only or list(ledger.outputs_of)
    if only:
        forget(ledger, only)
    for name in () if only else ledger.kept:
        ledger.write(Saved(store.name, {}, name))
    note_decision(store, sources)
    for output in (output for name in sources for output in ledger.outputs_of[name]):
        if output.appends and not ledger.is_empty(output):
            message = f"{output.title} keeps its rows, so the next run will append them again"
            session.notify(Diagnostic(message, severity="warning"))


def adopt(request: Request, session: Session, only: Sequence[str] = ()) -> None:
    """Take over saved positions for this pipeline, and for the sources that it reads now."""
    adopted = False
    with _parts(request, session, only, to_run=True) as parts:
        for part in parts:
            with _locked(part.store, session):
                adopted |= _adopt(part, session)
    if not adopted:
        message = (
            "no position was found for these sources and outputs; if the state folder was "
            "left behind, move it here or name it with --state-dir"
        )
        raise CommandError(ExitStatus.RUN, Diagnostic(message, "position-conflict"))


def _adopt(part: _Part, session: Session) -> bool:
    plan, store, context = part.plan, part.store, part.loader.context
    recovery = Recovery(plan, store, context, session)
    recovery.from_journal(store)
    recovery.from_elsewhere(part.sinks, adopting=True)
    ledger = Ledger(plan, part.sinks, store, session)
    takeover, adopted = Takeover(ledger), {}
    for name in part.sources or ledger.outputs_of:
        dataset = ledger.sources[name]
        own = identify(dataset, context, session)
        identity = SourceIdentity.of(plan, dataset, ledger.outputs_of[name], own)
        claims = [claim for claim in find_claims(ledger, name, identity) if claim.may_be_ours]
        accept = partial(
            _accepted, dataset, build(dataset, dataset.source, context, session), session
        )
        if found := takeover.adopt(name, identity, claims, accept):
            adopted[name] = found
    if adopted:
        takeover.save()
        note_decision(store, adopted)
    for name, found in adopted.items():
        position = _described(ledger.sources[name], found.position, session)
        session.say(f'"{name}" goes on from "{found.source}" of {found.saved.pipeline}: {position}')
    return bool(adopted)


def _accepted(dataset: Dataset, source: object, session: Session, positions: Sequence[Any]) -> Any:
    with blame(session, dataset.place, dataset.title, source):
        return source.adopt(positions) if isinstance(source, Identifies) else positions[0]


def _described(dataset: Dataset, position: Any, session: Session) -> str:
    assert dataset.source is not None
    with blame(session, dataset.place, dataset.title):
        return session.secrets.redact(dataset.source.component.describe_position(position))


@contextmanager
def _locked(store: Store, session: Session) -> Iterator[None]:
    with blame(session, Place(), f"{_LOCAL} {store.folder}"), store.locked():
        yield


@contextmanager
def _logs(parts: Sequence[_Part], session: Session) -> Iterator[dict[str, Log]]:
    """By dataset, the logs that `parts` follow. A failure in the block is put down to them."""
    by_source: dict[str, list[_Part]] = {}
    for part in parts:
        for source in logs_of(part.plan):
            by_source.setdefault(source.id, []).append(part)
    with ExitStack() as stack:
        logs = {}
        for name, (first, *others) in by_source.items():
            ledgers = [Ledger(p.plan, p.sinks, p.store, session) for p in (first, *others)]
            saved = [one for ledger in ledgers for one in saved_positions(ledger, name)]
            saved = saved or [one for ledger in ledgers for one in orphaned_positions(ledger, name)]
            dataset, loader = first.whole.source(name), first.loader
            request = replace(log_request(dataset, first.whole, loader, session), positions=saved)
            source = open_source(logs_of(first.plan)[0], loader.context, session)
            stack.enter_context(blame(session, dataset.place, f'dataset "{name}"', source))
            logs[name] = stack.enter_context(closing(source.log(request)))
        yield logs


def _plans(
    loader: Loader, selection: Selection, session: Session
) -> Iterator[tuple[Loader, Plan, Store, str | None]]:
    """The flows that run once, and then each table, with the store and the label of each."""
    store = Store.of(loader.request)
    if selection.rest is not None:
        yield loader, selection.rest, store, None
    for table in selection.tables:
        plan = (own := loader.for_table(table)).plan()
        own.findings.raise_if_errors(session)
        if table.logged:
            for one in subscriptions_of(table, own, plan, store):
                yield own, one.plan, one.store, one.table.label
        else:  # Whether it resumes depends on what it is like.
            plan = Following(plan, own.context, session).plan
            yield own, plan, store.for_table(table.label), table.label


@contextmanager
def _parts(
    request: Request, session: Session, only: Sequence[str] = (), *, to_run: bool = False
) -> Iterator[list[_Part]]:
    """Load the plan, and build the sinks of resuming sources; or `to_run`, all the sinks."""
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=to_run)
        whole = loader.plan()
        sources = resuming(whole)
        loader.require_variables(whole.datasets(WRITE) if to_run else resumed_outputs(whole))
        if to_run:
            read = whole.datasets(READ)
            loader.require_variables([dataset for dataset in read if dataset.id in sources])
        for name in (name for name in only if name not in sources and not has_tables(whole)):
            loader.findings.unknown(Place(), "resuming source", name, sources)
        parts = []
        with selecting(loader, whole, session) as selection:
            for own, plan, store, label in _plans(loader, selection, session):
                chosen = [name for name in resuming(plan) if name in only or not only]
                outputs = plan.datasets(WRITE) if to_run else resumed_outputs(plan)
                sinks = {out.id: build(out, out.sink, own.context, session) for out in outputs}
                narrowed = bool(only) or plan.is_part
                if chosen or not narrowed:
                    parts.append(_Part(own, plan, store, sinks, chosen * narrowed, label, whole))
        yield parts
