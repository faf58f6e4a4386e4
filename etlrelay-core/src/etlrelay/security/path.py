"""Keeping paths inside a base folder."""

from pathlib import Path


class PathValidationError(Exception):
    """A path is outside the base folder."""


class PathValidator:
    """Confines paths to `base_path`, by default the working directory.

    Links and `..` are resolved first. Another process can still change a link after the check.
    """

    def __init__(self, base_path: Path | None = None) -> None:
        self.base_path = Path(base_path or Path.cwd()).resolve()
        """The absolute folder that no path may leave."""

    def validate(self, path: Path | str) -> Path:
        """The absolute form of `path`, which need not exist."""
        resolved = (self.base_path / path).resolve()
        if not resolved.is_relative_to(self.base_path):
            raise PathValidationError(
                f"{path} is outside the base directory {self.base_path}; "
                "to reach it, give the storage a base_path that contains it"
            )
        return resolved
