"""A pipeline file together with its project file, and the profile that was chosen."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import no_such, suggestion
from etlrelay.documents import Document, read_document
from etlrelay.plugins import must_be
from etlrelay_flow.arguments import PROJECT_FILE, project_folder
from etlrelay_flow.findings import Findings, Place, looks_like_a_connection

_SHARED = ("params", "contracts", "datasets", "profiles", "steps")
_SETTINGS = ("memory_limit", "checkpoint_every", "checkpoint_rows")
_PIPELINE_KEYS = ("version", "name", "flows", *_SETTINGS, "tests", *_SHARED)
_PROFILE_KEYS = ("datasets", "params", "dataframe_engine", "backend")
_PROJECT_KEYS = ("version", "jobs", *_SHARED)


@dataclass(frozen=True)
class Declaration:
    """The value of one id, and the place of each key that a profile has changed."""

    value: Any
    """As it is written, with the profile applied."""
    place: Place
    """Where it is written."""
    overridden: Mapping[str, Place] = field(default_factory=dict)
    """By key, the place in the profile that has changed it."""
    unbound: bool = False
    """Whether it is a class's asset that no profile binds. It can be checked, but not run."""

    def home(self, key: object) -> Place:
        """The place of the mapping that gave `key`."""
        return self.overridden.get(str(key), self.place)


@dataclass(frozen=True)
class Project:
    """The parameters, contracts, datasets and named steps that a pipeline can refer to."""

    params: Mapping[str, Declaration]
    contracts: Mapping[str, Declaration]
    datasets: Mapping[str, Declaration]
    dataframe_engine: str | None = None
    backend: Declaration | None = None
    steps: Mapping[str, Declaration] = field(default_factory=dict)
    values: Mapping[str, Declaration] = field(default_factory=dict)
    """The parameters that the profile sets, each as text."""


def load_project(document: Document, profile: str | None, findings: Findings) -> Project:
    """Gather the declarations of both files, and apply `profile` to the datasets."""
    documents = [document]
    check_keys(document.data, _PIPELINE_KEYS, Place(document), findings)
    file = project_folder(document.folder) / PROJECT_FILE
    if file.is_file() and file != Path(document.file).resolve():
        shown = str(file) if Path(document.file).is_absolute() else os.path.relpath(file)
        documents.insert(0, read_document(shown, modern=True))
        check_keys(documents[0].data, _PROJECT_KEYS, Place(documents[0]), findings)
    sections = (_section(key, documents, findings) for key in _SHARED)
    params, contracts, datasets, profiles, steps = sections
    if profile not in profiles:
        if profile is not None:
            findings.unknown(Place(document), "profile", profile, profiles)
        return Project(params, contracts, datasets, steps=steps)
    chosen = profiles[str(profile)]
    settings = entries(chosen.value, chosen.place, findings)
    datasets |= _overrides(settings, chosen, datasets, document, findings)
    if not isinstance(engine := settings.get("dataframe_engine"), str | None):
        findings.add(chosen.place.at("dataframe_engine"), f"this {must_be('text', engine)}")
        engine = None
    backend = Declaration(settings.get("backend", {}), chosen.place.at("backend"))
    values = dict(_values(settings, chosen.place.at("params"), params, document, findings))
    return Project(params, contracts, datasets, engine, backend, steps, values)


def entries(value: object, place: Place, findings: Findings) -> dict[str, Any]:
    """The entries of the mapping `value` whose keys are valid names. Others are reported."""
    if not isinstance(value, Mapping):
        findings.add(place, f"{place.path[-1]}: {must_be('a mapping', value)}")
        return {}
    named = {}
    for key, item in value.items():
        if not isinstance(key, str):
            findings.add(place.at(key), f"this key {must_be('text', key)}", in_key=True)
        elif looks_like_a_connection(key):
            findings.add(place.at(key), "a name cannot hold ://, @ or =", in_key=True)
        else:
            named[key] = item
    return named


def check_keys(
    mapping: Mapping[str, Any], allowed: Iterable[str], place: Place, findings: Findings
) -> None:
    """Note each key of `mapping` that is not `allowed`."""
    for key in mapping:
        if key not in allowed:
            findings.add(place.at(key), no_such("key", key, allowed), in_key=True)


def _section(key: str, documents: list[Document], findings: Findings) -> dict[str, Declaration]:
    declared: dict[str, Declaration] = {}
    for document in documents:
        section = Place(document, (key,))
        if document.data.get(key) is None:
            continue
        for name, value in entries(document.data[key], section, findings).items():
            if name in declared:
                first = f"{documents[0].file}:{declared[name].place.line}"
                findings.add(section.at(name), f'"{name}" is declared in {first} too', in_key=True)
            declared[name] = Declaration(value, section.at(name))
    return declared


def _values(
    settings: Mapping[str, Any],
    section: Place,
    params: Mapping[str, Declaration],
    pipeline: Document,
    findings: Findings,
) -> Iterator[tuple[str, Declaration]]:
    for name, value in entries(settings.get("params", {}), section, findings).items():
        place = section.at(name)
        if name not in params:
            _report_stray("parameter", name, params, place, pipeline, findings)
        elif value is None or isinstance(value, Mapping | list):
            findings.add(place, f"{name}: {must_be('a single value', value)}")
        elif place.document is not None:
            yield name, Declaration(place.document.written(place.path) or str(value), place)


def _report_stray(
    what: str, name: str, known: Iterable[str], place: Place, pipeline: Document, findings: Findings
) -> None:
    """A project's profile may speak of the datasets and parameters of its other pipelines."""
    if place.document is pipeline or suggestion(name, known):
        findings.add(place, no_such(what, name, known, "no"), "unknown-name", in_key=True)


def _overrides(
    settings: Mapping[str, Any],
    profile: Declaration,
    datasets: Mapping[str, Declaration],
    pipeline: Document,
    findings: Findings,
) -> dict[str, Declaration]:
    changed = {}
    check_keys(settings, _PROFILE_KEYS, profile.place, findings)
    section = profile.place.at("datasets")
    for name, value in entries(settings.get("datasets", {}), section, findings).items():
        place = section.at(name)
        if name not in datasets:
            _report_stray("dataset", name, datasets, place, pipeline, findings)
            continue
        old, new = datasets[name], entries(value, place, findings)
        before = old.value if isinstance(old.value, Mapping) else {}
        if "type" in new:
            kept = {key: before[key] for key in ("contract",) if key in before and key not in new}
            changed[name] = Declaration(kept | new, place, dict.fromkeys(kept, old.place))
        else:
            changed[name] = Declaration({**before, **new}, old.place, dict.fromkeys(new, place))
    return changed
