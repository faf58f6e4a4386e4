"""The row counts that end a run on the command line."""

from typing import Any

from etlrelay.cli.tables import table
from etlrelay.plugins import MAIN
from etlrelay.report import Report


def summary(report: Report) -> str:
    """A table of the steps, and one of the datasets."""

    def main(step: dict[str, Any]) -> str:
        name, rows = next(iter(step["rows_out"].items()))
        return f"{rows:,}" if name == MAIN else f"{rows:,} {name}"

    def others(step: dict[str, Any]) -> str:
        sides = dict(list(step["rows_out"].items())[1:])
        sides["filtered"] = step.get("rows_filtered", 0)
        return ", ".join(f"{rows:,} {name}" for name, rows in sides.items() if rows)

    steps = [
        (name, step["type"], f"{step['rows_in']:,}", main(step), others(step))
        for name, step in report.steps.items()
    ]
    kinds = ["read", "written"]
    for kind in ("deleted", "skipped"):
        kinds += [kind] * any(dataset.get(f"rows_{kind}") for dataset in report.datasets.values())
    datasets = []
    for name, entry in report.datasets.items():
        counts = (f"{entry[f'rows_{kind}']:,}" if f"rows_{kind}" in entry else "" for kind in kinds)
        datasets.append((name, *counts, entry.get("status", "")))
    step_table = table([("STEP", "TYPE", "IN", "OUT", "ELSEWHERE"), *steps])
    dataset_table = table([("DATASET", *map(str.upper, kinds), "STATUS"), *datasets])
    return f"{step_table}\n\n{dataset_table}"
