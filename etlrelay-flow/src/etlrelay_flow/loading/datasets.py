"""A dataset's declaration, as a binding to a source or a sink."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field

from etlrelay.diagnostics import Problem, no_such
from etlrelay.parameters import REFERENCE
from etlrelay.plugins import (
    Component,
    Context,
    Names,
    Options,
    OptionsError,
    PluginError,
    Text,
    Traits,
    ask,
    microseconds,
    split_type,
)
from etlrelay.types import type_name
from etlrelay_arrow.tables import TableRead
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading import tables
from etlrelay_flow.loading.nested_names import with_physical_parts
from etlrelay_flow.loading.option_types import Zone
from etlrelay_flow.loading.parameters import Parameters
from etlrelay_flow.loading.project import Declaration
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.loading.time_formats import is_format
from etlrelay_flow.plan import Binding, Dataset, External, Freshness

_YIELDING = {*tables.KEYS, "freshness", "max_row_change"}
"""The keys that are newer than the plugin API, and so go to a plugin that has them too."""


class FieldBinding(Options):
    """One entry of `fields`."""

    name: str | None = None
    format: Text | None = None


def _named(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


class FreshnessSpec(Options):
    """The value of `freshness`."""

    column: Text
    """The column that has each row's date or time."""
    within: Annotated[Text, AfterValidator(lambda text: (microseconds(text), text)[1])]
    """How old the newest row may be, such as `26h`."""
    timezone: Zone = "UTC"
    """That of dates, and of times that have none."""

    @property
    def value(self) -> Freshness:
        within = timedelta(microseconds=microseconds(self.within))
        return Freshness(self.column, within, self.within, self.timezone)


def _percent(given: object) -> float:
    if found := re.fullmatch(r"(\d{1,6}(\.\d+)?) ?%", str(given)):
        return float(found[1])
    raise ValueError("must be a share, such as 20%")


class Common(Options):
    """The keys that every dataset may have."""

    contract: Text | None = None
    """The name of the dataset's contract."""
    critical: bool = True
    """If false, a failure to write it is only a warning."""
    min_rows: int = Field(default=0, ge=0)
    """With fewer good rows, the run fails."""
    freshness: FreshnessSpec | None = None
    """The run fails unless some row has a time in `column` that is `within` so long ago."""
    max_row_change: (
        Annotated[float, BeforeValidator(_percent, json_schema_input_type=str)] | None
    ) = None
    """The run fails if its number of rows is further from the last run's, such as `20%`."""
    fields: Mapping[
        str,
        Annotated[FieldBinding, BeforeValidator(_named, json_schema_input_type=str | FieldBinding)],
    ] = {}
    """The system's own name for a field, or `{name, format}` with a strptime format."""
    metadata: Mapping[str, Text] = {}
    """Columns that say where a row came from."""
    tables: Annotated[Names, Field(min_length=1)] | None = None
    """Names or patterns, such as `["*", "!audit_*"]`. Its flows run once for each table."""
    per_table: Mapping[str, Mapping[str, Any]] = {}
    """Options that differ for some of the tables, by the table's name."""
    exclude_columns: Names = Field(default_factory=list)
    """Columns that are not read."""
    latest_window: bool = False
    """After a `window`: replace the file with the rows of each window as it closes."""


