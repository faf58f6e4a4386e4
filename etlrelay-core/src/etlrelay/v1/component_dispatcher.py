"""Handing a block to the validator that its `type` names."""

from typing import Any

from etlrelay.plugins.component import split_type
from etlrelay.plugins.discovery import absent
from etlrelay.plugins.options import OptionsError
from etlrelay.v1.registry import ComponentRegistry


class ComponentConfigDispatcher:
    """Validates any block of one kind, such as `"source"`. It never builds a component."""

    def __init__(self, registry: ComponentRegistry[Any], component_kind: str) -> None:
        self._registry = registry
        self._kind = component_kind

    def validate(self, config: object, path: str) -> list[str]:
        """The errors from the validator for `config`'s type, or why there is no such validator."""
        try:
            name, _ = split_type(config)
        except OptionsError as error:
            return [str(problem.under(path)) for problem in error.problems]
        try:
            registration = self._registry.get(name)
        except KeyError:
            return [f"{path}.type: {absent(self._kind, name, self._registry.names())}"]
        return registration.validator.validate(config, path)
