"""How the file source and the file sink reach the registries of their catalog."""

from dataclasses import dataclass

from etlrelay.core import TabularReader, TabularWriter
from etlrelay.plugins import Context
from etlrelay.storage import FileSystem
from etlrelay.v1.file_formats import TabularFileFormatRegistry
from etlrelay.v1.registry import ComponentRegistry


@dataclass(frozen=True, kw_only=True)
class CatalogContext(Context):
    """Files are opened through these registries, so a test that patches one takes effect."""

    storage_registry: ComponentRegistry[FileSystem]
    format_registry: TabularFileFormatRegistry[TabularReader, TabularWriter]
