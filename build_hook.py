"""The build hook of the distributions that require others of this checkout by their paths.

No index has them, so only a path lets `pip install ./etlrelay-core` bring what core needs. But a
path is of no use in a wheel for another machine, and pip takes it for a rival of an editable
install, or of a git URL, of the same folder.
"""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BY_PATH = re.compile(r"(?P<name>etlrelay-\w+)(?P<extras>\[.*\])? ?@ ?file:\S+")


class PathRequirements(BuildHookInterface):
    """Each of those distributions links to this file."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = self.metadata.core
        if version == "editable" and project.name == "etlrelay-core":
            self._stand_in_for(self._drop_paths())
        elif version == "editable" or self._is_pips_clone():
            if project.name not in ("etlrelay-core", "etlrelay-suite"):
                self._drop_paths()
        elif not self._is_for_an_installer():
            pin = rf"\g<name>\g<extras>=={self.metadata.version}"
            for required in (project.dependencies, *project.optional_dependencies.values()):
                required[:] = [BY_PATH.sub(pin, requirement) for requirement in required]

    def _drop_paths(self) -> list[str]:
        """Gives the names of the distributions that are no longer required."""
        required = self.metadata.core.dependencies
        names = [found["name"] for found in map(BY_PATH.match, required) if found]
        required[:] = [requirement for requirement in required if not BY_PATH.match(requirement)]
        return names

    def _stand_in_for(self, names: list[str]) -> None:
        """Take on their entry points. `dev-mode-dirs` puts their code on the path."""
        for name in names:
            other = tomllib.loads(Path(self.root, "..", name, "pyproject.toml").read_text())
            for group, points in other["project"]["entry-points"].items():
                self.metadata.core.entry_points.setdefault(group, {}).update(points)

    def _is_pips_clone(self) -> bool:
        clone = Path(self.root).parent
        is_temporary = any(folder.name.startswith("pip-") for folder in (clone, clone.parent))
        return is_temporary and (clone / ".git").exists()

    def _is_for_an_installer(self) -> bool:
        """pip sets this variable, and uv builds into its cache."""
        folders = Path(self.directory).resolve().parents
        in_a_cache = any((folder / "CACHEDIR.TAG").exists() for folder in folders)
        return in_a_cache or "PIP_BUILD_TRACKER" in os.environ
