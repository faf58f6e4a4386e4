"""Optional protocols that make a component's errors easier to read."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Describes(Protocol):
    """A component that can name what it reads or writes, for error messages."""

    def describe(self) -> str:
        """A short label with no secrets in it, such as a path or a table name."""


@runtime_checkable
class ExplainsErrors(Protocol):
    """A component that rewords its library's exceptions before they are printed."""

    def explain(self, error: BaseException) -> str | None:
        """The text to print for `error`, or None to print its own message."""
