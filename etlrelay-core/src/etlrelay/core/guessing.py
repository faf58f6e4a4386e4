"""Optional protocols that let a run guess column types, and restart if a guess was wrong.

Inferring a CSV file's types safely takes an extra pass. If a failed attempt leaves nothing behind,
it is faster to infer them from the top of the file and to check them while reading.
"""

from collections.abc import Callable
from typing import Protocol, Self, runtime_checkable


@runtime_checkable
class Guesses(Protocol):
    """A source or reader with a faster way to read that may fail where the usual way does not."""

    def guessing(self, announce: Callable[[], None]) -> Self:
        """Return a faster copy that either gives the same rows and types or raises.

        The copy calls `announce` if it guesses. It may guess only on input that can be read again.
        """


@runtime_checkable
class Repeatable(Protocol):
    """A processor or sink that can say whether it may be run a second time after a failure."""

    @property
    def repeatable(self) -> bool:
        """True if a run that fails leaves nothing behind, in the component or outside it."""
