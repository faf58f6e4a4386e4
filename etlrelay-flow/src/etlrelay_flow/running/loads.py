"""Choosing whether a source is read whole or from its position, by what its table is like.

A mirror is given only the changed rows where that is sure to be enough: the source has a key and
a cursor, each step looks at one row at a time, and the sink can merge. Otherwise it gets all rows.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from etlrelay.diagnostics import quoted
from etlrelay.plugins import Context, Extent
from etlrelay.session import Session
from etlrelay_arrow.tables import FollowsSource, ReadsTable, SourceTable, TableRead
from etlrelay_flow.checking.tracing import Route
from etlrelay_flow.findings import blame
from etlrelay_flow.plan import WRITE, Dataset, Plan
from etlrelay_flow.running.connecting import open_source
from etlrelay_flow.running.reading import excluded_among

NO_CURSOR = "it has no column "


@dataclass(frozen=True)
class Load:
    """How one source is read."""

    source: Dataset
    """Bound to read in that way."""
    why_whole: str | None = None
    """Set if no run can resume."""
    excluded: Sequence[str] = ()
    resumes_for_a_mirror: bool = False

    @property
    def table(self) -> SourceTable:
        return self.source.reading.described or SourceTable()


@dataclass(frozen=True)
class Loads:
    """With `spread`, a back end's workers read the sources. With `whole`, none resumes."""

    plan: Plan
    sinks: Mapping[str, Any]
    context: Context
    session: Session
    spread: bool
    whole: bool

    def of(self, source: Dataset) -> Load:
        """Ask `source` about its table, and decide."""
        assert source.source is not None
        binding, mirrors = source.source, [out for out in self._fed(source) if out.mirrors]
        load = self._described(source) if mirrors or not self.spread else Load(source)
        if source.follows_log:  # The log has decided, if this is one of its rounds.
            reading = replace(load.source.reading, verbatim=self._can_be_verbatim(load))
            why = reading.changes.why_whole if reading.changes else "all of it is compared"
            return Load(replace(source, reading=reading), why, load.excluded)
        can_resume = binding.traits.extent is not Extent.FINITE
        why = next(self._obstacles(load, mirrors), None) if can_resume else "it has no cursor"
        if self.spread:  # The workers load the plan for themselves, so it stays as it is.
            return replace(load, why_whole=why, resumes_for_a_mirror=can_resume and bool(mirrors))
        reading = replace(load.source.reading, verbatim=self._can_be_verbatim(load))
        if can_resume and why and binding.traits.whole:
            here = replace(self.context, folder=source.folder)
            binding = binding.changed("source", binding.traits.whole, here)
        elif mirrors and not why:
            reading = self._for_mirrors(reading, mirrors)
        bound = replace(source, source=binding, reading=reading)
        return Load(bound, why, load.excluded, reading.mirrored)

    def _fed(self, source: Dataset) -> list[Dataset]:
        outputs = self.plan.datasets(WRITE)
        return [output for output in outputs if source.id in self.plan.sources_of(output.id)]

    def _described(self, dataset: Dataset) -> Load:
        source = open_source(dataset, self.context, self.session)
        if not isinstance(source, ReadsTable):
            return Load(dataset)
        with blame(self.session, dataset.place, dataset.title, source):
            table = source.source_table()
            excluded = excluded_among(table.columns, dataset)
        columns = [name for name in table.columns if name not in excluded]
        table = replace(table, columns=columns, key=[] if {*excluded} & {*table.key} else table.key)
        reading = replace(dataset.reading, described=table)
        return Load(replace(dataset, reading=reading), excluded=excluded)

    def _obstacles(self, load: Load, mirrors: Sequence[Dataset]) -> Iterator[str]:
        """Why a source that could resume has to be read whole."""
        source, table = load.source, load.table
        assert source.source is not None
        if self.whole:
            yield "all of it is compared"
        # A cursor that was given for this very table is an error if it is missing.
        own = set(source.per_table.get(self.plan.table or "", ()))
        is_shared = source.tables and not own & set(source.source.traits.whole or ())
        if is_shared and table.cursor and table.cursor not in table.columns:
            yield NO_CURSOR + quoted(table.cursor)
        if mirrors and self.spread:
            yield "it is read by a back end's workers"
        if mirrors and not table.key:
            yield "it has no key"
        merging = [name for name, sink in self.sinks.items() if isinstance(sink, FollowsSource)]
        yield from needs_all_rows(self.plan, source, mirrors, merging)

    def _for_mirrors(self, reading: TableRead, mirrors: Sequence[Dataset]) -> TableRead:
        deleting = [Route.to(mirror, self.plan) for mirror in mirrors if mirror.replaces_all]
        audited = bool(deleting) and all(route and route.is_unfiltered for route in deleting)
        return replace(reading, mirrored=True, lists_unchanged=bool(deleting), audited=audited)

    def _can_be_verbatim(self, load: Load) -> bool:
        """Between two systems of one kind, values that nothing looks at need no Arrow type."""
        if not load.table.system or any(node.component for node in self.plan.nodes):
            return False
        fed = self._fed(load.source)
        routes = (Route.to(output, self.plan) for output in fed)
        systems = {getattr(self.sinks.get(output.id), "system", "") for output in fed}
        direct = all(route and route.is_direct and route.output.mirrors for route in routes)
        return direct and systems == {load.table.system}


def needs_all_rows(
    plan: Plan, source: Dataset, outputs: Sequence[Dataset], merging: Collection[str]
) -> Iterator[str]:
    """Why the changed rows of `source` are never enough. The `merging` outputs can merge."""
    for output in outputs:
        route = Route.to(output, plan)
        if output.id not in merging:
            yield f"{output.title} can only be replaced"
        elif route is None or route.source.id != source.id:
            yield f"{output.title} gets other rows too"
        elif node := route.needing_all_rows():
            yield f"{node.title} needs all of its rows"
