"""Building a pipeline from a valid configuration."""

import logging
from collections.abc import Mapping
from typing import Any, Protocol

from etlrelay.core import Processor, Sink, Source
from etlrelay.pipeline import Pipeline
from etlrelay.plugins.component import split_type
from etlrelay.plugins.discovery import absent
from etlrelay.plugins.options import OptionsError, must_be
from etlrelay.sql_engines.factory import EnvironmentLookup, SqlEngineFactory, SqlEngineFactoryError
from etlrelay.v1.registry import ComponentRegistry

logger = logging.getLogger("etlrelay.config.pipeline_builder")


class PipelineBuildError(ValueError):
    """A configuration is malformed, names an unknown type, or needs a variable that is unset."""


class SqlEnginePreflighter(Protocol):
    """The part of `SqlEngineFactory` that the builder uses."""

    def preflight(self, references: Mapping[str, str]) -> None:
        """Look up the variables. `references` maps configuration paths to variable names."""

    def close(self) -> None: ...


class PipelineBuilder:
    """Builds pipelines without running them.

    Give it the catalog's `sql_engine_factory`, and `close()` it after the run. Without a factory
    it only checks, through `getenv`, that the connection variables are set.
    """

    def __init__(
        self,
        source_registry: ComponentRegistry[Source],
        sink_registry: ComponentRegistry[Sink],
        processor_registry: ComponentRegistry[Processor],
        getenv: EnvironmentLookup | None = None,
        *,
        sql_engine_factory: SqlEnginePreflighter | None = None,
    ) -> None:
        self._registries: dict[str, ComponentRegistry[Any]] = {
            "source": source_registry,
            "processor": processor_registry,
            "sink": sink_registry,
        }
        self._getenv = getenv
        self._engines = sql_engine_factory

    def build(self, validated_config: Mapping[str, object]) -> Pipeline:
        """Find every factory, then look up every variable, and only then make the components.

        A factory's exception comes through as it is, once the engines made so far are released.
        """
        blocks = _blocks(validated_config)
        factories = [self._factory(kind, path, block) for kind, path, block in blocks]
        references = _connection_references(blocks)
        if references:
            self._preflight(references)
        try:
            jobs = zip(factories, blocks, strict=True)
            source, *processors, sink = (factory.build(block) for factory, (_, _, block) in jobs)
            return Pipeline(source, processors, sink)
        except BaseException:
            if references:
                self._close_quietly()
            raise

    def close(self) -> None:
        """Release the engines of the shared factory, if there is one."""
        if self._engines is not None:
            try:
                self._engines.close()
            except SqlEngineFactoryError as error:
                raise PipelineBuildError(str(error)) from None

    def _close_quietly(self) -> None:
        try:
            self.close()
        except Exception as error:
            logger.warning("Releasing SQL engines failed with %s", type(error).__name__)

    def _factory(self, kind: str, path: str, block: object) -> Any:
        try:
            name, _ = split_type(block)
        except OptionsError as error:
            raise PipelineBuildError(str(error.problems[0].under(path))) from None
        registry = self._registries[kind]
        try:
            return registry.get(name).factory
        except KeyError:
            reason = absent(kind, name, registry.names())
            raise PipelineBuildError(f"{path}.type: {reason}") from None

    def _preflight(self, references: Mapping[str, str]) -> None:
        engines = SqlEngineFactory(self._getenv) if self._engines is None else self._engines
        try:
            engines.preflight(references)
        except SqlEngineFactoryError as error:
            raise PipelineBuildError(str(error)) from None


def _blocks(config: Mapping[str, object]) -> list[tuple[str, str, Any]]:
    """The kind, path and content of each component's block, in the order that data flows."""
    if not isinstance(config, Mapping):
        raise PipelineBuildError(f"root: {must_be('a mapping', config)}")
    processors = config.get("processors")
    if not isinstance(processors, list | tuple):
        raise PipelineBuildError(f"processors: {must_be('a list', processors)}")
    return [
        ("source", "source", config.get("source")),
        *(("processor", f"processors[{index}]", block) for index, block in enumerate(processors)),
        ("sink", "sink", config.get("sink")),
    ]


def _connection_references(blocks: list[tuple[str, str, Any]]) -> dict[str, str]:
    references = {}
    for kind, path, block in blocks:
        name, option = block.get("connection_url_env"), f"{path}.connection_url_env"
        if name is not None or (kind != "processor" and block["type"] == "sql"):
            if not isinstance(name, str) or not name.strip():
                raise PipelineBuildError(f"{option}: must name an environment variable")
            references[option] = name
    return references
