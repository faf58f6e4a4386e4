"""The root of a version 1 configuration."""

from collections.abc import Mapping
from typing import Any

from etlrelay.diagnostics import dotted, no_such
from etlrelay.plugins.options import must_be
from etlrelay.v1.component_validator import ComponentConfigValidator
from etlrelay.v1.errors import ConfigurationError


class ConfigValidator:
    """Checks the root keys itself, and each section through that section's validator."""

    SUPPORTED_VERSION = 1

    def __init__(
        self,
        source_validator: ComponentConfigValidator,
        processor_validator: ComponentConfigValidator,
        sink_validator: ComponentConfigValidator,
    ) -> None:
        self._sections = {
            "source": source_validator,
            "processors": processor_validator,
            "sink": sink_validator,
        }

    def validate(self, config: object) -> None:
        """Raise ConfigurationError with all the mistakes in `config`, if it has any."""
        if not isinstance(config, Mapping):
            raise ConfigurationError([f"root: {must_be('a mapping', config)}"])
        if not all(isinstance(key, str) for key in config):
            raise ConfigurationError(["root: every key must be text (a string)"])

        keys = ["version", *self._sections]
        unknown = [key for key in config if key not in keys]
        errors = [f"{dotted((key,))}: {no_such('key', key, keys)}" for key in unknown]
        for key in keys:
            if key not in config:
                hint = "; for none, write processors: []" if key == "processors" else ""
                errors.append(f"{key}: is required but missing{hint}")
        version = config.get("version", self.SUPPORTED_VERSION)
        if type(version) is not int or version != self.SUPPORTED_VERSION:
            fix = f"it must be the integer {self.SUPPORTED_VERSION}, unquoted"
            errors.append(f"version: unsupported; {fix}")
        for key, validator in self._sections.items():
            if key in config:
                errors += validator.validate(config[key], key)
        if errors:
            raise ConfigurationError(errors)


class SequenceValidator:
    """Applies one validator to every item of a list."""

    def __init__(self, item_validator: ComponentConfigValidator) -> None:
        self._item_validator = item_validator

    def validate(self, config: Any, path: str) -> list[str]:
        if not isinstance(config, list | tuple):
            return [f"{path}: {must_be('a list', config)}; for none, write {path}: []"]
        return [
            error
            for index, item in enumerate(config)
            for error in self._item_validator.validate(item, f"{path}[{index}]")
        ]
