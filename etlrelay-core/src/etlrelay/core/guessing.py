"""Optional abilities that let a run take a shortcut, and start over if it leads nowhere.

Typing a CSV file safely takes a pass of its own. Where a failed attempt leaves no trace, it is
faster to assume that the top of the file is typical and to check that on the way.
"""

from collections.abc import Callable
from typing import Protocol, Self, runtime_checkable


@runtime_checkable
class Guesses(Protocol):
    """A source or reader with a faster way to read that may fail where the usual way does not."""

    def guessing(self, announce: Callable[[], None]) -> Self:
        """A twin that either gives the same rows and types or raises.

        It calls `announce` if it does guess, which it may only do on input that can be read again.
        """
        ...


@runtime_checkable
class Repeatable(Protocol):
    """A processor or sink that can say whether it may be run a second time after a failure."""

    @property
    def repeatable(self) -> bool:
        """True if a run that fails leaves nothing behind, in the component or outside it."""
        ...
