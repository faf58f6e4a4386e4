"""The hashes of format version 1, for the retry of a run that was cut short before an upgrade.

Its recipe was a hash of the `repr` of our objects. That text is spelt out here, so the classes are
free to change.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import ClassVar

from etlrelay.contracts import Contract, Field
from etlrelay.plugins import Chunk, Output
from etlrelay.types import is_mixed, is_provisional
from etlrelay_arrow.spool import serialize
from etlrelay_flow.plan import Dataset, Node

_CLASSES = {
    "select_columns": "SelectColumnsOptions columns",
    "rename_columns": "RenameColumnsOptions mapping",
    "filter_rows": "FilterRowsOptions column operator value",
    "derive": "Derive columns",
    "where": "Where condition",
    "validate": "Validate contract rules",
    "join": "Join other by how",
    "aggregate": "Aggregate by columns",
    "deduplicate": "Deduplicate by keep order_by",
    "sql": "Sql query",
    "explode": "Explode column",
    "limit": "Limit count",
    "window": "Window column size lateness timezone",
    "partition": "Partition columns",
    "python": "Python call inputs engine arguments contract per_batch lineage",
}
"""By step: the name that its class had in version 1, and its attributes."""


class _FixedRepr(str):
    """Text that is its own `repr`."""

    __repr__ = str.__str__


def recipe(nodes: Sequence[Node]) -> str:
    """A hash of the steps that lead to an output."""
    steps = []
    for node in nodes:
        inputs = [edge and edge.output for edge in node.inputs.values()]
        steps.append((node.kind, _component(node), inputs, node.dataset and _columns(node.dataset)))
    # Arrow's repr of a constraint holds an address.
    return hashlib.sha256(re.sub(r" at 0x\w+", "", repr(steps)).encode()).hexdigest()


def _v1_repr(spelling: str, value: object, **instead: object) -> _FixedRepr:
    name, *attributes = spelling.split()
    parts = (
        f"{attribute}={instead[attribute] if attribute in instead else getattr(value, attribute)!r}"
        for attribute in attributes
    )
    return _FixedRepr(f"{name}({', '.join(parts)})")


def _component(node: Node) -> object:
    if node.kind not in _CLASSES:
        return node.component
    declared = getattr(node.component, "rules", ())
    rules = [_v1_repr("Rule code require reason", rule) for rule in declared]
    return _v1_repr(_CLASSES[node.kind], node.component, rules=rules)


def _columns(dataset: Dataset) -> object:
    fields = {
        name: _v1_repr("External name format", field) for name, field in dataset.fields.items()
    }
    return dataset.contract and _contract(dataset.contract), fields, dataset.metadata


def _contract(contract: Contract) -> _FixedRepr:
    return _v1_repr("Contract name fields", contract, fields=tuple(map(_field, contract.fields)))


def _field(field: Field) -> _FixedRepr:
    spelling = "Field name type optional constraints unique sensitive parts"
    return _v1_repr(spelling, field, parts=tuple(map(_field, field.parts)))


class ChunkDigest:
    """A hash of the chunks as the sources gave them."""

    version: ClassVar[int] = 1

    def __init__(self, start: bytes = b"") -> None:
        self._hash = hashlib.sha256(start)

    def add(self, chunk: Chunk, outputs: Sequence[Output]) -> None:
        table = chunk.table
        for index, field in enumerate(table.schema):
            if is_mixed(field) or is_provisional(field):  # Version 1 had no such marks.
                table = table.set_column(index, field.remove_metadata(), table[index])
        self.merge(hashlib.sha256(serialize(table)).digest())

    def merge(self, value: bytes) -> None:
        self._hash.update(value)

    def value(self) -> bytes:
        return self._hash.digest()
