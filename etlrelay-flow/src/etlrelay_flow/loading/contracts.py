"""A pipeline's contracts: written in it, kept in files of their own, or made as classes."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from etlrelay.contracts import Contract
from etlrelay.diagnostics import CommandError
from etlrelay.documents import read_document
from etlrelay.plugins import PluginError, Plugins
from etlrelay_arrow.contracts import parse_contracts
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading.importing import REFERENCE, ImportProblemError, import_object
from etlrelay_flow.loading.project import Declaration, Project

_FILE = re.compile(r"(.+\.(?:ya?ml|json))(?:#(.+))?", re.IGNORECASE)


def load_contracts(project: Project, plugins: Plugins, findings: Findings) -> dict[str, Contract]:
    """The contracts by name. One given as a file or a class in a dataset is named by that text."""
    declared = dict(project.contracts)
    for dataset in project.datasets.values():
        name = dataset.value.get("contract") if isinstance(dataset.value, Mapping) else None
        if isinstance(name, str) and _is_elsewhere(name):
            declared.setdefault(name, Declaration(name, dataset.home("contract").at("contract")))
    specs = {}
    for name, declaration in declared.items():
        specs[name] = value = declaration.value
        if isinstance(value, str) and _is_elsewhere(value):
            found = _fetch(value, declaration.place, plugins, findings) or Contract(name, ())
            specs[name] = found if name == value else replace(found, name=name)
    contracts, problems = parse_contracts(specs)
    for problem in problems:
        place = declared[str(problem.path[0])].place
        findings.problem(place, replace(problem, path=problem.path[1:]))
    if any(isinstance(spec, Contract) and not spec.fields for spec in specs.values()):
        raise findings.failure()
    return contracts


def _is_elsewhere(text: str) -> bool:
    return bool(_FILE.fullmatch(text) or REFERENCE.fullmatch(text))


def _fetch(text: str, place: Place, plugins: Plugins, findings: Findings) -> Contract | None:
    assert place.document is not None
    try:
        if file := _FILE.fullmatch(text):
            standard = plugins.provided("contract format", "odcs")
            path = os.path.relpath(place.document.folder / file[1])
            document = read_document(path, modern=True)
            contract: Contract | None = standard.read_contract(Place(document), file[2], findings)
            return contract
        found = import_object(text, place.document.folder)
        declared = getattr(found, "__contract__", None)
        if isinstance(found, type) and isinstance(declared, Contract):
            return declared
        findings.add(place, f"{text} is not a DataContract")
    except PluginError as error:
        findings.add(place, str(error), error.code)
    except ImportProblemError as error:
        findings.add(place, str(error), "unknown-name")
    except CommandError as error:
        findings.diagnostics += error.diagnostics
    return None
