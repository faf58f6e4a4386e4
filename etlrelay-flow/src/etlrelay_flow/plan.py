"""A pipeline as a plain value that holds nothing open. Every later phase reads this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.plugins import (
    MAIN,
    REJECTED,
    Component,
    Context,
    Extent,
    Interface,
    Lookup,
    Step,
    Traits,
)
from etlrelay_arrow.tables import TableRead
from etlrelay_flow.findings import Place

READ = "read"
"""The kind of a step that reads a dataset."""
WRITE = "write"
"""The kind of a step that writes one."""
FROM = "from"
"""The kind of a step that takes the rows of others."""


@dataclass(frozen=True)
class Binding:
    """A dataset's source, or its sink."""

    config: Mapping[str, Any]
    """Its `type` and options, with parameters filled in. It names secrets, and holds none."""
    component: Component
    traits: Traits
    pattern: str | None = None
    """Its `traits.destination` with `${name}` left in, if a parameter is part of that."""

    def changed(self, kind: str, options: Mapping[str, Any], context: Context) -> "Binding":
        """The same source or sink with other values for some options."""
        config = {**self.config, **options}
        component = context.parse(kind, config)
        return replace(self, config=config, component=component, traits=component.traits(context))


@dataclass(frozen=True)
class External:
    """A field's name and format in the source or the sink."""

    name: str
    """The column's name there."""
    format: str | None = None
    """The strptime format of a date or time that the system keeps as text."""
    nested: Field | None = None
    """The field with the system's names for its nested fields, if any of those differ."""


@dataclass(frozen=True)
class Freshness:
    """How old the newest row of a dataset may be."""

    column: str
    """The column that has each row's time."""
    within: timedelta
    """The greatest age."""
    written: str
    """The same, as the pipeline says it."""
    timezone: str = "UTC"
    """That of dates, and of times that have none."""


@dataclass(frozen=True)
class Dataset:
    """A dataset, bound to a system. Its source or sink is None if unused or if it has an error."""

    id: str
    """What flows call it."""
    place: Place
    """Where it is declared."""
    folder: Path
    """Where its relative paths start."""
    source: Binding | None = None
    """How it is read."""
    sink: Binding | None = None
    """How it is written."""
    contract: Contract | None = None
    """What its rows have to meet."""
    critical: bool = True
    """If false, a failure to write it is only a warning."""
    min_rows: int = 0
    """With fewer good rows, the run fails."""
    fields: Mapping[str, External] = field(default_factory=dict)
    """By field, the system's name and format, where they differ."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """By column, the fact about a row's origin that it holds."""
    variables: Mapping[str, Place] = field(default_factory=dict)
    """The environment variables that it needs."""
    stable_files: Mapping[str, Any] | None = None
    """If it has triggered this run, the `complete` and `required` of its `ReadRequest`."""

    tables: Sequence[str] | None = None
    """The patterns of its tables, if it stands for many."""
    per_table: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each table with options of its own, their names."""
    must_exclude: Collection[str] = ()
    """The excluded columns that were named for this very table, and so should be there."""
    reading: TableRead = field(default_factory=TableRead)
    """What its source is told of how to read."""
    latest_window: bool = False
    """Whether it holds only the rows of the last window."""
    captured: list[pa.Table] | None = field(default=None, compare=False)
    """Where its rows go in place of a sink, if they are captured."""
    peeks: bool = False
    """Whether it is read from `peeks_from` to its present end, and no position is saved."""
    peeks_from: Any = None
    """A saved position, or None for its start."""
    freshness: Freshness | None = None
    """With older rows only, the run fails."""
    max_row_change: float | None = None
    """In percent: how far its number of rows may be from that of the last run."""

    @property
    def demands(self) -> list[str]:
        """Those of its options that judge a run as a whole."""
        newer = (key for key in ("freshness", "max_row_change") if getattr(self, key) is not None)
        return ["min_rows"] * bool(self.min_rows) + list(newer)

    def without_demands(self) -> "Dataset":
        """A copy for a run that sees only some of its rows."""
        return replace(self, min_rows=0, freshness=None, max_row_change=None)

    @property
    def resumes(self) -> bool:
        """Whether its source gives only the rows after a position."""
        return self.source is not None and self.source.traits.extent is not Extent.FINITE

    @property
    def follows_log(self) -> bool:
        """Whether its source gives the changes in a log."""
        return self.source is not None and self.source.traits.follows_log

    @property
    def gives_changes(self) -> bool:
        """Whether its rows are a log's changes, among which one row may come many times."""
        return self.reading.changes is not None and not self.reading.changes.why_whole

    @property
    def mirrors(self) -> bool:
        """Whether it is kept equal to its source."""
        return self.sink is not None and self.sink.traits.mirrors

    @property
    def replaces_all(self) -> bool:
        """Whether it drops every row that it is not given again."""
        return self.sink is not None and self.sink.traits.replaces_all

    @property
    def replaces_by(self) -> Sequence[str]:
        """The columns whose values name the slices that it replaces."""
        return self.sink.traits.replaces_by if self.sink else ()

    @property
    def appends(self) -> bool:
        """Whether its sink appends, so that rows written twice are there twice."""
        return self.sink is not None and self.sink.traits.appends

    @property
    def hides_records(self) -> bool:
        """Whether its raw records are sensitive, as they are if any field of its contract is."""
        return self.contract is not None and any(field.hidden for field in self.contract.fields)

    @property
    def title(self) -> str:
        """The dataset's name in messages."""
        label = next((binding.traits.label for binding in (self.source, self.sink) if binding), "")
        if self.place.document is None:
            return label
        return f'dataset "{self.id}" ({label})' if label else f'dataset "{self.id}"'


