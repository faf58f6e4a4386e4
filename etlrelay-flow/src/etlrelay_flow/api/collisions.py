"""Tables whose outputs would get in each other's way, found before any row moves."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from etlrelay.diagnostics import quoted
from etlrelay.plugins import Obstructs, Traits
from etlrelay.session import Session
from etlrelay_arrow.tables import FollowsSource
from etlrelay_flow.api.listing import Selection
from etlrelay_flow.findings import blame
from etlrelay_flow.loading.parts import ends_by_source
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import REFERENCE, Table
from etlrelay_flow.plan import WRITE, Dataset, Plan
from etlrelay_flow.running.connecting import build


@dataclass(frozen=True)
class _Output:
    table: Table
    dataset: Dataset
    config: Mapping[str, Any]
    traits: Traits
    loader: Loader
    meant_to_differ: bool


def check_destinations(loader: Loader, plan: Plan, selection: Selection, session: Session) -> bool:
    """Raise CommandError for tables that collide. Return whether they have to take turns."""
    outputs = list(_outputs(loader, plan, selection.listed))
    groups = defaultdict[str, list[_Output]](list)
    for output in outputs:
        groups[output.traits.destination or str(output.config)].append(output)
    shared = False
    for group in (group for group in groups.values() if len(group) > 1):
        for same in _really_the_same(group, session):
            shared = True
            _check_shared(same, loader)
    for table in selection.listed:
        source = loader.for_table(table).dataset(table.source, {"source"}).source
        for output in groups.get((source and source.traits.destination) or "", ())[:1]:
            if output.table != table or output.traits.mirrors:
                message = (
                    f"table {quoted(table.label)} is where {quoted(output.table.label)} is "
                    'written; write elsewhere, or leave it out of tables with "!"'
                )
                loader.findings.add(output.dataset.place, message)
    loader.findings.raise_if_errors(session)
    firsts = {output.dataset.id: output for output in outputs}.values()
    sinks = [build(one.dataset, one.dataset.sink, one.loader.context, session) for one in firsts]
    return shared or any(isinstance(sink, Obstructs) and sink.obstructs(sink) for sink in sinks)


def _outputs(loader: Loader, plan: Plan, tables: Sequence[Table]) -> Iterator[_Output]:
    """A table whose options have a mistake reports that when its turn comes."""
    written = {name: plan.only(ends).datasets(WRITE) for name, ends in ends_by_source(plan).items()}
    for table in tables:
        own = loader.for_table(table)
        for template in written[table.source]:
            dataset = own.dataset(template.id, {"sink"})
            named = template.sink and REFERENCE in (template.sink.traits.destination or "")
            if dataset.sink is not None:
                differs = bool(named) and table.name not in template.per_table
                yield _Output(
                    table, dataset, dataset.sink.config, dataset.sink.traits, own, differs
                )


def _really_the_same(group: list[_Output], session: Session) -> list[list[_Output]]:
    """Only a database knows whether names that differ in case are one table."""
    if len({output.traits.label for output in group}) == 1:
        return [group]
    found = defaultdict[str, list[_Output]](list)
    for output in group:
        dataset = output.dataset
        sink = build(dataset, dataset.sink, output.loader.context, session)
        with blame(session, dataset.place, dataset.title, sink):
            found[sink.destination() if isinstance(sink, FollowsSource) else ""].append(output)
    return [same for same in found.values() if len(same) > 1]


def _check_shared(group: list[_Output], loader: Loader) -> None:
    """Tables may append to one output, or merge into it, if that is what the file says."""
    emptied = loader.request.full_refresh and loader.request.replace
    for one, other in pairwise(sorted(group, key=lambda output: str(output.config))):
        same_slice = one.traits.replaces_slice and one.config == other.config
        replaces = any(o.traits.replaces_all or o.traits.mirrors for o in (one, other))
        replaces |= one.traits.keeps_history and (one.table.logged or other.table.logged)
        if replaces or same_slice or one.meant_to_differ or other.meant_to_differ:
            fix = "give one another name under per_table, or leave it out"
        elif emptied and one.traits.appends:
            fix = "--replace would empty it for each; empty it yourself, and use state reset"
        else:
            continue
        both = f"{quoted(one.table.label)} and {quoted(other.table.label)}"
        loader.findings.add(
            one.dataset.place, f"tables {both} both go to {one.traits.label}; {fix}"
        )
        return