def load_dataset(
    name: str,
    declared: Declaration,
    kinds: set[str],
    context: Context,
    parameters: Parameters | None,
    findings: Findings,
    table: Table | None = None,
) -> Dataset:
    """Bind the dataset as each of `kinds`: a source, a sink, or both.

    With no `parameters`, a `${name}` in it is just text.
    """

    def note(problems: list[Problem]) -> None:
        for problem in problems:
            findings.problem(declared.home(problem.path[0] if problem.path else None), problem)

    taken = _taken_keys(declared.value, context)
    if table is not None and "per_table" not in taken:
        declared = tables.with_own_options(declared, table.name)
    document = declared.home("path").document
    dataset = Dataset(name, declared.place, document.folder if document else Path.cwd())
    context = replace(context, folder=dataset.folder)
    value = declared.value if isinstance(declared.value, Mapping) else {}
    try:
        common = {key: value[key] for key in Common.keys() if key in value}  # noqa: SIM118
        common = {key: common[key] for key in common if key not in taken}
        filled = parameters.fill(common, frozenset({"per_table"})) if parameters else common
        dataset = _with_common(dataset, Common.parse(filled), context)
    except OptionsError as error:
        note(error.problems)
    own = {} if table is None else tables.entry_for(value, table.name)
    named = own.get("exclude_columns", ()) if dataset.tables else dataset.reading.excluded
    dataset = replace(dataset, must_exclude=[named] if isinstance(named, str) else named or ())
    ours = table if table and table.source == name else None
    if ours is not None:
        dataset = replace(dataset, reading=replace(dataset.reading, snapshot=ours.snapshot))
    for kind in () if declared.unbound else sorted(kinds):
        try:
            many = kind == "source" and "tables" in value and "tables" not in taken
            narrow = partial(_one_table, ours, dataset) if many else None
            binding = _bind(kind, declared.value, context, parameters, narrow)
        except OptionsError as error:
            note(error.problems)
            continue
        variables = {env: declared.home(key).at(key) for key, env in _variables(binding.config)}
        dataset = replace(dataset, variables={**dataset.variables, **variables})
        dataset = (
            replace(dataset, source=binding) if kind == "source" else replace(dataset, sink=binding)
        )
    if dataset.source and dataset.follows_log and not dataset.tables:  # A log of just one table.
        naming = dataset.source.component.any_table or ()
        dataset = replace(dataset, tables=[str(dataset.source.config[key]) for key in naming])
    note([*_field_problems(dataset), *_metadata_problems(dataset)])
    return dataset


def _taken_keys(value: object, context: Context) -> set[str]:
    """Those of `_YIELDING` that the dataset's plugin has as options of its own."""
    taken = set[str]()
    if isinstance(value, Mapping) and value.keys() & _YIELDING:
        for kind in ("source", "sink"):
            with suppress(PluginError):
                taken.update(context.plugins.component(kind, str(value.get("type"))).keys())
    return taken & _YIELDING


def _one_table(
    table: Table | None, dataset: Dataset, model: type[Component], config: Mapping[str, Any]
) -> dict[str, Any]:
    """The options by which a source of many tables reads `table`, or with None any of them."""
    if model.any_table is None:
        message = f'a source of type "{config["type"]}" cannot list its tables'
        raise OptionsError([Problem(("tables",), message, in_key=True)])
    own = dataset.per_table.get(table.name, ()) if table else ()
    for key in model.any_table.keys() & config.keys() - set(own):
        if config[key] not in (model.any_table[key], table and table.name):
            raise OptionsError([Problem((key,), "cannot go with tables; remove one", in_key=True)])
    return tables.narrowed(config, (table and table.options) or model.any_table, own)


def _with_common(dataset: Dataset, common: Common, context: Context) -> Dataset:
    if common.contract is not None and common.contract not in context.contracts:
        message = no_such("contract", common.contract, context.contracts, "no")
        raise OptionsError([Problem(("contract",), message, "unknown-name")])
    contract = context.contracts.get(common.contract or "")
    fields = {key: External(spec.name or key, spec.format) for key, spec in common.fields.items()}
    for field in contract.fields if contract else ():
        given, physical = common.fields.get(field.name, FieldBinding()), with_physical_parts(field)
        nested = None if physical.type == field.type else physical
        if (field.physical_name or nested) and field.name not in common.metadata:
            name = given.name or field.physical_name or field.name
            fields[field.name] = External(name, given.format, nested)
    return replace(
        dataset,
        contract=contract,
        critical=common.critical,
        min_rows=common.min_rows,
        freshness=common.freshness.value if common.freshness else None,
        max_row_change=common.max_row_change,
        latest_window=common.latest_window,
        fields=fields,
        metadata=common.metadata,
        tables=common.tables,
        per_table={name: set(options) for name, options in common.per_table.items()},
        reading=TableRead(common.exclude_columns),
    )


