"""The protocol of component validators."""

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class ComponentConfigValidator(Protocol):
    """Checks one block of a configuration."""

    def validate(self, config: Any, path: str) -> list[str]:
        """One message for each mistake in `config`, which stands at `path` in the document."""
