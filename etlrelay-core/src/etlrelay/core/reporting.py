"""Optional abilities that make a component's failures easier to read."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Describes(Protocol):
    """A component that can say what it is attached to."""

    def describe(self) -> str:
        """A few words with no secret in them, such as a path or a table's name."""
        ...


@runtime_checkable
class ExplainsErrors(Protocol):
    """A component whose library raises errors that are unfit to print as they are."""

    def explain(self, error: BaseException) -> str | None:
        """The text to print for `error`, or None to print its own message."""
        ...
