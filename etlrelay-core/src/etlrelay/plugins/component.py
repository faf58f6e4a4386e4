"""The classes that a plugin's entry points name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from etlrelay.diagnostics import Problem
from etlrelay.installed import PluginError
from etlrelay.plugins.options import Options, OptionsError, must_be

if TYPE_CHECKING:
    from etlrelay.config.sql_engine_factory import SqlEngineProvider
    from etlrelay.plugins.discovery import Plugins

API_VERSION = 1
"""The version of the plugin interface that this release speaks."""


class Component(Options):
    """A source, sink, processor or storage, in the shape of its options.

    A small component defines `read`, `write` or `process` right here. One with state, or with a
    Python API of its own, overrides `build`. The class's docstring describes it to users.
    """

    api_version: ClassVar[int] = 1

    def build(self, context: Context) -> Any:
        """Make the object that does the work. It should open nothing yet."""
        return self


class Format(Options):
    """A file format, in the shape of its options.

    It can be read if it defines `reader(self) -> TabularReader`, and written if it defines
    `writer(self) -> TabularWriter`. Every option needs a default.
    """

    api_version: ClassVar[int] = 1
    extensions: ClassVar[tuple[str, ...]] = ()
    """The endings of its files' names, such as `.csv`."""
    reading_only: ClassVar[frozenset[str]] = frozenset()
    """The options that would do nothing on a sink."""
    writing_only: ClassVar[frozenset[str]] = frozenset()
    """The options that would do nothing on a source."""


@dataclass(frozen=True)
class Context:
    """What components are given: `build` as its argument, validators as pydantic's context."""

    plugins: Plugins
    sql_engines: SqlEngineProvider

    def parse(self, kind: str, config: object) -> Component:
        """Validate a `{type: ..., ...}` block as a component of `kind`; OptionsError otherwise."""
        name, options = split_type(config)
        try:
            model = self.plugins.component(kind, name)
        except PluginError as error:
            raise OptionsError([Problem(("type",), str(error), error.code)]) from error
        return model.parse(options, self)


def split_type(config: object) -> tuple[str, dict[str, object]]:
    """Take a block apart into its `type` and its other keys; OptionsError if it is malformed."""
    if not isinstance(config, Mapping):
        problem = Problem((), must_be("a mapping", config))
    elif not all(isinstance(key, str) for key in config):
        problem = Problem((), "every key must be text (a string); quote keys such as 1, on or no")
    elif "type" not in config:
        problem = Problem(("type",), "is required but missing")
    elif not isinstance(config["type"], str):
        problem = Problem(("type",), must_be("text", config["type"]))
    elif not config["type"].strip():
        problem = Problem(("type",), "must not be empty")
    else:
        return config["type"], {key: value for key, value in config.items() if key != "type"}
    raise OptionsError([problem])
