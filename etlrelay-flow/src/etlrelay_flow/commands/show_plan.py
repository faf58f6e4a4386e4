"""The command `plan`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from etlrelay.cli.session import Session
from etlrelay.plugins import LATE, MAIN, REJECTED
from etlrelay.report import Request
from etlrelay.types import type_name
from etlrelay_flow.checker import Checker
from etlrelay_flow.commands.version2 import checked, flow_context
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.graph import side_outputs
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import FROM, READ, WRITE, Binding, Dataset, Edge, Node


def show_plan(request: Request, session: Session, *, as_json: bool, output: str | None) -> None:
    """Print the plan, or write it to the file `output`."""
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=False)
        checker = checked(loader, loader.plan())
    loader.findings.settle(session)
    described = _describe(checker)
    text = json.dumps(described, indent=2) if as_json else "\n".join(_lines(described))
    if output is None:
        typer.echo(text)
    else:
        with blame(session, Place(), "--output"):
            Path(output).write_text(text + "\n", encoding="utf-8")


def _describe(checker: Checker) -> dict[str, Any]:
    plan = checker.plan
    return {
        "format_version": 1,
        "name": plan.name,
        "profile": plan.profile,
        "flows": {name: str(edge) for name, edge in plan.flows.items()},
        "steps": [_step(node, checker) for node in plan.nodes],
        "inputs": [_dataset(one, one.source) for one in plan.datasets(READ)],
        "outputs": [
            _dataset(one, one.sink) | {"critical": one.critical, "guarantee": _guarantee(one)}
            for one in plan.datasets(WRITE)
        ],
    }


def _step(node: Node, checker: Checker) -> dict[str, Any]:
    def output(name: str) -> dict[str, Any]:
        shape = checker.shapes.get(Edge(node.id, name))
        columns = shape and [
            {"name": one.name, "type": type_name(one.type)} for one in shape.schema
        ]
        return {"columns": columns, "consumed": name in node.consumed}

    return {
        "id": node.id,
        "type": node.kind,
        "flow": node.flow,
        "line": node.place.line,
        "dataset": node.dataset and node.dataset.id,
        "inputs": {port: str(edge) for port, edge in node.inputs.items()},
        "outputs": {name: output(name) for name in (MAIN, *(side_outputs(node) or ()))},
    }


def _dataset(dataset: Dataset, binding: Binding | None) -> dict[str, Any]:
    assert binding is not None
    return {
        "id": dataset.id,
        "type": binding.config["type"],
        "location": binding.traits.label,
        "contract": dataset.contract and dataset.contract.name,
    }


def _guarantee(dataset: Dataset) -> str:
    assert dataset.sink is not None
    optional = (
        "" if dataset.critical else ". Not critical: it goes last, and a failure is a warning"
    )
    return dataset.sink.traits.guarantee + optional


def _lines(plan: dict[str, Any]) -> Iterator[str]:
    yield f"Pipeline {plan['name']}" + (f", profile {plan['profile']}" if plan["profile"] else "")
    for flow in plan["flows"]:
        yield f"\nFlow {flow}"
        before = ""
        for step in (step for step in plan["steps"] if step["flow"] == flow):
            others = [
                edge
                for port, edge in step["inputs"].items()
                if port != MAIN or step["type"] == FROM
            ]
            yield f"  {step['id']}: {step['type']} {step['dataset'] or ', '.join(others)}".rstrip()
            for name, output in step["outputs"].items():
                columns = _columns(output["columns"])
                if name == MAIN and columns != before:
                    yield f"      {(before := columns)}"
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
    return ", ".join(f"{one['name']} {one['type']}" for one in columns)
