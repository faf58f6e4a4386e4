"""The formats `text` and `json` of a plan."""

import json
from collections.abc import Iterator
from typing import Any

from etlrelay.plugins import LATE, MAIN, REJECTED
from etlrelay.types import type_name
from etlrelay_flow.plan import FROM, READ, WRITE, Binding, Dataset, Edge, Node
from etlrelay_flow.reporting.checked_plan import CheckedPlan, guarantee


def as_text(checked: CheckedPlan) -> str:
    """The plan as text, for a terminal."""
    return "\n".join(_lines(_describe(checked)))


def as_json(checked: CheckedPlan) -> str:
    """The plan as JSON, for a program."""
    return json.dumps(_describe(checked), indent=2)


def _describe(checked: CheckedPlan) -> dict[str, Any]:
    plan = checked.plan
    return {
        "format_version": 1,
        "name": plan.name,
        "profile": plan.profile,
        "flows": {name: str(edge) for name, edge in plan.flows.items()},
        "steps": [_step(node, checked) for node in plan.nodes],
        "inputs": [_dataset(dataset, dataset.source) for dataset in plan.datasets(READ)],
        "outputs": [
            _dataset(dataset, dataset.sink)
            | {"critical": dataset.critical, "guarantee": guarantee(dataset)}
            for dataset in plan.datasets(WRITE)
        ],
    }


def _step(node: Node, checked: CheckedPlan) -> dict[str, Any]:
    def output(name: str) -> dict[str, Any]:
        shape = checked.shapes.get(Edge(node.id, name))
        columns = shape and [
            {"name": field.name, "type": type_name(field.type)} for field in shape.schema
        ]
        identity = {"identity": node.interface.identity(name)} if node.interface else {}
        return {"columns": columns, "consumed": name in node.consumed, **identity}

    return {
        "id": node.id,
        "type": node.kind,
        "flow": node.flow,
        "line": node.place.line,
        "dataset": node.dataset and node.dataset.id,
        **({"runs": checked.places[node.id]} if checked.places else {}),
        "inputs": {port: str(edge) for port, edge in node.inputs.items()},
        "outputs": {name: output(name) for name in node.outputs or ()},
    }


def _dataset(dataset: Dataset, binding: Binding | None) -> dict[str, Any]:
    return {
        "id": dataset.id,
        "type": binding.config["type"] if binding else "",
        "location": binding.traits.label if binding else "",
        "contract": dataset.contract and dataset.contract.name,
        **({"tables": list(dataset.tables)} if dataset.tables else {}),
    }


def _lines(plan: dict[str, Any]) -> Iterator[str]:
    yield f"Pipeline {plan['name']}" + (f", profile {plan['profile']}" if plan["profile"] else "")
    for flow in plan["flows"]:
        reads = {step["dataset"] for step in plan["steps"] if step["flow"] == flow}
        many = (one["tables"] for one in plan["inputs"] if one["id"] in reads and "tables" in one)
        yield f"\nFlow {flow}" + "".join(
            f", for each of the tables {', '.join(one)}" for one in many
        )
        before = ""
        for step in (step for step in plan["steps"] if step["flow"] == flow):
            merges = step["type"] == FROM
            others = [edge for port, edge in step["inputs"].items() if port != MAIN or merges]
            yield f"  {step['id']}: {step['type']} {step['dataset'] or ', '.join(others)}".rstrip()
            if "runs" in step:
                yield f"      runs {step['runs']}"
            for name, output in step["outputs"].items():
                columns = _columns(output["columns"])
                if name == MAIN and columns != before:
                    yield f"      {(before := columns)}"
                elif "identity" in output:
                    taken = "" if output["consumed"] else ", which no step takes"
                    yield f"      .{name} ({output['identity']}{taken}): {columns}"
                elif name != MAIN and output["consumed"]:
                    yield f"      .{name}: {columns}"
                elif name in (REJECTED, LATE):
                    yield f"      .{name}: stops the run"
    yield "\nOutputs"
    for output in plan["outputs"]:
        yield f"  {output['id']}: {output['type']} {output['location']}".rstrip()
        yield f"      {output['guarantee']}"


def _columns(columns: list[dict[str, str]] | None) -> str:
    if columns is None:
        return "unchecked until the run"
    return ", ".join(f"{column['name']} {column['type']}" for column in columns)
