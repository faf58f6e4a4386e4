"""Reading YAML files within size limits, keeping the line and column of every value."""

from etlrelay.documents.document import Document, read_document
from etlrelay.documents.parsing import parse

__all__ = ["Document", "parse", "read_document"]
