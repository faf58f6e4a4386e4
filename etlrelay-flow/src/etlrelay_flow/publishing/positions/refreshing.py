"""A full refresh."""

from dataclasses import replace

from etlrelay.plugins import Context
from etlrelay_flow.checking.tables import takes_rejects
from etlrelay_flow.findings import Findings
from etlrelay_flow.plan import READ, Plan
from etlrelay_flow.publishing.positions.ledger import resumed_outputs


def refreshing(plan: Plan, context: Context, findings: Findings, *, may_empty: bool) -> Plan:
    """The plan of a full refresh, which replaces what would otherwise get its rows twice."""
    emptied = {}
    for dataset in (outputs := resumed_outputs(plan)):
        if not (dataset.sink and dataset.appends):
            continue
        sources = plan.sources_of(dataset.id)
        mirrored = any(out.mirrors and sources & plan.sources_of(out.id) for out in outputs)
        if mirrored and not may_empty and takes_rejects(plan.upstream(dataset.id)):
            continue  # As whenever a mirror is loaded anew, the run warns if it repeats any.
        logs = {source.id for source in plan.datasets(READ) if source.follows_log} & sources
        merged = any(not out.appends and logs & plan.sources_of(out.id) for out in outputs)
        if merged and not may_empty:
            continue  # It keeps its own place in the log.
        doubled = f"--full-refresh would give {dataset.title} its rows a second time"
        if dataset.sink.traits.emptying is None:
            findings.add(dataset.place, f"{doubled}; empty it, and then use state reset")
        elif not may_empty:
            findings.add(dataset.place, f"{doubled}; add --replace to empty it first")
        else:
            here = replace(context, folder=dataset.folder)
            sink = dataset.sink.changed("sink", dataset.sink.traits.emptying, here)
            emptied[dataset.id] = replace(dataset, sink=sink)
    return plan.with_datasets(emptied)
