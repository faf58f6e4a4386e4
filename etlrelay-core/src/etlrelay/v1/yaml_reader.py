"""YAML configuration files."""

from collections.abc import Mapping
from typing import Any, BinaryIO

from etlrelay.documents.document import YamlDocumentError, root_mapping
from etlrelay.documents.parsing import parse, read_text

__all__ = ["YamlDocumentError", "YamlReader"]


class YamlReader:
    """Reads one YAML mapping with text keys, whatever it holds below them."""

    def read(self, stream: BinaryIO) -> Mapping[str, Any]:
        """Decode `stream`, leaving it open.

        Raises YamlDocumentError if the root is not such a mapping, and yaml.YAMLError for bad
        syntax, a repeated key, a second document or an exceeded limit.
        """
        data, _ = parse(read_text(stream))
        return root_mapping(data)
