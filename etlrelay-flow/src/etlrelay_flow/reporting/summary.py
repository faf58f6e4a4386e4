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


def table_summary(report: Report) -> str:
    """A line for each table of a run."""
    kinds = ["read", "written", "deleted"]
    kinds += ["rejected"] * any(entry.get("rows_rejected") for entry in report.tables.values())
    return _by_table(report, {"LOAD": "load", **{kind.upper(): f"rows_{kind}" for kind in kinds}})


def verified(report: Report) -> str:
    """A line for each mirror that was compared."""
    columns = {"SOURCE": "rows_source", "MIRROR": "rows_mirror"}
    return _by_table(
        report, columns | {key.upper(): key for key in ("missing", "extra", "changed")}
    )


def foreseen(report: Report) -> str:
    """How each table would be loaded, and why, with its pending changes under it."""
    rows = [("TABLE", "LOAD", "WHY")]
    for name, entry in report.tables.items():
        rows.append((name, entry.get("load", entry["status"]), entry.get("reason", "")))
        rows += [("", "pending", change) for change in entry.get("changes", ())]
    return table(rows)


def _by_table(report: Report, columns: dict[str, str]) -> str:
    def cell(value: object) -> str:
        return f"{value:,}" if isinstance(value, int) else str(value)

    rows = [
        (name, *(cell(entry.get(key, "")) for key in columns.values()), entry["status"])
        for name, entry in report.tables.items()
    ]
    return table([("TABLE", *columns, "STATUS"), *rows])
