"""A build hook for the formats, each of which requires this folder by its path.

pip takes that path for a rival of an editable install, or of a git URL, of the same folder. So a
format that is built for either of those leaves the requirement out.
"""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class FormatHook(BuildHookInterface):
    """Each format links to this file as its `hatch_build.py`."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Before the metadata is written."""
        clone = Path(self.root).parent
        from_git = any(one.name.startswith("pip-") for one in (clone, clone.parent))
        if version == "editable" or (from_git and (clone / ".git").exists()):
            required = self.metadata.core.dependencies
            required[:] = [one for one in required if not one.startswith("etlrelay-localfs")]
