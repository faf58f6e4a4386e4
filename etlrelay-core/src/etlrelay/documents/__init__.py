"""YAML files, read within limits and with the place of every value."""

from etlrelay.documents.document import Document, read_document

__all__ = ["Document", "read_document"]
