"""Writing all of a pipeline's contracts into a folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from etlrelay.contracts import Contract
from etlrelay.plugins import Interface
from etlrelay_flow.plans import FROM, READ, WRITE, CheckedPlan, kebab
from etlrelay_lineage.standards.dpcs import dpcs
from etlrelay_lineage.standards.dtcs import dtcs, identifier
from etlrelay_lineage.standards.fields import contract_for
from etlrelay_lineage.standards.odcs_writing import INFERRED, odcs


def write_contracts(checked: CheckedPlan, folder: Path) -> list[Path]:
    """Write the files, and remove those of an earlier export that nothing refers to any more."""
    documents, before = _Export(checked).documents, _referenced_files(folder)
    for file in (folder / name for name in documents if not name.startswith("pipelines/")):
        if file.exists() and file not in before:
            message = f"{file} is not from an export; move it, or choose another folder"
            raise FileExistsError(message)
    for name, document in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
        (folder / name).write_text(text, encoding="utf-8")
    for stale in before - _referenced_files(folder):
        stale.unlink(missing_ok=True)
    return [folder / name for name in documents]


class _Export:
    def __init__(self, checked: CheckedPlan) -> None:
        self.documents: dict[str, dict[str, Any]] = {}
        self._files: dict[str, str] = {}
        self._ids: dict[int, str] = {}
        plan, data = checked.plan, dict(_dataset_contracts(checked))
        interfaces = {node.id: node.interface for node in plan.nodes if node.interface}
        ports = (side for spec in interfaces.values() for side in (spec.inputs, spec.outputs))
        self._contracts = [*checked.context.contracts.values(), *data.values()]
        self._contracts += [contract for side in ports for contract in side.values()]
        undeclared = (dataset for dataset in plan.datasets(WRITE) if dataset.contract is None)
        inferred = {id(data[dataset.id]) for dataset in undeclared}
        for contract in self._contracts:
            document = odcs(contract) | ({"tags": [INFERRED]} if id(contract) in inferred else {})
            self._ids[id(contract)] = self._add("data", "odcs", contract.name, document)
        steps = {
            step: self._transformation(spec, {name: list(spec.inputs) for name in spec.outputs})
            for step, spec in interfaces.items()
        }
        # The steps that have no interface of their own are described together, as one.
        processing = (node for node in plan.nodes if node.kind not in (READ, WRITE, FROM))
        plain = [node for node in processing if not node.interface]
        read, written = (
            {dataset.id: data[dataset.id] for dataset in plan.datasets(k)} for k in (READ, WRITE)
        )
        if written and (plain or not interfaces):
            feeds = {name: sorted(plan.sources_of(name)) for name in written}
            whole = self._transformation(Interface(plan.name, "1.0.0", read, written), feeds)
            steps |= {node.id: whole for node in plain}
        datasets = {name: self._ids[id(contract)] for name, contract in data.items()}
        self._add("pipelines", "dpcs", plan.name, dpcs(plan, datasets, steps, dict(self._files)))

    def _transformation(self, interface: Interface, feeds: dict[str, list[str]]) -> str:
        document = dtcs(interface, feeds, self._ids)
        return self._add("transformations", "dtcs", interface.name, document)

    def _add(self, folder: str, standard: str, name: str, document: dict[str, Any]) -> str:
        """Add a document and return its id. Different documents of one name are numbered."""
        stem = kebab(name) or "unnamed"
        for numbered in (f"{stem}-{n}" if n > 1 else stem for n in range(1, len(self._files) + 2)):
            file = f"{folder}/{numbered}.{standard}.yaml"
            own = document | {"id": identifier(numbered)}
            if self.documents.setdefault(file, own) == own:
                break
        reference = identifier(numbered if standard == "odcs" else f"{numbered}-{standard}")
        self._files[reference] = file
        return reference


def _dataset_contracts(checked: CheckedPlan) -> Iterator[tuple[str, Contract]]:
    for node in checked.plan.nodes:
        if node.dataset is not None:
            shape = checked.shapes.get(node.edge)
            known = contract_for(node.dataset.id, shape.schema if shape else None)
            yield node.dataset.id, node.dataset.contract or known


def _referenced_files(folder: Path) -> set[Path]:
    found = set()
    for file in folder.glob("pipelines/*.dpcs.yaml"):
        with suppress(yaml.YAMLError, LookupError, TypeError, ValueError):
            for reference in yaml.safe_load(file.read_bytes())["contractReferences"]:
                found.add((file.parent / reference["location"]).resolve())
    ours = [*folder.glob("data/*.odcs.yaml"), *folder.glob("transformations/*.dtcs.yaml")]
    return {path for path in ours if path.resolve() in found}


class _Dumper(yaml.SafeDumper):
    """Writes no anchors, and quotes text that YAML 1.2 would take for a number."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = '"' if data[:1] in tuple("0123456789+-.") else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
