"""YAML files, read within limits and with the place of every value."""

from etlrelay.documents.document import Document, read_document
from etlrelay.documents.parsing import parse

__all__ = ["Document", "parse", "read_document"]
