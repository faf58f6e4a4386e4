"""Which pipeline saved something, and whether that pipeline is still there."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Standing = Literal["same", "profile", "present", "gone"]
"""Of another name's owner: this very pipeline, this one under another profile, another that still
exists, or one that does not."""

CHANGES = "+changes"
"""After a table's name, it stands for the outputs that append the changes of its log."""
_PROFILE, _TABLE = " --profile ", " --only "


def pipeline_name(key: str, profile: str | None, table: str | None = None) -> str:
    """The name that a pipeline's positions are stored under."""
    name = key if profile is None else f"{key}{_PROFILE}{profile}"
    return name if table is None else f"{name}{_TABLE}{table}"


def split_name(name: str) -> tuple[str, str | None]:
    """Split a `pipeline_name` into the key and the profile."""
    key, marked, profile = name.partition(_TABLE)[0].partition(_PROFILE)
    return key, profile if marked else None


def class_in(key: str) -> str | None:
    """The name of the Flow class, if the key is not the path of a YAML file."""
    return found[1] if (found := re.fullmatch(r"[^/]+:(\w+)", key)) else None


@dataclass(frozen=True)
class Owner:
    """A pipeline under one profile. Its paths are absolute, and empty where they are unknown."""

    name: str
    file: str = ""
    """A class in a notebook has none."""
    project: str = ""
    state: str = ""
    """Its state folder."""

    def standing(self, other: "Owner") -> Standing:
        """How `other` relates to this pipeline."""
        (key, profile), (theirs, their_profile) = split_name(self.name), split_name(other.name)
        flow = class_in(theirs)
        same_file = bool(other.file) and other.file == self.file and flow == class_in(key)
        if profile != their_profile and (same_file or key == theirs):
            return "profile"
        tables = {name.partition(_TABLE)[2] for name in (self.name, other.name)}
        if (same_file or key == theirs) and len(tables) > 1:
            # If one of the two has no table, the file has gained or lost its `tables`.
            return "present" if all(tables) else "gone"
        if same_file and flow is None:  # One class may be run on many folders.
            return "same"
        if flow is not None:
            return "present" if not other.file or _defines(Path(other.file), flow) else "gone"
        # Its project may have been moved since, or be unknown.
        folders = [self.project] if other.file else Path(self.file or self.project).parents
        files = {Path(other.file), *(Path(folder, theirs) for folder in folders)}
        return "present" if any(map(os.path.isfile, files - {Path(self.file)})) else "gone"


def _defines(file: Path, flow: str) -> bool:
    with suppress(OSError):
        return bool(re.search(rb"class\s+%b\b" % flow.encode(), file.read_bytes()))
    return False
