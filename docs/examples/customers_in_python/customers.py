"""The customers example as classes. In this folder: etlrelay run customers:Customers"""

from pathlib import Path

import implementations  # noqa: F401 (importing it registers them)
from models import Counts, Customer, Quarantined, Signup, SortSignups

from etlrelay_flow import Extract, Flow, Load, Profile


class Customers(Flow):
    signups: Extract[Signup] = Extract(asset="signups")

    sorted = SortSignups.step(signups=signups)

    customers: Load[Customer] = Load(input=sorted.valid, asset="customers")
    quarantine: Load[Quarantined] = Load(input=sorted.rejected, asset="quarantine")
    counts: Load[Counts] = Load(input=sorted.metrics, asset="metrics")


local = Profile(
    name="local",
    dataframe_engine="polars",
    base_path=Path(__file__).parent,
    assets={
        "signups": {"type": "file", "path": "signups.csv"},
        "customers": {"type": "file", "path": "out/customers.parquet"},
        "quarantine": {"type": "file", "path": "out/quarantine.csv"},
        "metrics": {"type": "file", "path": "out/metrics.jsonl", "critical": False},
    },
)

if __name__ == "__main__":
    result = Customers.run(profile=local)
    print(result.output("metrics").value("valid_count"), "customers")
