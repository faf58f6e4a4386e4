"""What a FILE argument stands for. Every command imports this, so it needs nothing heavy."""

import re
from pathlib import Path

PROJECT_FILE = "etlrelay.yaml"
STATE_FOLDER = ".etlrelay"


def names_a_class(name: str) -> bool:
    """Whether a FILE argument is `module:FlowClass`."""
    return bool(re.fullmatch(r"[^:]+:\w+", name)) and not Path(name).exists()


def project_folder(start: Path) -> Path:
    """The nearest folder at or above `start` with a project file, or else `start` itself."""
    start = start.resolve()
    folders = (start, *start.parents)
    return next((folder for folder in folders if (folder / PROJECT_FILE).is_file()), start)
