"""For plugins that show, export or run a plan: its parts, and how to note a mistake in one."""

from etlrelay_flow.api.checking import checked_plan
from etlrelay_flow.checking.columns import reason_fields
from etlrelay_flow.findings import Findings, Place, blame, describe_failure
from etlrelay_flow.plan import FROM, READ, WRITE, Dataset, Edge, External, Freshness, Node, Plan
from etlrelay_flow.reporting.checked_plan import CheckedPlan, guarantee
from etlrelay_flow.typed.source import kebab

__all__ = [
    "FROM",
    "READ",
    "WRITE",
    "CheckedPlan",
    "Dataset",
    "Edge",
    "External",
    "Findings",
    "Freshness",
    "Node",
    "Place",
    "Plan",
    "blame",
    "checked_plan",
    "describe_failure",
    "guarantee",
    "kebab",
    "reason_fields",
]
