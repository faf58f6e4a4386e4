"""A Flow class under a profile, as the loader takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from etlrelay.diagnostics import no_such, suggestion
from etlrelay_flow.findings import Findings, Place, Severity
from etlrelay_flow.loading.project import Declaration, Project, load_project
from etlrelay_flow.typed.callbacks import Callback
from etlrelay_flow.typed.profile import Profile, added_assets, declared_assets
from etlrelay_flow.typed.source import PythonDocument


@dataclass(frozen=True)
class FlowDocument(PythonDocument):
    """Its assets are bound by a Profile, or else by the project file as for YAML."""

    key: str = ""
    """What its state is kept under."""
    assets: Mapping[str, str | None] = field(default_factory=dict)
    """The name of each one's contract."""
    profile: Profile | None = None
    callbacks: Sequence[Callback] = ()
    module: str | None = None
    """From the command line: where to look for a profile."""

    @property
    def source_file(self) -> Path | None:
        """The one that defines the class. A notebook's cell has none."""
        file = Path(self.spots[()].file)
        return file.resolve() if file.is_file() else None

    def project(self, profile: str | None, findings: Findings, *, to_run: bool) -> Project:
        """Its declarations. With no profile, assets need binding only `to_run`."""
        if self.profile is None:
            project = load_project(self, profile, findings)
        else:
            section = Place(self, ("contracts",))
            contracts = {
                n: Declaration(c, section.at(n)) for n, c in self.data["contracts"].items()
            }
            bound = declared_assets(self.profile, self.base)
            backend = Declaration(self.profile.backend, Place(self))
            project = Project({}, contracts, bound, self.profile.dataframe_engine, backend)
            for name in sorted(added_assets(self.profile) - self.assets.keys()):
                message = no_such("asset", name, self.assets, "with_bindings: this flow has no")
                severity: Severity = "error" if suggestion(name, self.assets) else "warning"
                findings.add(bound[name].place, message, "unknown-name", severity)
        datasets = {}
        for name, contract in self.assets.items():
            own = Declaration({}, Place(self, ("datasets", name)), unbound=True)
            declared = project.datasets.get(name, own)
            if declared.unbound and self.profile is not None:
                spare = [one for one in project.datasets if one not in self.assets]
                hint = suggestion(name, spare).replace("did you mean", "is it the one called")
                message = f'profile "{self.profile.name}" does not bind the asset "{name}"{hint}'
                findings.add(own.place, message, "unknown-name")
            elif declared.unbound and to_run:
                message = f'the asset "{name}" is not bound; give a profile, as in --profile NAME'
                findings.add(own.place, message, "unknown-name")
            if isinstance(declared.value, Mapping) and contract is not None:
                declared = replace(declared, value={**declared.value, "contract": contract})
            datasets[name] = declared
        return replace(project, datasets=datasets)
