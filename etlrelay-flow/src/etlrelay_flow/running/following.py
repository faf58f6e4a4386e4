"""Outputs that follow their source: mirrors, and tables that take its key or evolve with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.contracts import match_names
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Context
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_arrow.contracts import convert
from etlrelay_arrow.tables import FollowsSource, NeedsAllRows, SourceTable
from etlrelay_arrow.values import PLAIN
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.tables import appended_from
from etlrelay_flow.checking.tracing import Route
from etlrelay_flow.findings import Severity, blame
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.positions.mirrored import Mirrored
from etlrelay_flow.running.connecting import build
from etlrelay_flow.running.loads import NO_CURSOR, Load, Loads
from etlrelay_flow.running.replicas import replica_changes


@dataclass
class Follower:
    """One such output, and what a run has learnt of it so far."""

    output: Dataset
    sink: Any
    route: Route | None
    told: SourceTable = field(default_factory=SourceTable)
    names: Mapping[str, str] = field(default_factory=dict)
    """For each column of the source that arrives unchanged, its name here."""
    schema: pa.Schema = None
    changes: Sequence[str] | None = ()
    """As `FollowsSource.schema_changes`."""

    @property
    def key(self) -> Sequence[str]:
        """Its own, or else that of its source."""
        own = self.output.sink.config.get("key") if self.output.sink else None
        return [own] if isinstance(own, str) else own or self.told.key

    @property
    def deletes_by_key(self) -> bool:
        merges = self.output.mirrors or (self.output.sink and self.output.sink.traits.last_wins)
        return bool(merges) and self.output.replaces_all and isinstance(self.sink, FollowsSource)

    def changes_in_words(self) -> Sequence[str]:
        return ["is created"] * self.output.mirrors if self.changes is None else self.changes


class Following:
    """Asks the sources about their tables, and makes `plan` say how each is read.

    Then, for each attempt: `connect`, and `open_output` for each output. At the end, `conclude`.
    `spread` and `whole` are as in `Loads`.
    """

    def __init__(
        self,
        plan: Plan,
        context: Context,
        session: Session,
        *,
        spread: bool = False,
        whole: bool = False,
    ) -> None:
        self._context, self._session = context, session
        self.followers = {
            out.id: Follower(out, build(out, out.sink, context, session), Route.to(out, plan))
            for out in plan.datasets(WRITE)
            if out.mirrors or _on_schema_change(out) or context.table is not None
        }
        followed = {name for output in self.followers for name in plan.sources_of(output)}
        sinks = {name: follower.sink for name, follower in self.followers.items()}
        loads = Loads(plan, sinks, context, session, spread, whole)
        asked = (d for d in plan.datasets(READ) if d.tables or d.must_exclude or d.id in followed)
        self._loads = {source.id: loads.of(source) for source in asked}
        bound = {name: load.source for name, load in self._loads.items()}
        self.plan = plan.with_datasets(bound) if bound else plan
        resuming = {name: load for name, load in self._loads.items() if load.resumes_for_a_mirror}
        restarted = {name: load.why_whole for name, load in resuming.items() if load.why_whole}
        self.mirrored = Mirrored(list(resuming), restarted)

    @property
    def keys(self) -> dict[str, Sequence[str]]:
        """After `connect`: by output that deletes the keys which it is not given, its key."""
        return {name: one.key for name, one in self.followers.items() if one.deletes_by_key}

    def connect(self, checker: Checker, sinks: Mapping[str, Any], start: Mapping[str, Any]) -> None:
        """Tell the sinks about their sources, once those have given their columns."""
        for name in set(self.mirrored.sources) - start.keys():
            self.mirrored.restarted.setdefault(name, "a full refresh was asked for")
        for name, follower in self.followers.items():
            follower.sink = sinks.get(name, follower.sink)
            if follower.route is not None:
                self._trace(follower, follower.route, checker, follower.route.source.id in start)
            told = follower.told
            if told.changes_only and not (told.key and set(follower.key) == set(told.key)):
                raise NeedsAllRows(f"its key is not that of {follower.output.title}")
            if isinstance(follower.sink, FollowsSource):
                follower.sink.follow(told)

    def _trace(self, follower: Follower, route: Route, checker: Checker, resumes: bool) -> None:
        load, copies = self._loads[route.source.id], route.copies(checker.shapes)
        found = match_names(copies, load.table.columns)  # A contract may spell them otherwise.
        follower.names = {theirs: copies[name] for name, theirs in found.items()}
        follower.told = replace(
            route.arriving(load.table, follower.names),
            verbatim=load.source.reading.verbatim,
            changes_only=resumes and load.resumes_for_a_mirror and follower.output.mirrors,
        )

    def open_output(self, output: Dataset, schema: pa.Schema) -> pa.Schema:
        """Find what the columns change, and return those that the output keeps besides."""
        kept = pa.schema([])
        if not (policy := _on_schema_change(output)):
            return kept
        follower = self.followers[output.id]
        with blame(self._session, output.place, output.title, follower.sink):
            if isinstance(follower.sink, FollowsSource):
                changes = follower.sink.schema_changes(schema)
            else:
                changes, kept = replica_changes(output, follower.sink, schema, self._context)
            follower.schema, follower.changes = schema, changes
            if changes and policy == "fail":
                due, fix = "; ".join(changes), "change it by hand, or set on_schema_change: evolve"
                raise ValueError(f"on_schema_change is fail, and this is due: {due}; {fix}")
        return kept

    def unchanged(self, keep: Callable[[str, pa.Table], None], source: str, keys: pa.Table) -> None:
        """Have each mirror of `source` keep the rows with these keys."""
        for name, one in self.followers.items():
            is_fed = one.route and one.route.source.id == source
            if is_fed and one.told.changes_only and one.deletes_by_key:
                given = ((one.names[n], keys[n]) for n in keys.column_names if n in one.names)
                rows = pa.table({n: _as(values, one.schema.field(n).type) for n, values in given})
                # A key that cannot be read belongs to a row that was never written.
                for column in one.key:
                    rows = rows.filter(rows[column].is_valid())
                keep(name, rows)

    def start_over(self, reason: NeedsAllRows) -> None:
        """Have the next attempt read the mirrors' sources from their start."""
        if self.mirrored.restarted.keys() >= set(self.mirrored.sources):
            raise ValueError(f"a mirror asked for all rows twice, since {reason}") from None
        self.mirrored.restarted = dict.fromkeys(self.mirrored.sources, str(reason))

    def foreseen(self) -> dict[str, dict[str, Any]]:
        """By source: its `load` with the `reason`, and the `changes` to the outputs' columns."""
        found = {}
        for source, load in self._loads.items():
            fed = (one for n, one in self.followers.items() if source in self.plan.sources_of(n))
            changes = [f"{one.output.id} {what}" for one in fed for what in one.changes_in_words()]
            found[source] = self._entry(load) | {"changes": changes}
        return found

    def conclude(self, report: Report) -> None:
        """After the publication: say how the sources were read, and what has changed."""
        for name, load in self._loads.items():
            counts = report.datasets.setdefault(name, {})
            counts |= self._entry(load) | ({"excluded": load.excluded} if load.excluded else {})
            if (load.why_whole or "").startswith(NO_CURSOR):
                for output in appended_from(self.plan, name, rejects=False):
                    message = f"{load.why_whole}, so {output.title} gets all its rows again"
                    self._say(load.source, message, "warning")
            elif name in self.mirrored.restarted and counts.get("rows_read") and not self._is_new:
                self._say(load.source, f"it was read whole, since {counts['reason']}")
                for output in appended_from(self.plan, name, rejects=True):
                    if report.datasets[output.id].get("rows_written"):
                        self._say(output, "it may have had some of these rows before", "warning")
        for follower in self.followers.values():
            for what in follower.changes_in_words():
                self._say(follower.output, f"it {what}")

    @property
    def _is_new(self) -> bool:
        return all(one.changes is None for one in self.followers.values() if one.output.mirrors)

    def _entry(self, load: Load) -> dict[str, Any]:
        if (why := load.why_whole) is None and (why := self.mirrored.restarted.get(load.source.id)):
            why = "this is its first load" if self._is_new else why
        by = f"by {quoted(load.table.cursor)}" if load.table.cursor else "from its position"
        return {"load": "whole" if why else "incremental", "reason": why or f"it resumes {by}"}

    def _say(self, dataset: Dataset, message: str, severity: Severity = "notice") -> None:
        said = dataset.place.diagnostic(f"{dataset.title}: {message}", None, severity)
        self._session.notify(said)


def _on_schema_change(output: Dataset) -> str | None:
    return output.sink.traits.on_schema_change if output.sink else None


def _as(column: pa.ChunkedArray, dtype: pa.DataType) -> pa.Array:
    """In a contract's type. One that follows the values of the changed rows is no guide."""
    values = as_array(column)
    if values.type == dtype or pa.types.is_null(dtype):
        return values
    converted = convert(values, dtype, PLAIN)
    return converted if converted.null_count == values.null_count else values
