"""The catalog: the installed plugins, presented as registries."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from etlrelay.core import Processor, Sink, Source, TabularReader, TabularWriter
from etlrelay.installed import PluginError
from etlrelay.plugins import Context, OptionsError, Plugins
from etlrelay.sql_engines.factory import EnvironmentLookup, SqlEngineFactory
from etlrelay.storage import FileSystem
from etlrelay.v1.catalog_context import CatalogContext
from etlrelay.v1.component_dispatcher import ComponentConfigDispatcher
from etlrelay.v1.file_formats import TabularFileFormatRegistry
from etlrelay.v1.registry import ComponentRegistration, ComponentRegistry
from etlrelay.v1.validator import ConfigValidator, SequenceValidator

# Mistakes are listed in the order of a file's options.
_BEFORE_STORAGE = ("path", "format", "options")


@dataclass(frozen=True)
class ComponentCatalog:
    """Everything needed to validate a version 1 configuration and build its pipeline."""

    tabular_file_format_registry: TabularFileFormatRegistry[TabularReader, TabularWriter]
    storage_registry: ComponentRegistry[FileSystem]
    source_registry: ComponentRegistry[Source]
    sink_registry: ComponentRegistry[Sink]
    processor_registry: ComponentRegistry[Processor]
    sql_engine_factory: SqlEngineFactory
    config_validator: ConfigValidator


def create_default_component_catalog(
    *,
    sql_engine_factory: SqlEngineFactory | None = None,
    getenv: EnvironmentLookup = os.environ.get,
) -> ComponentCatalog:
    """Catalogue the installed plugins by name. Each is imported when it is first used."""
    engines = SqlEngineFactory() if sql_engine_factory is None else sql_engine_factory
    plain = Context(Plugins(), engines, getenv=getenv)
    storages, formats = _registry("storage", plain), _LazyFormats(plain)
    context = CatalogContext(
        plain.plugins, engines, getenv=getenv, storage_registry=storages, format_registry=formats
    )
    sources, sinks = _registry("source", context), _registry("sink", context)
    processors = _registry("processor", context)
    return ComponentCatalog(
        tabular_file_format_registry=formats,
        storage_registry=storages,
        source_registry=sources,
        sink_registry=sinks,
        processor_registry=processors,
        sql_engine_factory=engines,
        config_validator=ConfigValidator(
            ComponentConfigDispatcher(sources, "source"),
            SequenceValidator(ComponentConfigDispatcher(processors, "processor")),
            ComponentConfigDispatcher(sinks, "sink"),
        ),
    )


def _registry(kind: str, context: Context) -> ComponentRegistry[Any]:
    lazy = {name: _LazyComponent(kind, name, context) for name in context.plugins.names(kind)}
    return ComponentRegistry(
        {name: ComponentRegistration(item, item) for name, item in lazy.items()}
    )


@dataclass(eq=False)
class _LazyComponent:
    """A plugin's options model as a validator and a factory. Not frozen: users' tests patch it."""

    kind: str
    name: str
    context: Context

    def validate(self, config: Any, path: str) -> list[str]:
        problems = []
        try:
            self.context.parse(self.kind, self._typed(config))
        except OptionsError as error:
            problems = list(error.problems)
        messages = [str(problem.under(path)) for problem in problems]
        keys = [problem.path[0] if problem.path else None for problem in problems]
        if "storage" not in keys:
            place = len(list(takewhile(lambda key: key in _BEFORE_STORAGE, keys)))
            messages[place:place] = self._validate_storage(config, path)
        return messages

    def build(self, config: Any) -> Any:
        return self.context.parse(self.kind, self._typed(config)).build(self.context)

    def _validate_storage(self, config: Any, path: str) -> list[str]:
        """Validate a file's storage here, where the path to pass to its validator is known."""
        is_file = self.name == "file" and self.kind in ("source", "sink")
        storage = config.get("storage") if is_file and isinstance(config, Mapping) else None
        if not isinstance(storage, Mapping) or not isinstance(self.context, CatalogContext):
            return []
        dispatcher = ComponentConfigDispatcher(self.context.storage_registry, "storage")
        return dispatcher.validate(storage, f"{path}.storage")

    def _typed(self, config: Any) -> Any:
        # A program may register this component again under a name of its own.
        return {**config, "type": self.name} if hasattr(config, "keys") else config


class _LazyFormats(TabularFileFormatRegistry[TabularReader, TabularWriter]):
    """Imports a format only when asked whether it reads or writes, as only its class can tell."""

    def __init__(self, context: Context) -> None:
        self._context, self._plugins = context, context.plugins
        names = context.plugins.names("format")
        super().__init__(
            readers={name: partial(self._create, name, "reader") for name in names},
            writers={name: partial(self._create, name, "writer") for name in names},
        )

    def supports_reading(self, name: str) -> bool:
        return self._has(name, "reader")

    def supports_writing(self, name: str) -> bool:
        return self._has(name, "writer")

    def _has(self, name: str, part: str) -> bool:
        try:
            return hasattr(self._plugins.format(name), part)
        except PluginError:
            return False

    def _create(self, name: str, part: str) -> Any:
        model = self._plugins.format(name)
        if not hasattr(model, part):
            raise KeyError(name)
        return getattr(model.parse({}, self._context), part)()
