"""The spelling of paths, and matching them against globs."""

from fnmatch import fnmatchcase


class ExactPath(str):
    """The path of a listed object. It is not normalised, since a key may contain `//` or `/./`."""

    __slots__ = ()


def segments(key: str) -> list[str]:
    """Split a key as a local path is split: `a//b` and `a/./b` are the same as `a/b`."""
    return [part for part in key.split("/") if part not in ("", ".")]


def matches(parts: list[str], pattern: list[str]) -> bool:
    """As a local glob: `**` goes down folders, and nothing hidden is matched by a wildcard."""
    if not parts or not pattern:
        return not parts and pattern in ([], ["**"])
    visible = not parts[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        return matches(parts, pattern[1:]) or (visible and matches(parts[1:], pattern))
    return visible and fnmatchcase(parts[0], pattern[0]) and matches(parts[1:], pattern[1:])
