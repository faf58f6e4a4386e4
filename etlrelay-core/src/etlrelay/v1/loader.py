"""Loading and validating a configuration file."""

import logging
from collections.abc import Mapping
from typing import Any

from etlrelay.core import KeyValueReader
from etlrelay.storage import FileSystem
from etlrelay.v1.validator import ConfigValidator

logger = logging.getLogger("etlrelay.config.loader")


class ConfigLoader:
    """Opens with `filesystem`, decodes with `reader` and checks with `validator`."""

    def __init__(
        self, filesystem: FileSystem, reader: KeyValueReader, validator: ConfigValidator
    ) -> None:
        self._filesystem = filesystem
        self._reader = reader
        self._validator = validator

    def load(self, path: str) -> Mapping[str, Any]:
        """The configuration at `path`. The first step that fails raises its own error."""
        with self._filesystem.open_read(path) as stream:
            config = self._reader.read(stream)
        self._validator.validate(config)
        logger.debug("Configuration loaded and validated")
        return config
