"""Components by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from etlrelay.v1.component_factory import ComponentFactory
from etlrelay.v1.component_validator import ComponentConfigValidator

T = TypeVar("T")


@dataclass(frozen=True)
class ComponentRegistration(Generic[T]):
    """How to check one type of component's options, and how to make it."""

    validator: ComponentConfigValidator
    factory: ComponentFactory[T]


class ComponentRegistry(Generic[T]):
    """A read-only copy of some registrations. A blank name is a ValueError."""

    def __init__(self, registration: Mapping[str, ComponentRegistration[T]]) -> None:
        if not all(name.strip() for name in registration):
            raise ValueError("a component's name must not be empty or only whitespace")
        self._registration = dict(registration)

    def get(self, name: str) -> ComponentRegistration[T]:
        """The registration under `name`; KeyError if there is none."""
        return self._registration[name]

    def names(self) -> tuple[str, ...]:
        return tuple(self._registration)
