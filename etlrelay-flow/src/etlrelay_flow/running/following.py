"""Outputs that follow their source: mirrors, and tables that take its key or evolve with it.

A mirror is given only the changed rows where that is sure to be enough: the source has a key and
a cursor, each step looks at one row at a time, and the sink can merge. Otherwise it gets all rows.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.contracts import match_names
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Context, Extent
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_arrow.contracts import convert
from etlrelay_arrow.tables import FollowsSource, NeedsAllRows, ReadsTable, SourceTable
from etlrelay_arrow.values import PLAIN
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.tables import appended_from
from etlrelay_flow.checking.tracing import Route
from etlrelay_flow.findings import Severity, blame
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.positions.mirrored import Mirrored
from etlrelay_flow.running.connecting import build
from etlrelay_flow.running.reading import excluded_among
from etlrelay_flow.running.replicas import replica_changes

NO_CURSOR = "it has no column "


class Following:
    """Asks the sources about their tables, and makes `plan` say how each is read.

    Then, for each attempt: `connect`, and `open_output` for each output. At the end, `conclude`.
    With `spread`, a back end reads the sources. With `whole`, no source resumes.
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
        self._plan, self._context, self._session, self._spread = plan, context, session, spread
        outputs = [output for output in plan.datasets(WRITE) if self._follows(output)]
        self._sinks = {out.id: build(out, out.sink, context, session) for out in outputs}
        self._outputs = {output.id: output for output in outputs}
        self._routes = {output.id: Route.to(output, plan) for output in outputs}
        self._tables: dict[str, SourceTable] = {}
        self._excluded: dict[str, list[str]] = {}
        self._names: dict[str, dict[str, str]] = {}
        self._schemas: dict[str, pa.Schema] = {}
        self._loads: dict[str, dict[str, str]] = {}
        """By source: whether its `load` is `whole` or `incremental`, and the `reason`."""
        self._changes: dict[str, Sequence[str] | None] = {}
        """By output, as `FollowsSource.schema_changes`."""
        self.told: dict[str, SourceTable] = {}
        """By output, what it was told of its source."""
        self._resumable: list[str] = []
        self.mirrored = Mirrored(self._resumable)
        asked = [d for d in plan.datasets(READ) if d.tables or d.must_exclude or self._fed(d)]
        decided = {dataset.id: self._decided(dataset, whole) for dataset in asked}
        self.plan = plan.with_datasets(decided) if decided else plan
        self.keys: dict[str, Sequence[str]] = {}
        """By output that deletes the keys which it is not given, its key."""

    def _follows(self, output: Dataset) -> bool:
        evolves = output.sink and output.sink.traits.on_schema_change
        return bool(evolves or output.mirrors or self._context.table is not None)

    def _fed(self, source: Dataset) -> list[Dataset]:
        return [out for out in self._outputs.values() if source.id in self._plan.sources_of(out.id)]

    def _decided(self, dataset: Dataset, whole: bool) -> Dataset:
        """`dataset`, bound to read as much as its outputs need."""
        binding, mirrors = dataset.source, [out for out in self._fed(dataset) if out.mirrors]
        assert binding is not None
        table = self._described(dataset) if mirrors or not self._spread else None
        reading = replace(dataset.reading, described=table)
        if binding.traits.extent is Extent.FINITE:
            why: str | None = "it has no cursor"
        else:
            why = (
                "all of it is compared" if whole else next(self._obstacles(dataset, mirrors), None)
            )
        self._loads[dataset.id] = (
            {"load": "whole", "reason": why} if why else self._by_cursor(table)
        )
        if mirrors and binding.traits.extent is not Extent.FINITE and (self._spread or not why):
            self._resumable.append(dataset.id)
        if self._spread:  # Its workers load the plan for themselves.
            self.mirrored.restarted |= {dataset.id: why} if why and mirrors else {}
            return dataset
        if why and binding.traits.whole and binding.traits.extent is not Extent.FINITE:
            here = replace(self._context, folder=dataset.folder)
            binding = binding.changed("source", binding.traits.whole, here)
            for output in () if whole else appended_from(self._plan, dataset.id, rejects=False):
                self._say(dataset, f"{why}, so {output.title} gets all its rows again", "warning")
        elif mirrors and not why:
            deleting = [m for m in mirrors if m.sink and m.sink.traits.replaces_all]
            routes = (self._routes[mirror.id] for mirror in deleting)
            audited = bool(deleting) and all(route and route.is_unfiltered for route in routes)
            reading = replace(
                reading, mirrored=True, lists_unchanged=bool(deleting), audited=audited
            )
        reading = replace(reading, verbatim=self._can_be_verbatim(dataset, table))
        return replace(dataset, source=binding, reading=reading)

    def _described(self, dataset: Dataset) -> SourceTable | None:
        source = build(dataset, dataset.source, self._context, self._session)
        if not isinstance(source, ReadsTable):
            return None
        with blame(self._session, dataset.place, dataset.title, source):
            table = source.source_table()
            self._excluded[dataset.id] = excluded_among(table.columns, dataset)
        excludes = dataset.reading.excludes
        columns = [name for name in table.columns if not excludes(name)]
        key = [] if any(map(excludes, table.key)) else table.key
        self._tables[dataset.id] = replace(table, columns=columns, key=key)
        return self._tables[dataset.id]

    def _obstacles(self, source: Dataset, mirrors: Sequence[Dataset]) -> Iterator[str]:
        """Why a source that could resume has to be read whole."""
        assert source.source is not None
        table, own = self._tables.get(source.id), source.per_table.get(self._plan.table or "", ())
        # A cursor that was given for this very table is an error if it is missing.
        shared = source.tables and not set(own) & set(source.source.traits.whole or ())
        if shared and table and table.cursor and table.cursor not in table.columns:
            yield NO_CURSOR + quoted(table.cursor)
        if mirrors and self._spread:
            yield "it is read by a back end's workers"
        if mirrors and not (table and table.key):
            yield "it has no key"
        for mirror in mirrors:
            route = self._routes[mirror.id]
            if not isinstance(self._sinks[mirror.id], FollowsSource):
                yield f"{mirror.title} can only be replaced"
            elif route is None or route.source.id != source.id:
                yield f"{mirror.title} gets other rows too"
            elif node := route.needing_all_rows():
                yield f"{node.title} needs all of its rows"

    def _by_cursor(self, table: SourceTable | None) -> dict[str, str]:
        by = f"by {quoted(table.cursor)}" if table and table.cursor else "from its position"
        return {"load": "incremental", "reason": f"it resumes {by}"}

    def _can_be_verbatim(self, source: Dataset, table: SourceTable | None) -> bool:
        """Between two systems of one kind, values that nothing looks at need no Arrow type."""
        if table is None or not table.system:
            return False
        fed = [
            out for out in self._plan.datasets(WRITE) if source.id in self._plan.sources_of(out.id)
        ]
        routes = [self._routes.get(output.id) for output in fed]
        systems = {getattr(self._sinks.get(output.id), "system", "") for output in fed}
        direct = all(route and route.is_direct and route.output.mirrors for route in routes)
        stepless = all(node.component is None for node in self._plan.nodes)
        return direct and stepless and systems == {table.system}

    def connect(self, checker: Checker, sinks: Mapping[str, Any], start: Mapping[str, Any]) -> None:
        """Tell the sinks about their sources, once those have given their columns."""
        self._sinks = {name: sinks.get(name, sink) for name, sink in self._sinks.items()}
        sources = {dataset.id: dataset for dataset in self.plan.datasets(READ)}
        for name in set(self._resumable) - start.keys():
            self.mirrored.restarted.setdefault(name, "a full refresh was asked for")
        for name, output in self._outputs.items():
            route, told = self._routes[name], SourceTable()
            if route is not None:
                table = self._tables.get(route.source.id, told)
                copies = route.copies(checker.shapes)
                found = match_names(copies, table.columns)  # A contract may spell them otherwise.
                self._names[name] = names = {found[n]: copies[n] for n in found}
                resumes = route.source.id in self._resumable and route.source.id in start
                told = replace(
                    route.arriving(table, names),
                    verbatim=sources[route.source.id].reading.verbatim,
                    changes_only=resumes and output.mirrors,
                )
            assert output.sink is not None
            self.told[name] = told
            key = self.key_of(output)
            if told.changes_only and (not told.key or set(key) != set(told.key)):
                raise NeedsAllRows(f"its key is not that of {output.title}")
            if isinstance(sink := self._sinks[name], FollowsSource):
                sink.follow(told)
                self.keys |= (
                    {name: key} if output.sink.traits.replaces_all and self._merges(output) else {}
                )

    def key_of(self, output: Dataset) -> Sequence[str]:
        """After `connect`: its own, or else that of its source."""
        own = output.sink.config.get("key") if output.sink else None
        return [own] if isinstance(own, str) else own or self.told[output.id].key

    def _merges(self, output: Dataset) -> bool:
        return output.mirrors or bool(output.sink and output.sink.traits.last_wins)

    def open_output(self, output: Dataset, schema: pa.Schema) -> pa.Schema:
        """Find what the columns change, and return those that the output keeps besides."""
        self._schemas[output.id], kept = schema, pa.schema([])
        if not (output.sink and (policy := output.sink.traits.on_schema_change)):
            return kept
        with blame(self._session, output.place, output.title, sink := self._sinks[output.id]):
            if isinstance(sink, FollowsSource):
                changes = sink.schema_changes(schema)
            else:
                changes, kept = replica_changes(output, sink, schema, self._context)
            self._changes[output.id] = changes
            if changes and policy == "fail":
                fix = "change it by hand, or set on_schema_change: evolve"
                raise ValueError(
                    f"on_schema_change is fail, and this is due: {'; '.join(changes)}; {fix}"
                )
        return kept

    def unchanged(self, keep: Callable[[str, pa.Table], None], source: str, keys: pa.Table) -> None:
        """Have each mirror of `source` keep the rows with these keys."""
        for name, route in self._routes.items():
            if not (route and route.source.id == source and name in self.keys):
                continue
            told, names, schema = self.told[name], self._names[name], self._schemas[name]
            if told.changes_only:
                given = {names[n]: as_array(keys[n]) for n in keys.column_names if n in names}
                rows = pa.table(
                    {n: _as(values, schema.field(n).type) for n, values in given.items()}
                )
                # A key that cannot be read belongs to a row that was never written.
                for column in told.key:
                    rows = rows.filter(rows[column].is_valid())
                keep(name, rows)

    def start_over(self, reason: NeedsAllRows) -> None:
        """Have the next attempt read the mirrors' sources from their start."""
        if self.mirrored.restarted.keys() >= set(self._resumable):
            raise ValueError(f"a mirror asked for all rows twice, since {reason}") from None
        self.mirrored.restarted = dict.fromkeys(self._resumable, str(reason))

    def foreseen(self) -> dict[str, dict[str, Any]]:
        """By source: its `load` with the `reason`, and the `changes` to the outputs' columns."""
        found: dict[str, dict[str, Any]] = {}
        for source in (
            dataset for dataset in self.plan.datasets(READ) if dataset.id in self._loads
        ):
            fed = [output for output in self._fed(source) if output.id in self._changes]
            changes = [f"{out.id} {words}" for out in fed for words in self._in_words(out)]
            found[source.id] = {**self._load(source.id), "changes": changes}
        return found

    def conclude(self, report: Report) -> None:
        """After the publication: say how the sources were read, and what has changed."""
        for source in (
            dataset for dataset in self.plan.datasets(READ) if dataset.id in self._loads
        ):
            counts, load = report.datasets.setdefault(source.id, {}), self._load(source.id)
            counts.update(load)
            counts |= {"excluded": names} if (names := self._excluded.get(source.id)) else {}
            if load == self._loads[source.id] or self._is_new or not counts.get("rows_read"):
                continue
            self._say(source, f"it was read whole, since {load['reason']}")
            for output in appended_from(self.plan, source.id, rejects=True):
                if report.datasets[output.id].get("rows_written"):
                    self._say(output, "it may have been given some of these rows before", "warning")
        for output in (self._outputs[name] for name in self._changes):
            for words in self._in_words(output):
                self._say(output, f"it {words}")

    @property
    def _is_new(self) -> bool:
        return all(changes is None for changes in self._changes.values())

    def _load(self, source: str) -> dict[str, str]:
        if self._loads[source]["load"] == "whole" or source not in self.mirrored.restarted:
            return self._loads[source]
        why = "this is its first load" if self._is_new else self.mirrored.restarted[source]
        return {"load": "whole", "reason": why}

    def _in_words(self, output: Dataset) -> Sequence[str]:
        changes = self._changes[output.id]
        return ["is created"] * output.mirrors if changes is None else changes

    def _say(self, dataset: Dataset, message: str, severity: Severity = "notice") -> None:
        self._session.notify(
            dataset.place.diagnostic(f"{dataset.title}: {message}", None, severity)
        )


def _as(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    """In a contract's type. One that follows the values of the changed rows is no guide."""
    if values.type == dtype or pa.types.is_null(dtype):
        return values
    converted = convert(values, dtype, PLAIN)
    return converted if converted.null_count == values.null_count else values
