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
    """A label for what it reads or writes, such as a path. It must hold no secrets."""
    extent: Extent = Extent.FINITE
    """Whether a source gives all its rows, only the new ones, or a stream."""
    metadata: Mapping[str, pa.DataType] = field(default_factory=dict)
    """The metadata columns that a source offers about each row's origin, with their types."""
    destination: str | None = None
    """Equal for sinks that write to the same place; by default their options are compared.
    A source gives what it reads in the same form, which may be a glob."""
    appends: bool = True
    """Whether writing the same rows twice would duplicate them."""
    replaces_all: bool = False
    """Whether a write replaces all the rows that the destination had."""
    replaces_slice: bool = False
    """Whether a write replaces a slice of the rows. It is skipped if no new rows were read."""
    emptying: Mapping[str, Any] | None = None
    """The options that make an appending sink replace its rows instead, for a full refresh."""
    transactional: bool = False
    """Whether a sink's stages have a `transaction`."""
    guarantee: str = (
        "not staged: written once every output is checked; a failure while writing may leave part "
        "of the rows, and a rerun may repeat them"
    )
    """Tells users what a crash during the commit can leave behind."""
    pieces: Literal["none", "one", "many"] = "none"
    """How many workers may stage a sink's rows: see `StagesPieces`."""
    last_wins: bool = False
    """Whether the order of the rows can change which of them a sink keeps."""
    parts_keep_order: bool = True
    """Whether reading a source's parts in order gives the same row order as reading it whole."""
    deletes_missing_by: Sequence[str] = ()
    """The key columns of a sink that deletes rows missing from its input: see `KeepsKeys`."""
    reads_in_part: bool = False
    """Whether a `ListsContent` source honours `ReadRequest.complete`."""
    whole: Mapping[str, Any] | None = None
    """The options that make a source that resumes read everything, as a mirror may need."""
    mirrors: bool = False
    """Whether a sink is kept equal to its source. If it `replaces_all`, deletions reach it too."""
    on_schema_change: Literal["fail", "evolve"] | None = None
    """Set for a sink whose columns are compared with those that it gets, as a mirror's are."""
    follows_log: bool = False
    """Whether a PARTIAL source gives its table's changes until it is stopped: see `FollowsLog`."""
    keeps_history: bool = False
    """Whether a sink keeps the earlier versions of its rows."""
    replaces_by: Sequence[str] = ()
    """The columns of a sink that replaces the slices which its rows belong to: see `KeepsKeys`."""


class Component(Options):
    """The options model of a source, sink, processor or storage.

    A small component defines `read`, `write` or `process` on this class. One with state, or with a
    Python API of its own, overrides `build`. The class's docstring describes it to users.
    """

    api_version: ClassVar[int] = 1
    """The version of the plugin API that the component is written for."""
    only_in_version: ClassVar[Mapping[str, int]] = {}
    """Maps each option that exists in only one YAML version to that version."""
    required_in_version_1: ClassVar[tuple[str, ...]] = ()
    """The options that version 1 requires, although they have defaults in flows."""
    holds_sql: ClassVar[frozenset[str]] = frozenset()
    """The options in which `${name}` is left alone, to be bound from `Context.parameters`."""
    any_table: ClassVar[Mapping[str, Any] | None] = None
    """For a source that `ListsTables`: the options that stand for any one of them in `check`.
    Empty for one that cannot list them: its tables are then those that the pipeline names."""

    def traits(self, context: Context) -> Traits:
        """Describe a source or sink without connecting. Raise OptionsError for bad options."""
        return Traits()

    def offline_refusals(self, schema: pa.Schema) -> Sequence[str]:
        """The reasons why this sink cannot write `schema`, found without connecting."""
        return self.objections(schema)

    def objections(self, schema: pa.Schema) -> Sequence[str]:
        """The earlier name of `offline_refusals`. Overriding either has the same effect."""
        return ()

    def describe_position(self, position: Any) -> str:
        """A source's position in a few words, for `state show`."""
        return json.dumps(position)

    def lineage_name(self, context: Context) -> tuple[str, str] | None:
        """The dataset's OpenLineage namespace and name, without credentials."""
        return None

    def build(self, context: Context) -> Any:
        """Return the object that does the work. Do not open files or connections yet."""
        return self


class Format(Options):
    """The options model of a file format. Every option needs a default.

    Define `reader(self) -> TabularReader` to read it, `writer(self) -> TabularWriter` to write it.
    """

    api_version: ClassVar[int] = 1
    """The version of the plugin API that the format is written for."""
    extensions: ClassVar[tuple[str, ...]] = ()
    """The format's file extensions, such as `.csv`."""
    reading_only: ClassVar[frozenset[str]] = frozenset()
    """The options that apply only to reading."""
    writing_only: ClassVar[frozenset[str]] = frozenset()
    """The options that apply only to writing."""
    random_access: ClassVar[bool] = False
    """Whether the reader seeks around the stream, rather than reading it through once or twice."""
    appendable: ClassVar[bool] = False
    """Whether rows can be appended to an existing file. If so, override `flow_writer`."""
    keeps_types: ClassVar[bool] = False
    """Whether columns are read back in the types that they were written in, as a mirror needs."""

    def flow_writer(self, existing: BinaryIO | None) -> TabularWriter:
        """Return the writer for a flow. Its output must be appendable to `existing`, if given."""
        writer: TabularWriter = self.writer()  # type: ignore[attr-defined]
        return writer


@dataclass(frozen=True)
class Context:
    """The run's settings and services, passed to `build` and as pydantic's validation context."""

    plugins: Plugins
    """The installed components."""
    sql_engines: SqlEngineProvider
    """Makes SQLAlchemy engines, and releases them after the command."""
    version: int = 1
    """The YAML version: 2 in flows."""
    folder: Path = field(default_factory=Path)
    """Where relative paths start."""
    contracts: Mapping[str, Contract] = field(default_factory=dict)
    """The pipeline's contracts, by name."""
    parameters: Mapping[str, pa.Scalar] = field(default_factory=dict)
    """The values of the run's parameters, by name."""
    secret_parameters: frozenset[str] = frozenset()
    """The names of those that must not be shown."""
    getenv: Callable[[str], str | None] = os.environ.get
    """Reads an environment variable that holds a secret, which is then masked in messages."""
    dataframe_engine: str | None = None
    """The engine that the profile chose for transformations."""
    table: str | None = None
    """The value of `${table}`, in a pipeline that reads a dataset with `tables`."""

    def model(self, kind: str, name: str) -> type[Component]:
        """The component class called `name`. If there is none, OptionsError at the key `type`."""
        try:
            return self.plugins.component(kind, name)
        except PluginError as error:
            raise OptionsError([Problem(("type",), str(error), error.code)]) from error

    def parse(self, kind: str, config: object) -> Component:
        """Validate a `{type: ..., ...}` block as a component of `kind`; OptionsError otherwise."""
        name, options = split_type(config)
        model = self.model(kind, name)
        problems = list(self._version_problems(name, model, options))
        try:
            component = model.parse(options, self)
        except OptionsError as error:
            raise OptionsError([*error.problems, *problems]) from error
        if problems:
            raise OptionsError(problems)
        return component

    def _version_problems(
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
