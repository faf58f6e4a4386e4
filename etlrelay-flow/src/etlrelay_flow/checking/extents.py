"""Which edges are finite, partial or endless, and what each of those rules out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from etlrelay.plugins import MAIN, Extent, Step
from etlrelay_flow.findings import Findings, Severity
from etlrelay_flow.plan import FROM, READ, WRITE, Edge, Node, Plan


@dataclass(frozen=True)
class Reach:
    """Whether an edge ends, and which streams and windows its rows come from."""

    extent: Extent = Extent.FINITE
    sources: frozenset[str] = frozenset()
    """The endless datasets that flow on it."""
    windows: frozenset[str] = frozenset()
    """The steps that release its rows a window at a time. Empty unless all its rows come so."""
    delayed: bool = False
    """Whether any of its rows have waited in a window."""
    remembers: bool = False
    """Whether a source upstream resumes from a saved position."""
    logged: bool = False
    """Whether such a source follows a log, and so tells of deletions too."""


class Extents:
    """For each edge of a plan: whether it is finite, partial or endless, and from which streams."""

    def __init__(self, plan: Plan, *, streaming: bool = True) -> None:
        self._plan, self._streaming, self._edges = plan, streaming, dict[Edge, Reach]()
        self.refusals: dict[str, str] = {}
        """By step id, why the step cannot work on the extent that it is given."""
        for node in plan.nodes:
            self._visit(node)
        reads = (self.of(node.edge).sources for node in plan.nodes if node.kind == READ)
        self.endless = frozenset[str]().union(*reads)
        """The ids of the datasets that are streams."""
        ends = (node for node in plan.nodes if node.kind == WRITE or not node.consumed)
        self.live = frozenset[str]().union(*(self.of(node.edge).sources for node in ends))
        """The endless datasets that are read until the run is stopped, with checkpoints."""
        self.snapshots = self.endless - self.live
        """The endless datasets that a limit ends. They are read from their start in each run."""
        groups = [{node.id} for node in plan.nodes if self.of(node.edge).windows == {node.id}]
        for node in filter(self.by_window, plan.nodes):
            met = [group for group in groups if group & self._joined(node).windows]
            groups = [group for group in groups if group not in met] + [set().union(*met)]
        self.closing_together = [sorted(group) for group in groups]
        """The window steps, grouped by the whole-input steps in which their rows meet."""

    def of(self, edge: Edge | None) -> Reach:
        """What an edge carries. An edge with a mistake in it counts as finite."""
        return self._edges.get(edge, Reach()) if edge else Reach()

    def endless_ports(self, node: Node) -> list[str]:
        """The ports of the step whose inputs are endless."""
        return [port for port, edge in node.inputs.items() if self.of(edge).sources]

    def by_window(self, node: Node) -> bool:
        """Whether the step needs all of an endless input, and gets it a window at a time."""
        whole = node.component.whole_inputs() if isinstance(node.component, Step) else ()
        return bool(set(whole) & set(self.endless_ports(node)) and self._joined(node).windows)

    def is_whole_windows(self, reach: Reach) -> bool:
        """Whether all rows of a window come between the same two checkpoints."""
        return bool(reach.windows) and any(reach.windows <= {*g} for g in self.closing_together)

    def _joined(self, node: Node) -> Reach:
        given = [self.of(edge) for edge in node.inputs.values()]
        endless = [reach for reach in given if reach.sources]
        windows = frozenset[str]().union(*(reach.windows for reach in endless))
        alike = len({_windows(self._plan.node(name)) for name in windows}) == 1
        return Reach(
            max((reach.extent for reach in given), default=Extent.FINITE),
            frozenset[str]().union(*(reach.sources for reach in endless)),
            windows if alike and all(reach.windows for reach in endless) else frozenset(),
            any(reach.delayed for reach in endless),
            any(reach.remembers for reach in given),
            any(reach.logged for reach in given),
        )

    def _visit(self, node: Node) -> None:
        reach = self._joined(node)
        if node.kind == READ and node.dataset and node.dataset.source and self._streaming:
            extent = Extent.FINITE if node.dataset.peeks else node.dataset.source.traits.extent
            sources = frozenset([node.dataset.id] if extent is Extent.ENDLESS else [])
            reach = Reach(extent, sources, remembers=extent is not Extent.FINITE)
            reach = replace(reach, logged=node.dataset.follows_log)
        elif isinstance(node.component, Step):
            try:
                extent = node.component.extent(reach.extent)
            except ValueError as error:
                self.refusals[node.id], extent = str(error), reach.extent
            ended = reach.sources and extent is not Extent.ENDLESS
            reach = Reach(extent) if ended else replace(reach, extent=extent)
        summaries = getattr(node.component, "summaries", ())
        for name in node.outputs or (MAIN,):
            own = replace(reach, windows=frozenset()) if name in summaries else reach
            self._edges[Edge(node.id, name)] = own
        if reach.sources and _windows(node):
            self._edges[node.edge] = replace(reach, windows=frozenset([node.id]), delayed=True)


def _windows(node: Node) -> str | None:
    return node.component.windows() if isinstance(node.component, Step) else None


def check_extents(plan: Plan, findings: Findings) -> None:
    """Note each step that cannot work on the extent of its input."""
    extents = Extents(plan)
    for node in plan.nodes:
        for message, severity in _faults(node, extents, plan):
            findings.add(node.place, message, "unbounded", severity, in_key=node.kind != WRITE)
        if node.dataset and extents.of(node.edge).sources & extents.live:
            for key in node.dataset.demands:
                message = f"{key} cannot be judged of a stream, which never ends; remove it"
                findings.add(node.dataset.place.at(key), message, "unbounded")


def _faults(node: Node, extents: Extents, plan: Plan) -> Iterator[tuple[str, Severity]]:
    inputs = {port: extents.of(edge) for port, edge in node.inputs.items()}
    endless, step = extents.endless_ports(node), node.component
    live = any(reach.sources & extents.live for reach in inputs.values())
    if node.id in extents.refusals:
        yield extents.refusals[node.id], "error"
    reach, slices = extents.of(node.edge), _replaces_slices(node, plan)
    windows = extents.is_whole_windows(reach)
    if node.kind == WRITE and (
        message := _unsafe_write(node, reach, slices=slices, windows=windows)
    ):
        yield message, "error"
    elif slices and reach.extent is Extent.PARTIAL:
        harm = "each run reads only what is new, so a second run for the same slice erases the rows"
        fix = "set mode: append, or on a table upsert, or read the slice's whole input each time"
        yield f"{harm} of the first; {fix}", "warning"
    finite = any(reach.extent is Extent.FINITE for reach in inputs.values())
    if node.kind == FROM and live and finite:
        fix = "load them in a pipeline of their own, or make their source incremental"
        yield f"each start of this stream would bring the finite rows again; {fix}", "error"
    if not isinstance(step, Step):
        return
    whole = step.whole_inputs()
    if set(whole) & set(endless) and MAIN not in endless:
        fix = "make the stream this step's own flow, or put a limit on it"
        yield f"{node.kind} needs all of a further input that never ends; {fix}", "error"
    elif set(whole) & set(endless) and not extents.by_window(node):
        fix = "a window or a limit before it"
        fix = "a window of the same size and zone on each" if len(endless) > 1 else fix
        yield f"{node.kind} needs all of an input that never ends; put {fix}", "error"
    partial = (inputs[port].extent is Extent.PARTIAL and not inputs[port].logged for port in whole)
    if step.rows == "reshaped" and any(partial):
        yield f"{node.kind} sees only the rows that are new in each run, not all of them", "warning"
    if step.windows() and inputs[MAIN].delayed:
        yield "these rows have been through a window; take them from before it", "error"
    if live and not extents.of(node.edge).sources:
        fix = "take the snapshot in a pipeline of its own, or from another dataset"
        yield f"this ends a stream that goes on in another flow; {fix}", "error"


def _unsafe_write(node: Node, reach: Reach, *, slices: bool, windows: bool) -> str | None:
    if not (node.dataset and node.dataset.sink):
        return None
    traits = node.dataset.sink.traits
    latest = node.dataset.latest_window
    if latest and (traits.transactional or traits.mirrors or not traits.replaces_all):
        return "latest_window is for a file or a folder with mode: replace"
    by_window = windows and (latest or (traits.replaces_by and not traits.replaces_all))
    if reach.sources and (traits.replaces_all or slices) and not by_window:
        last = "; or latest_window: true, for the last window" if windows else ""
        return (
            "this input never ends, so each checkpoint would replace the rows of the one before; "
            f"set mode: append, or on a table upsert, or put a limit before it{last}"
        )
    follows = traits.mirrors or (reach.logged and traits.last_wins)
    if reach.extent is Extent.PARTIAL and traits.replaces_all and not follows:
        return (
            "each run reads only what is new, so replacing would lose the rest, as would "
            "delete_missing; set mode: append, or on a table upsert"
        )
    if reach.remembers and not node.dataset.critical:
        return "with critical: false, rows that failed to be written would never be read again"
    return None


def _replaces_slices(node: Node, plan: Plan) -> bool:
    """Whether it does so with rows that may be only part of each. One row's children are whole."""
    if not (node.kind == WRITE and (output := node.dataset) and output.sink):
        return False
    by_rows = bool(output.replaces_by) and not plan.parents_of(output.id)
    return output.sink.traits.replaces_slice or by_rows
