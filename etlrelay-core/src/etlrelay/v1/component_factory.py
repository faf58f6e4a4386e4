"""The protocol of component factories."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeVar, runtime_checkable

ComponentT_co = TypeVar("ComponentT_co", covariant=True)


@runtime_checkable
class ComponentFactory(Protocol[ComponentT_co]):
    """Makes one type of component."""

    def build(self, config: Mapping[str, Any]) -> ComponentT_co:
        """Make a component from a block that its validator has passed."""
