"""The publications of a run: one at its end, or for a stream one at each checkpoint."""

import hashlib
import shutil
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlrelay.plugins import HoldsWindows, KeepsState, Operator, WriteRequest
from etlrelay.session import Session
from etlrelay_flow.checking.extents import Extents
from etlrelay_flow.plan import WRITE, Dataset, Node, Plan
from etlrelay_flow.protocols import check_operator
from etlrelay_flow.publishing.positions.bookmarks import Bookmarks
from etlrelay_flow.publishing.publisher import Publisher
from etlrelay_flow.publishing.retrying.digest import Digest
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.reporting.checked_plan import CheckedPlan
from etlrelay_flow.running.connecting import acknowledge, build
from etlrelay_flow.running.reading import Reading
from etlrelay_flow.running.writing import Write
from etlrelay_flow.streaming.fitting import LAYOUT, WAY_OUT, layout, step_key, window_key


class Checkpoints:
    """A run's publications: `open`, `open_output`, `restore`, `publish`; in a stream, `go_on`."""

    def __init__(
        self,
        run: str,
        checked: CheckedPlan,
        sinks: Mapping[str, Any],
        feeds: Mapping[str, Reading],
        bookmarks: Bookmarks,
        store: Store,
        session: Session,
        tell: Callable[..., None],
        backend: str,
        before_output: Callable[[Dataset, pa.Schema], pa.Schema],
        meeting: dict[Hashable, Any] | None = None,
    ) -> None:
        """`before_output` learns an output's columns, and gives any more that it keeps as nulls."""
        self._backend, self._before_output, self._meeting = backend, before_output, meeting
        self._run, self._plan, self._context = run, checked.plan, checked.context
        self._sinks, self._feeds, self._bookmarks = dict(sinks), feeds, bookmarks
        self._state = bookmarks.state
        self._store, self._session, self._tell = store, session, tell
        self._extents = Extents(self._plan)
        self._layout = {LAYOUT: layout(self._plan)} if self._extents.live else {}
        self._requests: dict[str, WriteRequest] = {}
        self._stateful: dict[str, KeepsState] = {}
        self._earlier: dict[str, dict[str, Any]] = {
            name: {"rows_written": 0, "status": "not published"} for name in sinks
        }
        """The outcomes of the checkpoints before this one."""
        self._number = 0
        self._publisher: Publisher | None = None

    @property
    def due(self) -> bool:
        """Whether any row was written, or any source has moved, since the last checkpoint."""
        stored = self._state.positions
        moved = any(stored.get(name) != position for name, position in self._sources().items())
        return self._publisher is not None or moved

    def open(self) -> Publisher:
        """Claim the destinations, unless they are claimed already. An idle stream claims none."""
        if self._publisher is None:
            outputs = self._plan.datasets(WRITE)
            sinks = [(out, self._sinks[out.id]) for out in outputs if out.id in self._sinks]
            rest = self._state, self._bookmarks, self._store, self._session, self._tell
            live = bool(self._extents.live)
            self._publisher = Publisher(
                self._run,
                self._plan,
                sinks,
                *rest,
                self._number,
                backend=self._backend,
                live=live,
                meeting=self._meeting,
            )
            self._publisher.open()
            for name in (name for name in self._requests if name in self._sinks):
                self._publisher.begin(name, self._requests[name])
        return self._publisher

    def open_output(self, dataset: Dataset, request: WriteRequest) -> Write:
        """Give an output its columns. Its rows go to the checkpoint that is open at the time."""
        if kept := self._before_output(dataset, request.schema):
            request = replace(request, schema=pa.schema([*request.schema, *kept]))
        self.open().begin(dataset.id, request)
        self._requests[dataset.id] = request
        return lambda table: self.open().write(dataset.id, _with_nulls(table, kept))

    def restore(self, node: Node, operator: Operator) -> None:
        """Restore an operator's saved state, and include the operator in later checkpoints."""
        check_operator(operator)
        key = window_key(node) if isinstance(operator, HoldsWindows) else step_key(node)
        if not isinstance(operator, KeepsState) or self._is_snapshot_window(node, operator):
            return
        self._stateful[key] = operator
        if isinstance(operator, HoldsWindows):
            operator.open(self._folder(key))
        try:
            if key in self._state.positions:
                operator.restore(self._state.positions[key])
        except ValueError as error:
            raise ValueError(f"{error}; {WAY_OUT}") from error

    def digest(self, dataset: str) -> Digest | None:
        """The running hash for a source's rows; None unless a retry has to be recognised."""
        return self._publisher.retry.digests.get(dataset) if self._publisher else None

    def keep(self, dataset: str, keys: pa.Table | None) -> None:
        """As `KeepsKeys.keep`, for an output."""
        self.open().keep(dataset, keys)

    def positions(self) -> dict[str, Any]:
        """The positions of the sources, and the state of the steps."""
        states = {key: operator.snapshot() for key, operator in self._stateful.items()}
        return self._sources() | states | self._layout

    def publish(self, positions: Mapping[str, Any]) -> None:
        """Publish the rows that have been written, together with `positions`."""
        for _ in self.publishing(positions):
            pass

    def publishing(self, positions: Mapping[str, Any]) -> Iterator[None]:
        """The same, with the pauses of `Publisher.publishing`."""
        publisher = self.open()
        self._skip_replace_without_new_rows(publisher)
        for output in self._plan.datasets(WRITE):
            is_live = output.latest_window and self._extents.live & self._plan.sources_of(output.id)
            if is_live and output.id in publisher.outlets:
                publisher.skip_if_empty(output.id)
        self._bookmarks.require_declared(positions)
        yield from publisher.publishing(positions)
        self._state = publisher.state
        for name, position in self._sources().items():
            feed = self._feeds[name]
            acknowledge(feed.dataset, feed.source, position, self._session)

    def go_on(self, plan: Plan, ended: Collection[str]) -> None:
        """Get ready for another checkpoint, by `plan`, without the outputs that have `ended`."""
        self._earlier = self.outcomes()
        self._publisher, self._number = None, self._number + 1
        if plan is not self._plan:
            self._plan, outputs = plan, plan.datasets(WRITE)
            context, session = self._context, self._session
            self._sinks = {out.id: build(out, out.sink, context, session) for out in outputs}
        self._sinks = {name: sink for name, sink in self._sinks.items() if name not in ended}
        for operator in self._stateful.values():
            if isinstance(operator, HoldsWindows):
                operator.settle()
        for unused in set(self._store.windows.glob("*")) - set(map(self._folder, self._stateful)):
            shutil.rmtree(unused)

    def counts(self) -> list[tuple[str, int]]:
        """The rows so far, for the terminal."""
        outlets = publisher.outlets if (publisher := self._publisher) else {}
        staged = {name: outcome["rows_written"] for name, outcome in self._earlier.items()}
        for name, outlet in outlets.items():
            staged[name] += outlet.rows
        read = [(f"from {name}", feed.rows) for name, feed in self._feeds.items()]
        return [*read, *((f"to {name}", rows) for name, rows in staged.items())]

    def outcomes(self) -> dict[str, dict[str, Any]]:
        """Each output's entry in the report."""
        outcomes = {name: dict(outcome) for name, outcome in self._earlier.items()}
        for name, status in self._publisher.outcomes.items() if self._publisher else ():
            assert self._publisher is not None
            outlet, outcome = self._publisher.outlets[name], outcomes[name]
            if (outcome["status"], status) != ("published", "skipped"):
                outcome["status"] = status
            counts = {"written": outlet.rows, **outlet.changes} if status == "published" else {}
            for kind, rows in counts.items():
                outcome[f"rows_{kind}"] = outcome.get(f"rows_{kind}", 0) + rows
        return outcomes

    def acknowledge(self) -> None:
        """Record that success is about to be reported, so that the next run is not a retry."""
        if self._publisher is not None and not self._extents.live:
            self._publisher.acknowledge()

    def close(self) -> None:
        """Release everything, and drop what was not published."""
        if self._publisher is not None:
            self._publisher.close()

    def _folder(self, key: str) -> Path:
        return self._store.windows / hashlib.sha256(key.encode()).hexdigest()[:16]

    def _is_snapshot_window(self, node: Node, operator: object) -> bool:
        live = self._extents.of(node.edge).sources & self._extents.live
        return isinstance(operator, HoldsWindows) and not live

    def _sources(self) -> dict[str, Any]:
        feeds = {n: feed for n, feed in self._feeds.items() if n not in self._extents.snapshots}
        moving = ((name, feed.position) for name, feed in feeds.items() if not feed.dataset.peeks)
        return {name: position for name, position in moving if position is not None}

    def _skip_replace_without_new_rows(self, publisher: Publisher) -> None:
        """Otherwise a rerun would empty the slice that the run before it had filled."""
        quiet = {name for name in self._sources() if not self._feeds[name].rows}
        for name in publisher.outlets:
            if quiet & self._plan.sources_of(name):
                publisher.skip_if_empty_slice(name)


def _with_nulls(table: pa.Table, columns: pa.Schema) -> pa.Table:
    for column in columns:
        table = table.append_column(column, pa.nulls(table.num_rows, column.type))
    return table