@dataclass(frozen=True)
class Edge:
    """One output of one step."""

    node: str
    """The step's id."""
    output: str = MAIN
    """The output's name."""

    def __str__(self) -> str:
        return self.node if self.output == MAIN else f"{self.node}.{self.output}"


@dataclass(frozen=True)
class Allowance:
    """`max_rejected`: a number of rows, or a percentage of the input."""

    amount: float
    percent: bool = False

    def __str__(self) -> str:
        return f"{self.amount:g}%" if self.percent else f"{self.amount:,.0f}"


@dataclass(frozen=True)
class Node:
    """One step."""

    id: str
    """The step's `id`, or else its flow and position, as in `clean[2]`."""
    kind: str
    """`read`, `write`, `from`, or the name of a processor."""
    flow: str
    """The name of its flow."""
    place: Place
    """The place of the step's value."""
    inputs: Mapping[str, Edge | None] = field(default_factory=dict)
    """By port, in the order that they are consumed. None where a name was not found."""
    dataset: Dataset | None = None
    """What it reads or writes."""
    model: type[Component] | None = None
    """The class of its processor."""
    component: Component | None = None
    """None if its options have a mistake."""
    bare: str | None = None
    """The option that was written without its name."""
    max_rejected: Allowance | None = None
    """How many bad rows it may route."""
    prefix: str = ""
    """What the columns of reasons start with."""
    consumed: frozenset[str] = frozenset()
    """The outputs that some step takes."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options as they were declared, with `${name}` left in."""
    contract: Contract | None = None
    """The contract that the step's option `contract` names."""
    lookups: Mapping[str, tuple[Dataset, Lookup]] = field(default_factory=dict)
    """By id, the datasets that the step reads for itself."""
    aliases: tuple[str, ...] = ()
    """Its further names, if a `use` has brought it."""

    @property
    def title(self) -> str:
        """The step's name in messages."""
        return self.dataset.title if self.dataset else f'step "{self.id}" ({self.kind})'

    @property
    def interface(self) -> Interface | None:
        """Its named inputs and outputs, if it declares them."""
        return self.component.interface() if isinstance(self.component, Step) else None

    @property
    def outputs(self) -> tuple[str, ...] | None:
        """The names of its outputs, the main one first; None if a mistake leaves them unknown."""
        if self.kind in (READ, WRITE, FROM):
            return (MAIN,) if self.kind == FROM else (MAIN, REJECTED)
        if self.model is None or not issubclass(self.model, Step):
            return (MAIN,) if self.model else None
        if self.component is None and self.model.interface is not Step.interface:
            return None
        return tuple(self.interface.outputs) if self.interface else (MAIN, *self.model.side_outputs)

    @property
    def edge(self) -> Edge:
        """Its main output, which the next step of its flow takes."""
        return Edge(self.id, next(iter(self.outputs or ()), MAIN))

    def gives_reasons(self, output: str) -> bool:
        """Whether the rows of `output` gain the columns that say why they were rejected."""
        return output == REJECTED and self.interface is None


