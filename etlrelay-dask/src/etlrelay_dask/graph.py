"""Stages as a graph of Dask tasks. Dask moves the buckets, spills them, and remakes lost ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import dask

from etlrelay.plugins import MAIN, Publication, Step
from etlrelay_dask import tasks
from etlrelay_dask.shipping import Shipment
from etlrelay_dask.stages import Layout, Stage
from etlrelay_flow.plan import READ, WRITE, Node

delayed: Any = dask.delayed


class Graph:
    """`outcomes` has one for each task, in order; `rows` what is fed to a step's port."""

    def __init__(
        self,
        layout: Layout,
        shipment: Shipment,
        sources: Mapping[str, tuple[Any, Sequence[Any]]],
        publications: Mapping[str, Publication],
        buckets: int,
        *,
        hashes: bool,
    ) -> None:
        self._layout, self._sources, self._buckets = layout, sources, buckets
        self.outcomes: list[Any] = []
        self.rows: dict[tuple[str, str], list[list[Any]]] = defaultdict(list)
        """For each task of the stage before, its buckets."""
        shipped = delayed(_same)(delayed(shipment, traverse=False))
        for stage in (one for one in layout.stages if one.kind != "coordinator"):
            takers = [
                (node.id, port, self._outlet(other, node, port))
                for other in layout.stages
                for node, port, edge in other.inputs
                if layout.stage_of[edge.node] is stage
            ]
            outlets = [outlet for _, _, outlet in takers]
            ports = [(node.id, port, layout.is_summary(edge)) for node, port, edge in stage.inputs]
            written = {n.dataset.id for n in stage.nodes if n.kind == WRITE and n.dataset}
            own = {name: publications[name] for name in written}
            steps, count = [node.id for node in stage.nodes], 1 + sum(o.buckets for o in outlets)
            for number, (parts, inputs) in enumerate(self._shares(stage)):
                work = tasks.Work(steps, number, parts, hashes, ports, outlets, own)
                task = delayed(tasks.run, nout=count)(
                    shipped, delayed(work, traverse=False), *inputs
                )
                results = iter(task)
                self.outcomes.append(next(results))
                for step, port, outlet in takers:
                    self.rows[step, port].append([next(results) for _ in range(outlet.buckets)])

    def _outlet(self, stage: Stage, node: Node, port: str) -> tasks.Outlet:
        edge = node.inputs[port]
        assert edge is not None
        if stage.kind != "shuffle":
            return tasks.Outlet(edge)
        keys, step = stage.keys[port], node.component
        needed = step.needs(None) if isinstance(step, Step) and node.outputs == (MAIN,) else None
        folded = None if needed is None else frozenset(map(str.casefold, (*needed, *keys)))
        return tasks.Outlet(edge, keys, self._buckets, folded)

    def _shares(self, stage: Stage) -> list[tuple[dict[str, tuple[Any, Any]], list[list[Any]]]]:
        """For each task, the parts of sources that it reads, and the rows for each of its ports."""
        fed = [self.rows[node.id, port] for node, port, _ in stage.inputs]
        read = {
            n.dataset.id: self._sources[n.dataset.id]
            for n in stage.nodes
            if n.kind == READ and n.dataset
        }
        if stage.kind == "read":
            [(name, (position, parts))] = read.items()
            return [({name: (position, part)}, []) for part in parts]
        if stage.kind == "merge":
            return [
                ({}, [buckets if other is port else [] for other in fed])
                for port in fed
                for buckets in port
            ]
        whole = {name: (position, None) for name, (position, _) in read.items()}
        count = self._buckets if stage.kind == "shuffle" else 1
        return [(whole, [[buckets[n] for buckets in port] for port in fed]) for n in range(count)]


def _same(value: Any) -> Any:
    return value
