"""A Flow class under a profile, as the loader takes it."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, no_such, suggestion
from etlrelay.parameters import REFERENCE
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay.types import type_name
from etlrelay_flow.arguments import PROJECT_FILE, project_folder
from etlrelay_flow.findings import Findings, Place, Severity
from etlrelay_flow.loading.importing import ImportProblemError, import_object
from etlrelay_flow.loading.project import (
    Declaration,
    Project,
    load_project,
)
from etlrelay_flow.plan import Plan
from etlrelay_flow.typed.callbacks import Callback, call_back
from etlrelay_flow.typed.profile import Profile, added_assets, as_texts, declared_assets
from etlrelay_flow.typed.source import PythonDocument

_TYPED = (bool, int, float, Decimal, date, time)


@dataclass(frozen=True)
class FlowDocument(PythonDocument):
    """A `CompiledFlow`. Its assets are bound by a Profile, or else by the project file."""

    key: str = ""
    """The key that the flow's state is kept under."""
    assets: Mapping[str, str | None] = field(default_factory=dict)
    """The name of each asset's contract."""
    profile: Profile | None = None
    callbacks: Sequence[Callback] = ()
    module: str | None = None
    """From the command line: where to look for a profile."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The values that a call has given. One that is used needs no declaration."""
    stood_in: Collection[str] = ()
    """The assets that need no binding, since a call gives or captures their rows."""

    def home(self) -> tuple[Path, str, Path | None]:
        file = Path(self.spots[()].file)  # A notebook's cell has none.
        project = self.base if self.profile else project_folder(self.base)
        return project, self.key, file.resolve() if file.is_file() else None

    def with_profile(self, request: Request) -> Request:
        return request if self.module is None else _find_profile(request, self)

    def has_callbacks(self) -> bool:
        return bool(self.callbacks)

    def call_back(
        self, plan: Plan, diagnostics: Sequence[Diagnostic], attempt: int, session: Session
    ) -> None:
        call_back(self.callbacks, plan, diagnostics, attempt, session)

    def without_callbacks(self) -> Self:
        return replace(self, callbacks=())

    def project(self, profile: str | None, findings: Findings, *, to_run: bool) -> Project:
        if self.profile is None:
            project = load_project(self, profile, findings)
        else:
            params, contracts = self._section("params"), self._section("contracts")
            bound = declared_assets(self.profile, self.base)
            backend = Declaration(self.profile.backend, Place(self))
            project = Project(params, contracts, bound, self.profile.dataframe_engine, backend)
            values = as_texts(self.profile.params).items()
            project = replace(project, values={n: Declaration(v, Place(self)) for n, v in values})
            for name in sorted(added_assets(self.profile) - self.assets.keys()):
                message = no_such("asset", name, self.assets, "with_bindings: this flow has no")
                severity: Severity = "error" if suggestion(name, self.assets) else "warning"
                findings.add(bound[name].place, message, "unknown-name", severity)
        datasets = dict(project.datasets)  # A step such as fetch may name one that is no asset.
        for name, contract in self.assets.items():
            own = Declaration({}, Place(self, ("datasets", name)), unbound=True)
            declared = project.datasets.get(name, own)
            is_missing = declared.unbound and name not in self.stood_in
            if is_missing and self.profile is not None:
                spare = [dataset for dataset in project.datasets if dataset not in self.assets]
                hint = suggestion(name, spare).replace("did you mean", "is it the one called")
                message = f'profile "{self.profile.name}" does not bind the asset "{name}"{hint}'
                findings.add(own.place, message, "unknown-name")
            elif is_missing and to_run:
                message = f'the asset "{name}" is not bound; give a profile, as in --profile NAME'
                findings.add(own.place, message, "unknown-name")
            if isinstance(declared.value, Mapping) and contract is not None:
                declared = replace(declared, value={**declared.value, "contract": contract})
            datasets[name] = declared
        used = REFERENCE.findall(str([self.data["flows"], [d.value for d in datasets.values()]]))
        implied = {
            name: Declaration(_type_of(value), Place(self))
            for name, value in {
                **(self.profile.params if self.profile else {}),
                **self.params,
            }.items()
            if name in used
        }
        return replace(project, datasets=datasets, params={**implied, **project.params})

    def _section(self, key: str) -> dict[str, Declaration]:
        declared = self.data.get(key, {}).items()
        return {name: Declaration(value, Place(self, (key, name))) for name, value in declared}


def _type_of(value: object) -> str:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return "decimal(38,0)"
    return type_name(pa.scalar(value).type) if isinstance(value, _TYPED) else "text"


def _find_profile(request: Request, document: FlowDocument) -> Request:
    """Find `--profile`: `module:name`, or a Profile in the flow's module; by default its only one.

    Any other name is left to the project file.
    """
    wanted, values = request.profile, vars(sys.modules[str(document.module)]).values()
    profiles = {profile.name: profile for profile in values if isinstance(profile, Profile)}
    if wanted is not None and ":" in wanted:
        if not isinstance(chosen := import_named(wanted), Profile):
            raise unknown_name("this is not an etlrelay_flow.Profile", wanted)
    elif wanted is None and len(profiles) == 1:
        [chosen] = profiles.values()
    elif wanted in profiles:
        chosen = profiles[str(wanted)]
    elif wanted is None or (project_folder(Path()) / PROJECT_FILE).is_file():
        return request
    else:
        message = no_such("profile", wanted, profiles, f"{document.module} has no")
        message += "; one in another module is given as module:name"
        raise unknown_name(message, document.file)
    base = Path(chosen.base_path or "").resolve()
    bound = replace(document, profile=chosen, base=base, module=None)
    return replace(request, document=bound, profile=chosen.name)


def import_named(reference: str) -> object:
    """Import `module:name`; CommandError if that fails."""
    try:
        return import_object(reference, Path())
    except ImportProblemError as error:
        raise unknown_name(str(error), reference) from error


def unknown_name(message: str, file: str) -> CommandError:
    """The error for a class or a profile that cannot be found."""
    return CommandError(ExitStatus.CONFIGURATION, Diagnostic(message, "unknown-name", file=file))
