"""The commands `state show` and `state reset`."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from etlrelay.cli.session import Session
from etlrelay.cli.tables import table
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import KeepsPositions
from etlrelay.report import Request
from etlrelay_flow.commands.version2 import flow_context, settled
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.positions import kept_by_sinks, resumed_outputs, resuming
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build

_LOCAL = "the state folder"


def show(request: Request, session: Session, *, as_json: bool) -> None:
    """Print each source's position, once for each different one that is stored."""
    request = settled(request)
    store = Store.of(request)
    with _outputs(request, session) as (plan, sinks):
        stored = {_LOCAL: State.load(store).positions}
        for name, positions in kept_by_sinks(plan, sinks, store.name, session).items():
            stored[f'dataset "{name}"'] = dict(positions)
    entries, sources = [], resuming(plan)
    for dataset in (one for one in plan.datasets(READ) if one.id in sources):
        assert dataset.source is not None
        places: dict[str | None, list[str]] = {}
        for place, positions in stored.items():
            if (position := positions.get(dataset.id)) is not None:
                shown = dataset.source.component.describe_position(position)
                places.setdefault(session.secrets.redact(shown), []).append(place)
        entries += [(dataset.id, *pair) for pair in places.items()] or [(dataset.id, None, [])]
    if as_json:
        keys = ("dataset", "position", "stored_in")
        typer.echo(json.dumps([dict(zip(keys, one, strict=True)) for one in entries], indent=2))
    elif entries:
        rows = ((name, at or "not read yet", ", ".join(where)) for name, at, where in entries)
        typer.echo(table([("DATASET", "POSITION", "STORED IN"), *rows]))
    else:
        session.say("No source of this pipeline remembers a position.")


def reset(request: Request, session: Session) -> None:
    """Forget the positions, wherever they are stored. No row is touched."""
    request = settled(request)
    store = Store.of(request)
    with (
        _outputs(request, session) as (plan, sinks),
        blame(session, Place(), f"{_LOCAL} {store.folder}"),
        store.locked(),
    ):
        if store.journal.exists():
            message = "an interrupted run has yet to be settled; run the pipeline first"
            raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure"))
        outputs = [one for one in plan.datasets(WRITE) if one.id in sinks]
        for output in outputs:
            if isinstance(sink := sinks[output.id], KeepsPositions):
                with blame(session, output.place, output.title, sink):
                    sink.forget_positions(store.name)
        State().save(store)
        shutil.rmtree(store.windows, ignore_errors=True)
    for output in (one for one in outputs if one.sink and one.sink.traits.appends):
        message = f"{output.title} keeps its rows, so the next run will append them again"
        session.notify(Diagnostic(message, severity="warning"))
    typer.echo(f"State reset: {request.document.file}")


@contextmanager
def _outputs(request: Request, session: Session) -> Iterator[tuple[Plan, dict[str, Any]]]:
    """The plan, and by dataset the sinks that follow a source with a position."""
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=False)
        plan = loader.plan()
        outputs = resumed_outputs(plan)
        loader.require_variables(outputs)
        loader.findings.settle(session)
        yield plan, {one.id: build(one, one.sink, loader.context, session) for one in outputs}
