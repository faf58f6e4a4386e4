"""A full refresh."""

from dataclasses import replace

from etlrelay.plugins import Context
from etlrelay_flow.findings import Findings
from etlrelay_flow.plan import Plan
from etlrelay_flow.publishing.positions.ledger import resumed_outputs


def refreshing(plan: Plan, context: Context, findings: Findings, *, may_empty: bool) -> Plan:
    """The plan of a full refresh, which replaces what would otherwise get its rows twice."""
    emptied = {}
    for dataset in resumed_outputs(plan):
        if not (dataset.sink and dataset.appends):
            continue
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
