"""A pipeline in the Data Pipeline Contract Standard."""

from collections.abc import Mapping
from typing import Any

from etlrelay.plugins import MAIN
from etlrelay_flow.plans import Plan, guarantee
from etlrelay_lineage.picture import Arrow, Box, picture
from etlrelay_lineage.standards.dtcs import identifier

PUBLICATION = "x-etlrelay-publication"
"""The metadata key for whether each output is critical, and for its guarantee after a crash."""


def dpcs(
    plan: Plan, data: Mapping[str, str], steps: Mapping[str, str], files: Mapping[str, str]
) -> dict[str, Any]:
    """The DPCS document. `data` and `steps` map to contract ids, and `files` those to paths."""
    boxes, arrows = picture(plan)

    def ports(role: str) -> list[dict[str, str]]:
        names = dict.fromkeys(box.title for box in boxes if box.role == role)
        verb = "reads" if role == "source" else "writes"
        return [
            {
                "id": identifier(name) + "_out" * (role == "sink" and name in read),
                "name": name,
                "contractRef": data[name],
                "purpose": f"A dataset that {plan.name} {verb}",
            }
            for name in names
        ]

    read = {box.title for box in boxes if box.role == "source"}
    flows = [
        _flow(_port(arrow.start, "outputs", arrow.edge.output), _input(arrow, arrows))
        for arrow in arrows
    ]
    for box in (box for box in boxes if box.role != "step"):
        name = identifier(box.title)
        if box.role == "source":
            flows.insert(0, _flow(f"interface.inputs.{name}", _port(box, "inputs", MAIN)))
        else:
            name += "_out" * (box.title in read)
            flows.append(_flow(_port(box, "outputs", MAIN), f"interface.outputs.{name}"))
    links = dict.fromkeys((_id(arrow.start), _id(arrow.end)) for arrow in arrows)
    written = [box.node.dataset for box in boxes if box.role == "sink" and box.node.dataset]
    return {
        "dpcsVersion": "1.0.0",
        "id": identifier(plan.name),
        "name": plan.name,
        "version": "1.0.0",
        "interface": {"inputs": ports("source"), "outputs": ports("sink")},
        "contractReferences": [
            {"id": name, "type": file.split(".")[-2], "location": f"../{file}"}
            for name, file in files.items()
        ],
        "steps": [_step(box, steps.get(box.node.id)) for box in boxes],
        "graph": {"edges": [{"from": start, "to": end} for start, end in links]},
        "dataFlow": flows,
        "metadata": {
            PUBLICATION: {
                dataset.id: {"critical": dataset.critical, "guarantee": guarantee(dataset)}
                for dataset in written
                if dataset.sink
            }
        },
    }


def _id(box: Box) -> str:
    return identifier(box.node.id.replace("[", "--").removesuffix("]"))


def _port(box: Box, side: str, name: str) -> str:
    return f"steps.{_id(box)}.{side}.{identifier(name)}"


def _input(arrow: Arrow, arrows: list[Arrow]) -> str:
    node, into = arrow.end.node, [id(other) for other in arrows if other.end is arrow.end]
    port = list(node.inputs)[into.index(id(arrow))]
    named = next(iter(node.interface.inputs)) if node.interface and port == MAIN else port
    return _port(arrow.end, "inputs", named)


def _flow(start: str, end: str) -> dict[str, str]:
    return {"from": start, "to": end, "dataset": start.partition(".")[2].replace(".outputs", "")}


def _step(box: Box, contract: str | None) -> dict[str, str]:
    if contract is None:
        return {"id": _id(box), "type": f"etlrelay:{identifier(box.node.kind)}"}
    return {"id": _id(box), "type": "dtcs:transform", "contractRef": contract}
