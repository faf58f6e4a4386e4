"""The classes that a plugin's entry points name."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Literal

import pyarrow as pa

from etlrelay.core import TabularWriter
from etlrelay.core.steps import Extent
from etlrelay.diagnostics import Problem
from etlrelay.installed import PluginError
from etlrelay.plugins.options import Options, OptionsError, must_be

if TYPE_CHECKING:
    from etlrelay.contracts import Contract
    from etlrelay.plugins.discovery import Plugins
    from etlrelay.sql_engines.factory import SqlEngineProvider


@dataclass(frozen=True)
class Traits:
    """What a flow can know of a source or sink without connecting."""

    label: str = ""
    """What it is attached to, such as a path. No secrets."""
    extent: Extent = Extent.FINITE
    metadata: Mapping[str, pa.DataType] = field(default_factory=dict)
    """What a source can say about where each row came from."""
    destination: str | None = None
    """Equal for sinks that write the same thing. By default, those with equal options do.
    For a source: what it reads, in the same form, which may be a glob."""
    appends: bool = True
    """Whether a sink that is given the same rows twice would hold them twice."""
    replaces_all: bool = False
    """Whether a sink drops every row that it had and is not given again."""
    replaces_slice: bool = False
    """Whether it does that to some of them. It is left alone when nothing new has been read."""
    emptying: Mapping[str, Any] | None = None
    """The options that make a sink that appends replace its rows instead, for a full refresh."""
    transactional: bool = False
    """Whether a sink's stages have a `transaction`."""
    guarantee: str = (
        "not staged: written once every output is checked; a failure while writing may leave part "
        "of the rows, and a rerun may repeat them"
    )
    """What a crash during publication can leave."""
    pieces: Literal["none", "one", "many"] = "none"
    """How many workers may stage a sink's rows: see `StagesPieces`."""
    last_wins: bool = False
    """Whether the order of the rows can change which of them a sink keeps."""
    parts_keep_order: bool = True
    """Whether a source's parts, one after another, give its rows in the order that it does."""
    deletes_missing_by: Sequence[str] = ()
    """The key of a sink that deletes the keys which it is not given. Its stage `KeepsKeys`."""
    reads_in_part: bool = False
    """Whether a source that `ListsContent` heeds `ReadRequest.complete`."""


class Component(Options):
    """A source, sink, processor or storage, in the shape of its options.

    A small component defines `read`, `write` or `process` right here. One with state, or with a
    Python API of its own, overrides `build`. The class's docstring describes it to users.
    """

    api_version: ClassVar[int] = 1
    """The version of the plugin API that it is written for."""
    only_in_version: ClassVar[Mapping[str, int]] = {}
    """The options that belong to one version of the YAML."""
    required_in_version_1: ClassVar[tuple[str, ...]] = ()
    """The options whose defaults hold only in flows."""
    holds_sql: ClassVar[frozenset[str]] = frozenset()
    """The options in which `${name}` is left alone, to be bound from `Context.parameters`."""

    def traits(self, context: Context) -> Traits:
        """Describe a source or sink, touching no system; OptionsError for a mistake found so."""
        return Traits()

    def offline_refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Why a sink with these options cannot take these columns, touching no system."""
        return self.objections(schema)

    def objections(self, schema: pa.Schema) -> Sequence[str]:
        """The earlier name of `offline_refusals`. Overriding either has the same effect."""
        return ()

    def describe_position(self, position: Any) -> str:
        """A source's position in a few words, for `state show`."""
        return json.dumps(position)

    def lineage_name(self, context: Context) -> tuple[str, str] | None:
        """A dataset's namespace and name, as OpenLineage has them. It holds no credentials."""
        return None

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
    random_access: ClassVar[bool] = False
    """Whether its reader jumps about in the stream, rather than going through it once or twice."""
    appendable: ClassVar[bool] = False
    """Whether more rows can be put at the end of a file. If so, override `flow_writer`."""

    def flow_writer(self, existing: BinaryIO | None) -> TabularWriter:
        """The writer for a flow. Given an `existing` file, one whose output can follow it."""
        writer: TabularWriter = self.writer()  # type: ignore[attr-defined]
        return writer


@dataclass(frozen=True)
class Context:
    """What components are given: `build` as its argument, validators as pydantic's context."""

    plugins: Plugins
    sql_engines: SqlEngineProvider
    version: int = 1
    """Of the YAML: 2 in flows."""
    folder: Path = field(default_factory=Path)
    """Where relative paths start."""
    contracts: Mapping[str, Contract] = field(default_factory=dict)
    parameters: Mapping[str, pa.Scalar] = field(default_factory=dict)
    secret_parameters: frozenset[str] = frozenset()
    getenv: Callable[[str], str | None] = os.environ.get
    """For reading secrets, which are then kept out of messages."""
    dataframe_engine: str | None = None
    """The one that the profile has chosen for transformations."""

    def model(self, kind: str, name: str) -> type[Component]:
        """The component called `name`; OptionsError at the key `type` otherwise."""
        try:
            return self.plugins.component(kind, name)
        except PluginError as error:
            raise OptionsError([Problem(("type",), str(error), error.code)]) from error

    def parse(self, kind: str, config: object) -> Component:
        """Validate a `{type: ..., ...}` block as a component of `kind`; OptionsError otherwise."""
        name, options = split_type(config)
        model = self.model(kind, name)
        problems = list(self._out_of_place(name, model, options))
        try:
            component = model.parse(options, self)
        except OptionsError as error:
            raise OptionsError([*error.problems, *problems]) from error
        if problems:
            raise OptionsError(problems)
        return component

    def _out_of_place(
        self, name: str, model: type[Component], options: Mapping[str, object]
    ) -> Iterator[Problem]:
        for key, version in model.only_in_version.items():
            if key in options and version != self.version:
                yield Problem((key,), f"is an option of version {version} only", in_key=True)
        if self.version == 1:
            for key in model.required_in_version_1:
                if options.get(key) is None:
                    yield Problem((key,), "is required but missing")
            if getattr(model, "needs_whole_input", False):
                yield Problem(("type",), f'"{name}" needs the whole input; use a version 2 flow')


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
