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
        (name, one["type"], f"{one['rows_in']:,}", main(one), others(one))
        for name, one in report.steps.items()
    ]
    kinds = ["read", "written"]
    for kind in ("deleted", "skipped"):
        kinds += [kind] * any(dataset.get(f"rows_{kind}") for dataset in report.datasets.values())
    datasets = [
        (
            name,
            *(f"{one[f'rows_{kind}']:,}" if f"rows_{kind}" in one else "" for kind in kinds),
            one.get("status", ""),
        )
        for name, one in report.datasets.items()
    ]
    return "\n\n".join(
        [
            table([("STEP", "TYPE", "IN", "OUT", "ELSEWHERE"), *steps]),
            table([("DATASET", *map(str.upper, kinds), "STATUS"), *datasets]),
        ]
    )
