"""A transformation in the Data Transformation Contract Standard."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.plugins import Interface
from etlrelay.types import is_binary
from etlrelay_lineage.standards.odcs_writing import logical_type

CONTRACTS = "etlrelay:contracts"
"""The extension that gives the id of the data contract at each input and output."""

_TYPES = {"number": "decimal", "timestamp": "datetime", "object": "string"}


def identifier(text: str) -> str:
    """`text` in the characters that the standards allow in an id. Others are spelt in hex."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"_{ord(match[0]):x}_", text)


def dtcs(
    interface: Interface, feeds: Mapping[str, Sequence[str]], ids: Mapping[int, str]
) -> dict[str, Any]:
    """The DTCS document. `feeds` has each output's inputs, `ids` each contract's id by `id()`."""
    # In DTCS, inputs and outputs share one namespace.
    inputs = {name: identifier(name) for name in interface.inputs}
    outputs = {name: identifier(name) + "_out" * (name in inputs) for name in interface.outputs}
    return {
        "dtcsVersion": "3.0.0",
        "id": identifier(interface.name),
        "name": interface.name,
        "version": interface.version,
        **({"metadata": {"description": interface.description}} if interface.description else {}),
        "inputs": [_port(inputs[name], contract) for name, contract in interface.inputs.items()],
        "outputs": [_port(outputs[name], contract) for name, contract in interface.outputs.items()],
        "lineage": {
            "mappings": [
                {"output": outputs[name], "inputs": [inputs[source] for source in feeds[name]]}
                for name in outputs
            ]
        },
        "guarantees": {"statements": ["Either every output is valid, or none is published."]},
        CONTRACTS: {
            "inputs": {name: ids[id(contract)] for name, contract in interface.inputs.items()},
            "outputs": {name: ids[id(contract)] for name, contract in interface.outputs.items()},
        },
    }


def _port(name: str, contract: Contract) -> dict[str, Any]:
    fields = [
        {"name": field.name, "type": _type(field), "nullable": field.optional}
        for field in contract.fields
    ]
    # The standard wants a field, even of a dataset whose columns are not known.
    unknown = [{"name": "unknown_columns", "type": "string", "nullable": True}]
    return {"id": name, "schema": {"fields": fields or unknown}}


def _type(field: Field) -> str:
    """The standard has no floats and no JSON. The data contract has the exact type."""
    if pa.types.is_list(field.type):
        return f"list<{_type(field.parts[0])}>"
    if field.parts:
        return f"object<{','.join(map(_type, field.parts))}>"
    kind = logical_type(field.type)
    return "binary" if is_binary(field.type) else _TYPES.get(kind, kind)
