"""The hashes by which a retry of an interrupted run is told from a new load.

They are stored, and a retry may come after an upgrade. So they follow only what the user declared
and the rows that were read, and never the names or the defaults in our code.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.parameters import REFERENCE
from etlrelay.plugins import Interface
from etlrelay.types import type_name
from etlrelay_flow.plan import READ, Dataset, Node, Plan
from etlrelay_flow.publishing.retrying import hashes_v1
from etlrelay_flow.publishing.retrying.digest import Digest, RowDigest

VERSION = 2


def hashed(declared: object) -> str:
    """A hash of values as YAML gives them. A class or a function is hashed by its name."""
    text = json.dumps(declared, default=lambda obj: getattr(obj, "__qualname__", None) or str(obj))
    return hashlib.sha256(text.encode()).hexdigest()


def recipe(plan: Plan, dataset: str, version: int = VERSION) -> str:
    """A hash of all that the pipeline says about which rows `dataset` gets."""
    nodes = plan.upstream(dataset)
    if version == 1:
        return hashes_v1.recipe(nodes)
    places = {node.id: index for index, node in enumerate(nodes)}
    steps = [
        (
            node.kind,
            sorted(node.options.items()),
            node.prefix,
            [edge and (places[edge.node], edge.output) for edge in node.inputs.values()],
            node.dataset and _columns(node.dataset),
            _contract(node.contract),
            node.interface and _interface(node.interface),
        )
        for node in nodes
    ]
    return hashed([steps, parameters_in(plan, nodes)])


def parameters_in(plan: Plan, nodes: Iterable[Node]) -> dict[str, str]:
    """The values of the parameters that `nodes` use, other than secret ones."""
    used = set(REFERENCE.findall(str([node.options for node in nodes])))
    return {name: plan.parameters[name] for name in sorted(used & plan.parameters.keys())}


def _columns(dataset: Dataset) -> object:
    fields = sorted((name, field.name, field.format) for name, field in dataset.fields.items())
    return _contract(dataset.contract), fields, dict(dataset.metadata)


def _interface(interface: Interface) -> object:
    ports = (*interface.inputs.items(), *interface.outputs.items())
    return interface.version, [(name, _contract(contract)) for name, contract in ports]


def _contract(contract: Contract | None) -> object:
    return contract and list(map(_field, contract.fields))


def _field(field: Field) -> object:
    flags = {"optional": field.optional, "unique": field.unique, "sensitive": field.sensitive}
    constraints = sorted((name, _plain(value)) for name, value in field.constraints.items())
    set_flags = [name for name, value in flags.items() if value]
    return field.name, type_name(field.type), set_flags, constraints, list(map(_field, field.parts))


def _plain(value: Any) -> Any:
    if isinstance(value, pa.Array):
        return list(map(str, value))
    return getattr(value, "pattern", None) or str(value)


def new_digest(version: int) -> Digest:
    """A new running hash for the rows of one source, or of one part of it."""
    return hashes_v1.ChunkDigest() if version == 1 else RowDigest()


class Fingerprint:
    """A hash of a run's parameters, and of the rows of the sources that it reads whole.

    A source that resumes is left out, since its position keeps it from giving a row twice.
    """

    def __init__(self, plan: Plan, resuming: Collection[str], version: int, backend: str) -> None:
        self._parameters = json.dumps(plan.parameters, sort_keys=True).encode()
        self._backend = backend
        self._old = hashes_v1.ChunkDigest(self._parameters) if version == 1 else None
        self.digests: dict[str, Digest] = {
            dataset.id: self._old or RowDigest()
            for dataset in plan.datasets(READ)
            if self._old or dataset.id not in resuming
        }
        """The running hash of each source whose rows have to be hashed."""

    def value(self, positions: Mapping[str, Any]) -> str:
        """Once all is read: a hash, and then the back end, since each hashes in its own way."""
        if self._old is not None:
            self._old.merge(json.dumps(positions, sort_keys=True).encode())
            hashed = self._old.value()
        else:
            rows = b"".join(digest.value() for digest in self.digests.values())
            hashed = hashlib.sha256(self._parameters + rows).digest()
        return f"{hashed.hex()} {self._backend}".strip()
