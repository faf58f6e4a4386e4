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
    """Write the files. Those that only an earlier export of this pipeline refers to are removed."""
    documents, before = _Export(checked).documents, _referred_to(folder)
    for file in (folder / name for name in documents if not name.startswith("pipelines/")):
        if file.exists() and file not in before:
            raise FileExistsError(
                f"{file} is not from an export; move it, or choose another folder"
            )
    for name, document in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
        (folder / name).write_text(text, encoding="utf-8")
    for stale in before - _referred_to(folder):
        stale.unlink(missing_ok=True)
    return [folder / name for name in documents]


class _Export:
    def __init__(self, checked: CheckedPlan) -> None:
        self.documents: dict[str, dict[str, Any]] = {}
        self._files: dict[str, str] = {}
        self._ids: dict[int, str] = {}
        plan, data = checked.plan, dict(_of_datasets(checked))
        interfaces = {node.id: node.interface for node in plan.nodes if node.interface}
        ports = (
            side
            for interface in interfaces.values()
            for side in (interface.inputs, interface.outputs)
        )
        self._contracts = [*checked.context.contracts.values(), *data.values()]
        self._contracts += [contract for side in ports for contract in side.values()]
        inferred = {
            id(data[dataset.id]) for dataset in plan.datasets(WRITE) if dataset.contract is None
        }
        for contract in self._contracts:
            document = odcs(contract) | ({"tags": [INFERRED]} if id(contract) in inferred else {})
            self._ids[id(contract)] = self._add("data", "odcs", contract.name, document)
        steps = {
            step: self._transformation(one, {name: list(one.inputs) for name in one.outputs})
            for step, one in interfaces.items()
        }
        # The steps that have no interface of their own are described together, as one.
        plain = [
            one for one in plan.nodes if one.kind not in (READ, WRITE, FROM) and not one.interface
        ]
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
        """Give the id that the pipeline knows it by. What shares only a name gets a number."""
        stem = kebab(name) or "unnamed"
        for numbered in (f"{stem}-{n}" if n > 1 else stem for n in range(1, len(self._files) + 2)):
            file, own = (
                f"{folder}/{numbered}.{standard}.yaml",
                document | {"id": identifier(numbered)},
            )
            if self.documents.setdefault(file, own) == own:
                break
        reference = identifier(numbered if standard == "odcs" else f"{numbered}-{standard}")
        self._files[reference] = file
        return reference


def _of_datasets(checked: CheckedPlan) -> Iterator[tuple[str, Contract]]:
    for node in checked.plan.nodes:
        if node.dataset is not None:
            shape = checked.shapes.get(node.edge)
            known = contract_for(node.dataset.id, shape.schema if shape else None)
            yield node.dataset.id, node.dataset.contract or known


def _referred_to(folder: Path) -> set[Path]:
    found = set()
    for file in folder.glob("pipelines/*.dpcs.yaml"):
        with suppress(yaml.YAMLError, LookupError, TypeError, ValueError):
            for one in yaml.safe_load(file.read_bytes())["contractReferences"]:
                found.add((file.parent / one["location"]).resolve())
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
