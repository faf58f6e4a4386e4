"""Looking at, resetting and taking over the positions of sources."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import Identifies
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.positions.adopting import Takeover, forget, note_decision
from etlrelay_flow.publishing.positions.claims import find_claims
from etlrelay_flow.publishing.positions.identity import SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger, resumed_outputs, resuming
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.publishing.recovery import Recovery
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build, identify

_LOCAL = "the state folder"


def positions(request: Request, session: Session) -> list[tuple[str, str | None, list[str]]]:
    """For each source and distinct position: its id, the position in words, and its stores."""
    request = with_profile(request)
    with _opened(request, session) as (_, plan, sinks):
        ledger = Ledger(plan, sinks, Store.of(request), session)
    stored = {_LOCAL: ledger.local}
    stored |= {f'dataset "{name}"': saved for name, saved in ledger.kept.items()}
    entries, sources = [], resuming(plan)
    for dataset in (source for source in plan.datasets(READ) if source.id in sources):
        places: dict[str | None, list[str]] = {}
        for place, saved in stored.items():
            if (position := saved.position(dataset.id)) is not None:
                places.setdefault(_described(dataset, position, session), []).append(place)
        entries += [(dataset.id, *pair) for pair in places.items()] or [(dataset.id, None, [])]
    return entries


def reset(request: Request, session: Session, only: Sequence[str] = ()) -> None:
    """Forget the positions, or `only` those of some sources. No row is touched."""
    request = with_profile(request)
    store = Store.of(request)
    with _opened(request, session, only) as (_, plan, sinks), _locked(store, session):
        if store.journal.exists():
            message = "an interrupted run has yet to be recovered; run the pipeline first"
            raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure"))
        if not only:
            State().save(store)  # First, so that a damaged one is no obstacle.
            shutil.rmtree(store.windows, ignore_errors=True)
        ledger = Ledger(plan, sinks, store, session)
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
    request = with_profile(request)
    store = Store.of(request)
    opened = _opened(request, session, only, to_run=True)
    with opened as (loader, plan, sinks), _locked(store, session):
        recovery = Recovery(plan, store, loader.context, session)
        recovery.from_journal(store)
        recovery.from_elsewhere(sinks, adopting=True)
        ledger = Ledger(plan, sinks, store, session)
        takeover, adopted = Takeover(ledger), {}
        for name in only or ledger.outputs_of:
            dataset = ledger.sources[name]
            own = identify(dataset, loader.context, session)
            identity = SourceIdentity.of(plan, dataset, ledger.outputs_of[name], own)
            claims = [claim for claim in find_claims(ledger, name, identity) if claim.may_be_ours]
            source = build(dataset, dataset.source, loader.context, session)
            accept = partial(_accepted, dataset, source, session)
            if found := takeover.adopt(name, identity, claims, accept):
                adopted[name] = found
        if not adopted:
            message = (
                "no position was found for these sources and outputs; if the state folder was "
                "left behind, move it here or name it with --state-dir"
            )
            raise CommandError(ExitStatus.RUN, Diagnostic(message, "position-conflict"))
        takeover.save()
        note_decision(store, adopted)
    for name, found in adopted.items():
        position = _described(ledger.sources[name], found.position, session)
        session.say(f'"{name}" goes on from "{found.source}" of {found.saved.pipeline}: {position}')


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
def _opened(
    request: Request, session: Session, only: Sequence[str] = (), *, to_run: bool = False
) -> Iterator[tuple[Loader, Plan, dict[str, Any]]]:
    """Load the plan, and build the sinks of resuming sources; or `to_run`, all the sinks."""
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=to_run)
        plan = loader.plan()
        outputs, sources = plan.datasets(WRITE) if to_run else resumed_outputs(plan), resuming(plan)
        loader.require_variables(outputs)
        if to_run:
            read = plan.datasets(READ)
            loader.require_variables([dataset for dataset in read if dataset.id in sources])
        for name in (name for name in only if name not in sources):
            loader.findings.unknown(Place(), "resuming source", name, sources)
        loader.findings.raise_if_errors(session)
        sinks = {out.id: build(out, out.sink, loader.context, session) for out in outputs}
        yield loader, plan, sinks
