"""Outputs that follow their source: mirrors, and tables that take its key or evolve with it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.contracts import match_names
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Chunk, Context, Traits, WriteRequest
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_arrow.contracts import convert
from etlrelay_arrow.tables import FollowsSource, NeedsAllRows, SourceTable
from etlrelay_arrow.values import PLAIN
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.logs import main_outputs
from etlrelay_flow.checking.tables import appended_from
from etlrelay_flow.checking.tracing import Route
from etlrelay_flow.findings import Severity, blame
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.positions.mirrored import Mirrored
from etlrelay_flow.running.connecting import build
from etlrelay_flow.running.loads import NO_CURSOR, Load, Loads
from etlrelay_flow.running.logged import FLAGS, LoggedOutput
from etlrelay_flow.running.replicas import replica_changes
from etlrelay_flow.running.writing import OpenOutput, Write

Keep = Callable[[str, pa.Table | None], None]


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
    logged: LoggedOutput | None = None

    @property
    def key(self) -> Sequence[str]:
        """Its own, or else that of its source."""
        own = self.output.sink.config.get("key") if self.output.sink else None
        return [own] if isinstance(own, str) else own or self.told.key

    @property
    def deletes_by_key(self) -> bool:
        traits = self.output.sink.traits if self.output.sink else Traits()
        closes = traits.keeps_history and self.told.as_of is not None
        deletes = (traits.mirrors or traits.last_wins) and (traits.replaces_all or closes)
        return self.told.logged or (deletes and isinstance(self.sink, FollowsSource))

    def arriving(self, keys: pa.Table) -> pa.Table:
        """Those of these columns of the source that arrive, as they do."""
        return self.typed(
            pa.table({self.names[n]: keys[n] for n in {*keys.schema.names} & {*self.names}})
        )

    def typed(self, keys: pa.Table) -> pa.Table:
        """Some of its columns, in the types that it gets."""
        return pa.table({n: _as(keys[n], self.schema.field(n).type) for n in keys.column_names})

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
            told, has_key = follower.told, self._has_key(follower)
            if told.changes_only and has_key and not (told.key and {*follower.key} == {*told.key}):
                raise NeedsAllRows(f"its key is not that of {follower.output.title}")
            if isinstance(follower.sink, FollowsSource):
                follower.sink.follow(told)

    def _has_key(self, follower: Follower) -> bool:
        """False where a log has no rows, or only new ones for a table with no key at either end."""
        if not (follower.told.logged and follower.route):
            return True
        load = self._loads[follower.route.source.id]
        changes = load.source.reading.changes
        return bool(changes and changes.any_rows and (load.table.key or follower.key))

    def _trace(self, follower: Follower, route: Route, checker: Checker, resumes: bool) -> None:
        load, copies = self._loads[route.source.id], route.copies(checker.shapes)
        found = match_names(copies, load.table.columns)  # A contract may spell them otherwise.
        follower.names = {theirs: copies[name] for name, theirs in found.items()}
        follower.told = replace(
            route.arriving(load.table, follower.names),
            verbatim=load.source.reading.verbatim,
            changes_only=resumes and load.resumes_for_a_mirror and follower.output.mirrors,
        )
        changes, output = load.source.reading.changes, follower.output
        if changes and not output.appends and output.id in {o.id for o in main_outputs(self.plan)}:
            logged, as_of = not changes.why_whole, changes.as_of if changes.why_whole else None
            follower.told = replace(follower.told, changes_only=logged, logged=logged, as_of=as_of)

    def writer(self, open_output: OpenOutput, output: Dataset, request: WriteRequest) -> Write:
        """As `open_output`, which for a log's changes gets the columns that say what they are."""
        follower = self.followers.get(output.id)
        if follower is None or not follower.told.logged:
            return open_output(output, request)
        assert follower.route is not None
        assert output.sink is not None
        write = open_output(output, replace(request, schema=pa.schema([*request.schema, *FLAGS])))
        follower.schema = request.schema
        filtered, dated = not follower.route.is_unfiltered, output.sink.traits.keeps_history
        follower.logged = LoggedOutput(
            write, request.schema, follower.key, filtered=filtered, dated=dated
        )
        return follower.logged.write

    def keep(self, keep: Keep, output: str, keys: pa.Table | None) -> None:
        """As `keep`, for the keys of rejected rows."""
        follower = self.followers.get(output)
        if follower is None or follower.logged is None:
            keep(output, keys)
        else:
            follower.logged.keep(None if keys is None else follower.typed(keys))

    def settle(self) -> None:
        """Call after the last row."""
        for follower in self.followers.values():
            if follower.logged is not None:
                with self._blaming(follower):
                    follower.logged.settle()

    def open_output(self, output: Dataset, schema: pa.Schema) -> pa.Schema:
        """Find what the columns change, and return those that the output keeps besides."""
        kept = pa.schema([])
        if not (policy := _on_schema_change(output)):
            return kept
        follower = self.followers[output.id]
        with self._blaming(follower):
            if isinstance(follower.sink, FollowsSource):
                changes = follower.sink.schema_changes(schema)
            else:
                changes, kept = replica_changes(output, follower.sink, schema, self._context)
            follower.schema, follower.changes = schema, changes
            if changes and policy == "fail":
                due, fix = "; ".join(changes), "change it by hand, or set on_schema_change: evolve"
                raise ValueError(f"on_schema_change is fail, and this is due: {due}; {fix}")
        return kept

    def hear(self, keep: Keep, source: str, chunk: Chunk) -> None:
        """Tell the outputs of `source` what a chunk has for them besides its rows."""
        if chunk.unchanged is None and chunk.events is None:
            return
        for name, one in self.followers.items():
            if not (one.route and one.route.source.id == source and one.told.changes_only):
                continue
            if chunk.events is not None and one.logged is not None:
                keys = one.arriving(chunk.events)
                columns = {n: keys[n] for n in keys.column_names}
                with self._blaming(one):
                    one.logged.announce(
                        pa.table(columns | {n: chunk.events[n] for n in FLAGS.names})
                    )
            elif chunk.unchanged is not None and one.deletes_by_key:
                rows = one.arriving(chunk.unchanged)
                # A key that cannot be read belongs to a row that was never written.
                for column in one.key:
                    rows = rows.filter(rows[column].is_valid())
                keep(name, rows)

    def start_over(self, reason: NeedsAllRows) -> None:
        """Have the next attempt read the mirrors' sources from their start."""
        if any(load.source.reading.changes for load in self._loads.values()):
            raise reason  # It takes another round of the log.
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
        for name, follower in self.followers.items():
            if follower.logged is not None:
                report.datasets[name]["rows_written"] -= follower.logged.flagged
            for what in follower.changes_in_words():
                self._say(follower.output, f"it {what}")

    @property
    def _is_new(self) -> bool:
        return all(one.changes is None for one in self.followers.values() if one.output.mirrors)

    def _entry(self, load: Load) -> dict[str, Any]:
        if (why := load.why_whole) is None and (why := self.mirrored.restarted.get(load.source.id)):
            why = "this is its first load" if self._is_new else why
        if load.source.follows_log and not why:
            return {"load": "log", "reason": "it follows the log"}
        by = f"by {quoted(load.table.cursor)}" if load.table.cursor else "from its position"
        return {"load": "whole" if why else "incremental", "reason": why or f"it resumes {by}"}

    def _blaming(self, follower: Follower) -> AbstractContextManager[None]:
        return blame(self._session, follower.output.place, follower.output.title, follower.sink)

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
