"""The rules that a graph has to follow, whatever its columns are."""

import json
from pathlib import PurePath

from etlrelay.plugins import LATE, REJECTED, Extent
from etlrelay_flow.checking.extents import check_extents
from etlrelay_flow.findings import Findings
from etlrelay_flow.loading.parts import has_tables
from etlrelay_flow.plan import READ, WRITE, Node, Plan


def check_graph(plan: Plan, findings: Findings) -> None:
    """Note every rule that `plan` breaks."""
    _check_destinations(plan, findings)
    _check_feedback(plan, findings)
    _check_stale_reads(plan, findings)
    check_extents(plan, findings)
    for node in plan.nodes:
        for name in node.interface.outputs if node.interface else ():
            if name not in node.consumed:
                fate = "stop the run" if name == REJECTED else "only be counted"
                unused = f'no step takes the output "{name}" of {node.title}'
                message = f"{unused}, so its rows will {fate}"
                findings.add(node.place, message, "unused-output", "warning", in_key=True)
        if node.max_rejected is None or (outputs := node.outputs) is None:
            continue
        if not {REJECTED, LATE} & set(outputs):
            findings.add(node.place, f"max_rejected: {node.kind} rejects no rows", in_key=True)
        elif not {REJECTED, LATE} & node.consumed:
            message = "max_rejected has no effect until a flow takes this step's bad rows"
            findings.add(node.place, message, severity="warning", in_key=True)


def _check_destinations(plan: Plan, findings: Findings) -> None:
    writers: dict[str, Node] = {}
    for node in sorted(plan.nodes, key=lambda node: node.place.line or 0):
        if node.kind == WRITE and node.dataset and (sink := node.dataset.sink):
            destination = sink.traits.destination
            destination = destination or json.dumps(sink.config, sort_keys=True, default=str)
            nested = (
                path
                for path in writers
                if f"{path}/".startswith(f"{destination}/") or destination.startswith(f"{path}/")
            )
            first = writers.setdefault(next(nested, destination), node)
            if first is not node and first.dataset:
                message = (
                    f'{node.dataset.title} goes where "{first.dataset.id}" is written '
                    f"on line {first.place.line}; to write both, merge them with from: [a, b]"
                )
                findings.add(node.place, message)


def _check_feedback(plan: Plan, findings: Findings) -> None:
    sources = plan.datasets(READ)
    globs = {read.id: read.source.traits.destination or "" for read in sources if read.source}
    for dataset in plan.datasets(WRITE):
        written = PurePath(dataset.sink.traits.destination or "" if dataset.sink else "")
        for name, glob in globs.items():
            if "*" in glob and written.match(glob):
                message = f'the next run would read {dataset.title} as part of "{name}"; move it'
                findings.add(dataset.place, message)


def _check_stale_reads(plan: Plan, findings: Findings) -> None:
    """Warn of reading what this run writes, unless the read feeds that write and so means to.

    Nothing is published until the run ends, so such a read sees the old rows.
    """
    for output in plan.datasets(WRITE):
        written = output.sink.traits.destination if output.sink else None
        for node in plan.nodes:
            if node.kind != READ or not (read := node.dataset) or not read.source:
                continue
            same = read.id == output.id or (written and read.source.traits.destination == written)
            ends = read.source.traits.extent is not Extent.ENDLESS
            if same and ends and read.id not in plan.sources_of(output.id):
                message = (
                    f'{read.title} is read as it was before this run writes "{output.id}"; for '
                    "the new rows, start this flow with from, or put it in a file of its own"
                )
                findings.add(node.place, message, "stale-read", "warning")


def check_parents_on_a_backend(plan: Plan, findings: Findings) -> None:
    """Workers could not tell an output of the parents that have no children."""
    for output in () if has_tables(plan) or plan.table else plan.datasets(WRITE):
        for node in plan.parents_of(output.id)[:1] if output.replaces_by else ():
            message = f"replace_by after {node.kind} runs only on one machine; use --backend local"
            findings.add(output.place.at("replace_by"), message, in_key=True)


def check_freshness_on_a_backend(plan: Plan, findings: Findings) -> None:
    """Workers do not report the newest row that they have seen."""
    datasets = () if has_tables(plan) or plan.table else (node.dataset for node in plan.nodes)
    for dataset in (dataset for dataset in datasets if dataset and dataset.freshness):
        message = "freshness is judged only on one machine; use --backend local"
        findings.add(dataset.place.at("freshness"), message, in_key=True)


def check_windows_on_a_backend(plan: Plan, findings: Findings) -> None:
    """Each worker would keep the latest window that it has seen."""
    for output in (output for output in plan.datasets(WRITE) if output.latest_window):
        message = "latest_window runs only on one machine; use --backend local"
        findings.add(output.place.at("latest_window"), message, in_key=True)
