"""Where each source resumes.

A position is stored in the state folder, and also with the rows by each sink that can do so. The
sink's word counts, since it cannot be ahead of the rows or behind them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from etlrelay.cli.session import Session
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import Context, Extent, KeepsPositions
from etlrelay_flow.extents import Extents
from etlrelay_flow.findings import Findings, blame
from etlrelay_flow.plan import READ, WRITE, Binding, Dataset, Plan


def resuming(plan: Plan) -> dict[str, list[Dataset]]:
    """By the id of each source that remembers its position, the datasets that get its rows."""
    snapshots = Extents(plan).snapshots
    fed: dict[str, list[Dataset]] = {
        one.id: []
        for one in plan.datasets(READ)
        if one.source and one.source.traits.extent is not Extent.FINITE and one.id not in snapshots
    }
    for output in plan.datasets(WRITE) if fed else ():
        for name in fed.keys() & plan.sources_of(output.id):
            fed[name].append(output)
    return fed


def resumed_outputs(plan: Plan) -> list[Dataset]:
    """The datasets that get the rows of any such source, each once."""
    return list({one.id: one for some in resuming(plan).values() for one in some}.values())


def kept_by_sinks(
    plan: Plan, sinks: Mapping[str, Any], pipeline: str, session: Session
) -> dict[str, Mapping[str, Any]]:
    """By dataset, the positions that its sink holds."""
    kept = {}
    for output in resumed_outputs(plan):
        if isinstance(sink := sinks.get(output.id), KeepsPositions):
            with blame(session, output.place, output.title, sink):
                kept[output.id] = sink.positions(pipeline)
    return kept


def reconcile(
    plan: Plan, local: Mapping[str, Any], kept: Mapping[str, Mapping[str, Any]], session: Session
) -> dict[str, Any]:
    """The positions to start from; CommandError if some output would skip or repeat rows."""
    positions = dict(local)
    for source, outputs in resuming(plan).items():
        held = {one.id: kept[one.id].get(source) for one in outputs if one.id in kept}
        # A slice is not written, and so falls behind, whenever there is nothing new.
        steady = [one for one in outputs if one.sink and not one.sink.traits.replaces_slice]
        votes = {one.id: held[one.id] for one in steady if one.id in held}
        if not votes:
            positions[source] = local.get(source) or next(filter(None, held.values()), None)
            continue
        appended = [one.id for one in steady if one.sink and one.sink.traits.appends]
        if source in local:
            votes = dict.fromkeys(appended, local[source]) | votes
        first, *others = votes.values()
        if all(first == other for other in others):
            positions[source] = first
        elif any(votes.get(name) is not None for name in appended):
            raise _disagreement(source, votes)
        else:
            positions[source] = None
        if positions[source] is None and (source in local or any(votes.values())):
            message = f'"{source}" is read from its start, since an output has no record of it'
            session.notify(Diagnostic(message, severity="notice"))
    return {name: position for name, position in positions.items() if position is not None}


def _disagreement(source: str, votes: Mapping[str, Any]) -> CommandError:
    names = iter(votes)
    one = next(names)
    other = next(name for name in names if votes[name] != votes[one])
    message = (
        f'datasets "{one}" and "{other}" have been given the rows of "{source}" up to different '
        "points, so one would skip or repeat some; to reload both, use --full-refresh --replace"
    )
    return CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure"))


def refreshing(plan: Plan, context: Context, findings: Findings, *, may_empty: bool) -> Plan:
    """The plan of a full refresh, which replaces what would otherwise get its rows twice."""
    emptied = {}
    for dataset in resumed_outputs(plan):
        if not (dataset.sink and dataset.sink.traits.appends):
            continue
        doubled = f"--full-refresh would give {dataset.title} its rows a second time"
        if dataset.sink.traits.emptying is None:
            findings.add(dataset.place, f"{doubled}; empty it, and then use state reset")
        elif not may_empty:
            findings.add(dataset.place, f"{doubled}; add --replace to empty it first")
        else:
            config = {**dataset.sink.config, **dataset.sink.traits.emptying}
            here = replace(context, folder=dataset.folder)
            component = here.parse("sink", config)
            emptied[dataset.id] = replace(
                dataset, sink=Binding(config, component, component.traits(here))
            )
    nodes = (
        replace(node, dataset=emptied.get(node.dataset.id, node.dataset)) if node.dataset else node
        for node in plan.nodes
    )
    return replace(plan, nodes=tuple(nodes))
