"""Every place that may hold a plan's positions: state folders, and its outputs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import CommandError
from etlrelay.plugins import KeepsPositions, StoresState
from etlrelay.session import Session
from etlrelay_flow.checking.extents import Extents
from etlrelay_flow.findings import blame
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.publishing.store import Store


def resuming(plan: Plan) -> dict[str, list[Dataset]]:
    """By the id of each source that remembers its position, the datasets that get its rows."""
    snapshots = Extents(plan).snapshots
    fed: dict[str, list[Dataset]] = {
        dataset.id: []
        for dataset in plan.datasets(READ)
        if dataset.resumes and dataset.id not in snapshots and not dataset.peeks
    }
    for output in plan.datasets(WRITE) if fed else ():
        for name in fed.keys() & plan.sources_of(output.id):
            fed[name].append(output)
    return fed


def resumed_outputs(plan: Plan) -> list[Dataset]:
    """The datasets that get the rows of any resuming source, each once."""
    fed = resuming(plan).values()
    return list({output.id: output for outputs in fed for output in outputs}.values())


def keeps_positions(output: Dataset, sink: Any) -> bool:
    """Whether the sink stores positions.

    A file with a parameter in its path changes, so cannot. With `latest_window` they would lag.
    """
    binding = output.sink
    varies = binding and binding.pattern and not binding.traits.transactional
    return isinstance(sink, KeepsPositions) and not (varies or output.latest_window)


class Ledger:
    """The positions as they are stored now. After a change, make a new ledger."""

    def __init__(
        self, plan: Plan, sinks: Mapping[str, Any], store: Store, session: Session
    ) -> None:
        self.plan, self.store, self.session, self._sinks = plan, store, session, sinks
        self.outputs_of = resuming(plan)
        self.sources = {dataset.id: dataset for dataset in plan.datasets(READ)}
        self.state = State.load(store)
        self.local = Saved(store.name, self.state.positions, store=store)
        self._outputs = {dataset.id: dataset for dataset in plan.datasets(WRITE)}
        self._resumed = resumed_outputs(plan)
        self._others: dict[str, list[Saved]] = {}
        self.kept = {
            output.id: self._read(output.id, store.name)
            for output in self._resumed
            if keeps_positions(output, sinks.get(output.id))
        }
        """This pipeline's positions in each output that stores them, by dataset."""

    def anew(self) -> "Ledger":
        """A ledger that reads all the positions again."""
        return Ledger(self.plan, self._sinks, self.store, self.session)

    def stores_state(self, output: Dataset) -> bool:
        """Whether its sink can be asked for more than this pipeline's positions."""
        return output.id in self.kept and isinstance(self._sinks[output.id], StoresState)

    def is_table(self, output: Dataset) -> bool:
        """Whether its positions come and go with its rows. A rotated file leaves them behind."""
        transactional = bool(output.sink and output.sink.traits.transactional)
        return output.id in self.kept and (transactional or not self.stores_state(output))

    def is_empty(self, output: Dataset) -> bool | None:
        """Whether the output has no rows; None if its sink cannot tell."""
        if not isinstance(self._sinks.get(output.id), StoresState):
            return None
        with self._sink(output.id) as sink:
            return bool(sink.is_empty())

    def others(self, output: Dataset) -> list[Saved]:
        """The positions that the output's sink holds under other pipelines' names."""
        if output.id not in self._others and self.stores_state(output):
            names = self.other_pipelines(output.id)
            self._others[output.id] = [self._read(output.id, name) for name in names]
        return self._others.get(output.id, [])

    def other_pipelines(self, output: str) -> list[str]:
        """The names of those that have positions in any one of the plan's outputs."""
        with self._sink(output) as sink:
            names = sink.pipelines() if isinstance(sink, StoresState) else ()
        return [name for name in names if name != self.store.name]

    def stored_in(self, output: str) -> Mapping[str, Any]:
        """This pipeline's positions in any one of the plan's outputs."""
        keeps = keeps_positions(self._outputs[output], self._sinks[output])
        return self._read(output, self.store.name).positions if keeps else {}

    @cached_property
    def nearby(self) -> list[Saved]:
        """What other state folders hold: those around ours, and those that the outputs name."""
        stores = {store.owner.state: store for store in self.store.nearby("state.json")}
        others = (saved for output in self._resumed for saved in self.others(output))
        for owner in (saved.owner for saved in (*self.kept.values(), *others)):
            # Under its own name and in its own place, it was given another --state-dir on purpose.
            if owner.state and (owner.name, owner.file) != (self.store.name, self.store.owner.file):
                store = self.store.other(Path(owner.state), Path(owner.project))
                stores.setdefault(owner.state, store)
        found = []
        for store in stores.values():
            if store.owner.state != self.store.owner.state:
                with suppress(CommandError, OSError):  # That is for its own pipeline to report.
                    found.append(Saved(store.name, State.load(store).positions, store=store))
        return found

    def write(self, saved: Saved) -> None:
        """Put `saved` back where it is from. An output that then has no position keeps nothing."""
        if saved.store is not None:
            replace(State.load(saved.store), positions=dict(saved.positions)).save(saved.store)
            return
        with self._sink(str(saved.output)) as sink:
            if saved.sources and isinstance(sink, StoresState):
                sink.store_positions(saved.pipeline, saved.positions)
            elif not saved.sources:
                sink.forget_positions(saved.pipeline)

    def _read(self, output: str, pipeline: str) -> Saved:
        with self._sink(output) as sink:
            return Saved(pipeline, sink.positions(pipeline), output)

    @contextmanager
    def _sink(self, name: str) -> Iterator[Any]:
        output = self._outputs[name]
        with blame(self.session, output.place, output.title, self._sinks[name]):
            yield self._sinks[name]
