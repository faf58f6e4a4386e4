"""Combining the marks of several streams into one."""

from collections.abc import Iterable

from etlrelay.plugins import Mark


class StreamMarks:
    """The last mark of each endless source, with the source's id before each partition's name."""

    def __init__(self) -> None:
        self._marks: dict[str, Mark] = {}
        self._latest = ""

    def note(self, source: str, mark: Mark | None) -> None:
        """Record a source's mark. A source with no marks, or no partitions, has one partition."""
        mark = mark or Mark()
        active = frozenset(f"{source}/{partition}" for partition in mark.active)
        waiting = frozenset(f"{source}/{partition}" for partition in mark.waiting)
        self._latest = f"{source}/{mark.partition or ''}"
        self._marks[source] = Mark(None, self._latest, active, waiting)

    def over(self, sources: Iterable[str]) -> Mark:
        """One mark for the latest chunk, over all `sources`. One with no mark yet is waited for."""
        marks = [self._marks.get(name, Mark(active=frozenset([f"{name}/"]))) for name in sources]
        active = frozenset[str]().union(*(mark.active for mark in marks))
        waiting = frozenset[str]().union(*(mark.waiting for mark in marks))
        return Mark(None, self._latest, active, waiting)