@dataclass(frozen=True)
class Plan:
    """The steps, each after those that feed it."""

    name: str
    """The pipeline's name."""
    file: str
    """The file that defines it."""
    profile: str | None
    """The name of the chosen profile."""
    nodes: tuple[Node, ...]
    """The steps."""
    flows: Mapping[str, Edge]
    """By name, where each flow ends."""
    parameters: Mapping[str, str]
    """The values of the parameters that are not secret."""
    memory_limit: int
    """In bytes, for each whole-input step."""
    sensitive: frozenset[str] = frozenset()
    """The names of the fields that any contract marks as sensitive."""
    checkpoint_every: float = 5
    """In seconds."""
    checkpoint_rows: int | None = field(default=None, kw_only=True)
    """How many rows read bring a checkpoint on before its time."""

    table: str | None = None
    """The table that it is for, if it is the plan of one among many."""
    is_part: bool = False
    """Whether `--only` has left out flows that share its state."""

    def only(self, steps: Collection[str]) -> "Plan":
        """The plan of these steps, and of those that feed them."""
        nodes = tuple(reversed(self.feeding(steps)))
        kept = {node.id for node in nodes}
        flows = {name: edge for name, edge in self.flows.items() if edge.node in kept}
        return replace(self, nodes=nodes, flows=flows)

    def with_datasets(self, changed: Mapping[str, Dataset]) -> "Plan":
        """The plan with these in the place of the datasets of the same ids."""
        nodes = (
            replace(node, dataset=changed.get(node.dataset.id, node.dataset))
            if node.dataset
            else node
            for node in self.nodes
        )
        return replace(self, nodes=tuple(nodes))

    def node(self, name: str) -> Node:
        """The step with this id."""
        return next(node for node in self.nodes if node.id == name)

    def source(self, name: str) -> Dataset:
        """The dataset with this id that it reads."""
        return next(dataset for dataset in self.datasets(READ) if dataset.id == name)

    def identity(self, edge: Edge) -> str | None:
        """`name@version#output`, if the step has an interface."""
        interface = self.node(edge.node).interface
        return interface.identity(edge.output) if interface else None

    def made_by(self, node: Node) -> Edge | None:
        """The nearest output with an identity from which the rows of `node` come."""
        edge = node.inputs.get(MAIN)
        while edge is not None and self.identity(edge) is None:
            edge = self.node(edge.node).inputs.get(MAIN)
        return edge

    def upstream(self, dataset: str) -> list[Node]:
        """The step that writes `dataset`, and every step that its rows depend on."""
        writes = (node for node in self.nodes if node.kind == WRITE)
        ids = [write.id for write in writes if write.dataset and write.dataset.id == dataset]
        return self.feeding(ids)

    def feeding(self, steps: Collection[str]) -> list[Node]:
        """The `steps`, and every step that their rows depend on, last first."""
        found, needed = [], set(steps)
        for node in reversed(self.nodes):
            if node.id in needed:
                needed.update(edge.node for edge in node.inputs.values() if edge)
                found.append(node)
        return found

    def parents_of(self, dataset: str) -> list[Node]:
        """The steps that make children of their rows on the way to `dataset`."""
        steps = (node for node in self.upstream(dataset) if isinstance(node.component, Step))
        return [node for node in steps if cast(Step, node.component).as_children()]

    @property
    def lookups(self) -> list[Dataset]:
        """The datasets that steps read for themselves."""
        return [dataset for node in self.nodes for dataset, _ in node.lookups.values()]

    def sources_of(self, dataset: str) -> set[str]:
        """The ids of the datasets that the rows of `dataset` depend on."""
        return sources_among(self.upstream(dataset))

    def datasets(self, kind: str) -> list[Dataset]:
        """The datasets that steps of `kind` read or write, each once. Captured is not written."""
        used = (node.dataset for node in self.nodes if node.kind == kind and node.dataset)
        real = (dataset for dataset in used if kind != WRITE or dataset.captured is None)
        return list({dataset.id: dataset for dataset in real}.values())


def sources_among(nodes: Collection[Node]) -> set[str]:
    """The ids of the datasets that these steps read."""
    return {node.dataset.id for node in nodes if node.kind == READ and node.dataset}