def _bind(
    kind: str,
    value: object,
    context: Context,
    parameters: Parameters | None,
    narrow: Callable[[type[Component], Mapping[str, Any]], dict[str, Any]] | None,
) -> Binding:
    name, options = split_type(value)
    other = "sink" if kind == "source" else "source"
    if not context.plugins.offers(kind, name) and name in context.plugins.names(other):
        raise OptionsError([Problem(("type",), f'"{name}" is only a {other}')])
    model = context.model(kind, name)
    # One declaration serves both for reading and for writing, so it may have the keys of either.
    known = [*model.keys(), *Common.keys()]
    with suppress(PluginError):
        known += context.plugins.component(other, name).keys()
    unknown, choices = [key for key in options if key not in known], dict.fromkeys(known)
    problems = [Problem((key,), no_such("key", key, choices), in_key=True) for key in unknown]
    try:
        own = {key: options[key] for key in options if key in model.keys()}  # noqa: SIM118
        config = {"type": name, **(parameters.fill(own, model.holds_sql) if parameters else own)}
        config = narrow(model, config) if narrow else config
        component = context.parse(kind, config)
        binding = Binding(config, component, ask(model, lambda: component.traits(context), Traits))
    except OptionsError as error:
        raise OptionsError([*problems, *error.problems]) from error
    if problems:
        raise OptionsError(problems)
    return replace(binding, pattern=_pattern(kind, binding, own, context))


def _pattern(
    kind: str, binding: Binding, declared: Mapping[str, Any], context: Context
) -> str | None:
    """The destination with `${name}` left in: `out/${day}.csv` is one dataset on every night."""

    def unfilled(value: Any, filled: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: unfilled(value[key], filled[key]) for key in value}
        others = isinstance(value, str) and set(REFERENCE.findall(value)) - {tables.PARAMETER}
        if context.table is None or not isinstance(filled, str):
            return value if isinstance(filled, str) else filled
        # Each table is a dataset of its own, and so its name is no parameter here.
        return value.replace(tables.REFERENCE, context.table) if others else filled

    config = {**binding.config, **unfilled(declared, binding.config)}
    if config != binding.config:
        with suppress(OptionsError):
            component = context.parse(kind, config)
            pattern = ask(type(component), lambda: component.traits(context), Traits).destination
            return None if pattern == binding.traits.destination else pattern
    return None


def _variables(config: Mapping[str, Any], *, nested: bool = False) -> Iterator[tuple[str, str]]:
    """The environment variables that options ending in `_env` name, each with its option."""
    for key, value in config.items():
        if key.endswith("_env") and value is not None:
            names = value.values() if isinstance(value, Mapping) else [value]
            yield from ((key, name) for name in names)
        elif isinstance(value, Mapping) and (nested or key in ("storage", "auth")):
            yield from ((key, name) for _, name in _variables(value, nested=key != "storage"))


def _field_problems(dataset: Dataset) -> Iterator[Problem]:
    contract = dataset.contract
    types = {field.name: field.type for field in contract.fields} if contract else {}
    owners = {name: name for name in types if name not in dataset.fields}
    for name, external in dataset.fields.items():
        path, zoned = ("fields", name), bool(getattr(types.get(name), "tz", None))
        if contract and name not in types:
            yield Problem(path, no_such("field", name, types, "no"), "unknown-name", in_key=True)
        elif external.format and not contract:
            yield Problem(path, "a format needs a contract, which says what type to make")
        elif external.format and not pa.types.is_temporal(types[name]):
            found = type_name(types[name])
            yield Problem(path, f"a format is for dates and times, and this is {found}")
        elif external.format and not is_format(external.format):
            yield Problem(path, "this is not a strptime format, such as %d.%m.%Y")
        elif external.format and ("%z" in external.format) != zoned:
            yield Problem(path, "a format has %z for a timestamptz, and for nothing else")
        if owners.setdefault(external.name, name) != name:
            yield Problem(path, f'"{external.name}" is the column of "{owners[external.name]}" too')


def _metadata_problems(dataset: Dataset) -> Iterator[Problem]:
    offered = dataset.source.traits.metadata if dataset.source else None
    for column, fact in dataset.metadata.items():
        if offered is not None and fact not in offered:
            message = no_such("metadata", fact, offered, "this source has no")
            yield Problem(("metadata", column), message, "unknown-name")


def unset_variables(dataset: Dataset, context: Context) -> Iterator[tuple[Place, str]]:
    """Where the dataset names a variable that is not set, and a message."""
    for name, place in dataset.variables.items():
        if not (context.getenv(name) or "").strip():
            yield place, f'dataset "{dataset.id}" needs the variable {name}, which is not set'
