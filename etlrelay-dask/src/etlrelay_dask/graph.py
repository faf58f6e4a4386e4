"""Stages as a graph of Dask tasks. Dask schedules them, shuffles, spills, and remakes lost rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dask

from etlrelay.plugins import MAIN, Publication, Step
from etlrelay_dask import tasks
from etlrelay_dask.inputs import Awaited, Outlet, Port
from etlrelay_dask.shipping import Shipment
from etlrelay_dask.stages import Layout, Stage
from etlrelay_flow.plans import READ, WRITE, Node

delayed: Any = dask.delayed

Parts = Mapping[str, tuple[Any, Any]]
"""By dataset, the source's position and the part to read."""


class Graph:
    """`outcomes` has each task's outcome, in order. The cluster must keep the `awaited` rows."""

    def __init__(
        self,
        layout: Layout,
        shipment: Shipment,
        sources: Mapping[str, tuple[Any, Sequence[Any]]],
        publications: Mapping[str, Publication],
        buckets: int,
        *,
        hashes: Mapping[str, int],
    ) -> None:
        self._layout, self._sources, self._buckets = layout, sources, buckets
        self._publications, self._hashes = publications, hashes
        self._shipped = delayed(_same)(delayed(shipment, traverse=False))
        self._rows: dict[tuple[str, str], list[Any]] = defaultdict(list)
        """By step and port: the rows from each task of the stage before."""
        self._outcomes_of: dict[Stage, list[Any]] = defaultdict(list)
        self.outcomes: list[Any] = []
        self.awaited: list[Any] = []
        self.for_coordinator: list[tuple[Port, Awaited]] = []
        for stage in layout.stages:
            if stage.kind == "coordinator":
                ports = self._ports(stage)
                self.for_coordinator = [(port, self._await(port)) for port in ports]
            else:
                self._add(stage)

    def _add(self, stage: Stage) -> None:
        consumers = {
            (node.id, port): self._outlet(other, node, port)
            for other in self._layout.stages
            for node, port, edge in other.inputs
            if self._layout.stage_of[edge.node] is stage
        }
        written = {n.dataset.id for n in stage.nodes if n.kind == WRITE and n.dataset}
        own = {name: self._publications[name] for name in written}
        steps, ports = [node.id for node in stage.nodes], self._ports(stage)
        # A task that fetches its own rows must not start while its worker could be making them.
        fed_by = [self._layout.stage_of[edge.node] for _, _, edge in stage.inputs]
        after = [out for s in fed_by if stage.kind == "gather" for out in self._outcomes_of[s]]
        for number, (parts, inputs) in enumerate(self._inputs(stage, ports)):
            work = tasks.Work(steps, number, parts, self._hashes, ports, [*consumers.values()], own)
            arguments = self._shipped, delayed(work, traverse=False), inputs, after
            outcome, *rows = delayed(tasks.run, nout=1 + len(consumers))(*arguments)
            self.outcomes.append(outcome)
            self._outcomes_of[stage].append(outcome)
            for consumer, task_rows in zip(consumers, rows, strict=True):
                self._rows[consumer].append(task_rows)

    def _ports(self, stage: Stage) -> list[Port]:
        return [Port(n.id, port, self._layout.is_summary(edge)) for n, port, edge in stage.inputs]

    def _outlet(self, stage: Stage, node: Node, port: str) -> Outlet:
        edge, keys, step = node.inputs[port], stage.keys.get(port, ()), node.component
        assert edge is not None
        prunes = isinstance(step, Step) and node.outputs == (MAIN,) and len(node.inputs) == 1
        needed = step.needs(None) if prunes and isinstance(step, Step) else None
        return Outlet(edge, keys, self._buckets, needed)

    def _inputs(self, stage: Stage, ports: list[Port]) -> Iterator[tuple[Parts, Sequence[Any]]]:
        """For each task, the parts of sources that it reads, and the rows for each of its ports."""
        fed = [self._rows[port.step, port.name] for port in ports]
        datasets = (node.dataset for node in stage.nodes if node.kind == READ)
        read = {dataset.id: self._sources[dataset.id] for dataset in datasets if dataset}
        if stage.kind == "read":
            [(name, (position, parts))] = read.items()
            yield from (({name: (position, part)}, []) for part in parts)
        elif stage.kind == "merge":
            for port in fed:
                yield from (({}, [rows if other is port else [] for other in fed]) for rows in port)
        elif stage.kind == "shuffle":
            yield from (({}, list(rows)) for rows in zip(*map(self._shuffled, fed), strict=True))
        else:
            whole = {name: (position, None) for name, (position, _) in read.items()}
            yield whole, [self._await(port) for port in ports]

    def _shuffled(self, frames: list[Any]) -> list[Any]:
        """A frame for each bucket, by Dask's peer-to-peer shuffle."""
        import dask.dataframe as dd

        from etlrelay_dask.buckets import BUCKET, pack

        lines = dd.from_delayed(frames, meta=pack([], (), 0, 0), verify_meta=False)
        bounds = list(range(self._buckets + 1))
        return list(lines.set_index(BUCKET, divisions=bounds, shuffle_method="p2p").to_delayed())

    def _await(self, port: Port) -> Awaited:
        rows = self._rows[port.step, port.name]
        self.awaited += rows
        return Awaited(row.key for row in rows)


def _same(value: Any) -> Any:
    return value
