"""Profiles, which bind a flow's assets to systems."""

import os
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from etlrelay_flow.findings import Place
from etlrelay_flow.loading.project import Declaration
from etlrelay_flow.typed.source import PythonDocument, Spot


@dataclass(frozen=True)
class Profile:
    """Where a flow's assets are, and which implementations run."""

    name: str
    """State is kept apart for each name."""
    _: KW_ONLY
    dataframe_engine: str | None = None
    """With none, each transformation runs its first implementation."""
    assets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each asset, like a dataset in YAML but with no `contract`. A path may be absolute."""
    base_path: str | os.PathLike[str] | None = None
    """Where relative paths start and the state is kept; by default the working directory."""
    backend: str | Mapping[str, Any] = "local"
    """As in a YAML profile."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The values of parameters, unless a run is given others."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spot", Spot.of_caller())

    def with_bindings(self, assets: Mapping[str, Mapping[str, Any]]) -> Self:
        """A copy. A binding with a `type` replaces the asset's; one without changes its keys."""
        changed = {
            name: binding if "type" in binding else {**self.assets.get(name, {}), **binding}
            for name, binding in assets.items()
        }
        copy = replace(self, assets={**self.assets, **changed})
        vars(copy)["_added"] = {*added_assets(self), *(assets.keys() - self.assets.keys())}
        return copy


def as_texts(params: Mapping[str, Any] | None) -> dict[str, str]:
    """The values as they would be typed."""
    if not isinstance(params, Mapping | None):
        raise TypeError("params is a dict that has the value under each parameter's name")
    given = [(name, value) for name, value in (params or {}).items() if value is not None]
    for name, value in given:
        if isinstance(value, Collection) and not isinstance(value, str):
            raise TypeError(f"params: {name} has to be a single value, not {type(value).__name__}")
    return {n: str(value).lower() if isinstance(value, bool) else str(value) for n, value in given}


def added_assets(profile: Profile) -> set[str]:
    """The names of the assets that `with_bindings` has added, which may be typos."""
    return set(vars(profile).get("_added", ()))


def declared_assets(profile: Profile, base: Path) -> dict[str, Declaration]:
    """The profile's assets as YAML's datasets, placed where it was made."""
    spot: Spot = vars(profile)["_spot"]
    document = PythonDocument(*PythonDocument.parts({}, spot), {(): spot}, base)
    return {
        name: Declaration(_reachable(_plain(binding)), Place(document, ("datasets", name)))
        for name, binding in profile.assets.items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _reachable(binding: Any) -> Any:
    """Give a file with an absolute path a local storage at its root, so that it can be reached."""
    if not isinstance(binding, dict) or binding.get("type") != "file" or "storage" in binding:
        return binding
    anchor = Path(str(binding.get("path"))).anchor
    return binding | {"storage": {"type": "local", "base_path": anchor}} if anchor else binding
