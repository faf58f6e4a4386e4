"""How the file source and the file sink reach the registries of their catalog."""

from dataclasses import dataclass

from etlrelay.config.registry import ComponentRegistry
from etlrelay.core import TabularReader, TabularWriter
from etlrelay.file_formats import TabularFileFormatRegistry
from etlrelay.plugins import Context
from etlrelay.storage import FileSystem


@dataclass(frozen=True, kw_only=True)
class CatalogContext(Context):
    """Files go through these registries, so that a test which patches one is obeyed."""

    storage_registry: ComponentRegistry[FileSystem]
    format_registry: TabularFileFormatRegistry[TabularReader, TabularWriter]
