"""Carrying column types along every edge, with no row and no connection."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from etlrelay.diagnostics import Problem, no_such, suggestion
from etlrelay.plugins import MAIN, REJECTED, Operator, OptionsError, Setting, Shape, Step, ask
from etlrelay.types import inferred_like, is_sensitive, is_text, sensitive, type_name, value_type
from etlrelay_arrow.contracts import mismatches
from etlrelay_flow.checking.columns import (
    READ_REJECTS,
    read_schema,
    reason_fields,
    written_schema,
)
from etlrelay_flow.checking.extents import Extents
from etlrelay_flow.checking.merging import Merging, merged_shape
from etlrelay_flow.checking.per_release import PerRelease
from etlrelay_flow.checking.windows import window_faults
from etlrelay_flow.findings import Findings
from etlrelay_flow.loading.steps import note_problem
from etlrelay_flow.plan import FROM, READ, WRITE, Dataset, Edge, Node, Plan

_MAY_BE_TIMES = (pa.types.is_timestamp, pa.types.is_date, is_text, pa.types.is_null)
_CAST, _DROP = "; cast it with derive", "; leave it out with select_columns"


@dataclass
class Checker:
    """Prepares each step once the shapes of its inputs are known.

    The shapes of a source with no contract, or of a processor that declares none, are given to
    `learn` during the run. So the run is held to the same checks, by the same code.
    """

    plan: Plan
    """What it checks."""
    setting: Setting
    """What steps are prepared with."""
    findings: Findings
    """Where mistakes go."""
    shapes: dict[Edge, Shape] = field(default_factory=dict)
    """Those of the edges that are known by now."""
    operators: dict[str, Operator] = field(default_factory=dict)
    """Those of the steps that are prepared by now, by id."""
    streaming: bool = True
    """If false, as in a preview, an endless source counts as finite."""
    _visited: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.extents = Extents(self.plan, streaming=self.streaming)
        self._nodes = {node.id: node for node in self.plan.nodes}

    def check(self) -> None:
        """Check and prepare every step whose input shapes are known by now."""
        for node in self.plan.nodes:
            inputs = {port: edge and self.shapes.get(edge) for port, edge in node.inputs.items()}
            known = {port: shape for port, shape in inputs.items() if shape}
            if node.id not in self._visited and len(known) == len(inputs):
                self._visited.add(node.id)
                self._publish(node, self._visit(node, known))

    def anew(self, plan: Plan) -> "Checker":
        """A checker of `plan` with the same settings, whose operators have seen no row."""
        checker = Checker(plan, self.setting, self.findings)
        checker.check()
        return checker

    def learn(self, node: Node, schema: pa.Schema) -> None:
        """Take the real columns of a step that could not declare them."""
        if node.kind == READ and node.dataset:
            self._publish(node, _read_shapes(node.dataset, schema))
        elif edge := node.inputs[MAIN]:
            self._publish(node, {MAIN: self.shapes[edge].having(schema)})
        self.check()

    def input_of(self, node: Node) -> Shape | None:
        """The shape of a step's main input, once that is known."""
        edge = node.inputs.get(MAIN)
        return self.shapes.get(edge) if edge else None

    def unchecked(self) -> list[Node]:
        """The steps whose main output is still of unknown shape."""
        return [node for node in self.plan.nodes if node.edge not in self.shapes]

    def _visit(self, node: Node, inputs: Mapping[str, Shape]) -> Mapping[str, Shape]:
        if node.kind == READ:
            schema = node.dataset and node.dataset.contract and read_schema(node.dataset)
            return _read_shapes(node.dataset, schema) if node.dataset else {}
        if node.kind == FROM:
            self.operators[node.id] = Merging({MAIN: merged_shape(node, inputs, self.findings)})
        elif node.kind == WRITE and node.dataset:
            self._check_write(node, node.dataset, inputs[MAIN])
            sink, schema = node.dataset.sink, written_schema(node.dataset, inputs[MAIN])
            for refusal in sink.component.offline_refusals(schema) if sink else ():
                self.findings.add(node.place, f"{node.title}: {refusal}", "contract-violation")
            return dict.fromkeys((MAIN, REJECTED), inputs[MAIN])
        elif isinstance(node.component, Step):
            self._prepare(node, node.component, inputs)
        elif node.kind == WRITE or getattr(node.model, "keeps_columns", False):
            return {MAIN: inputs[MAIN]}
        return self.operators[node.id].shapes if node.id in self.operators else {}

    def _prepare(self, node: Node, step: Step, inputs: Mapping[str, Shape]) -> None:
        endless = self.extents.endless_ports(node)
        setting = replace(self.setting, problems=[], warnings=[], endless=bool(endless))
        setting = replace(setting, datasets={name: one for name, (_, one) in node.lookups.items()})
        make = partial(step.prepare, inputs, setting)
        try:
            self.operators[node.id] = ask(type(step), make, Operator)
        except OptionsError as error:
            setting.problems.extend(error.problems)
        if self.extents.by_window(node) and not setting.problems:
            shapes = (inputs[port] for port in endless)
            kept = (
                set(shape.groups) - set(shape.keys) & set(shape.schema.names) for shape in shapes
            )
            if not set.intersection(*kept):
                message = "it runs once per window of a stream, so keep window_start on each input"
                setting.report((), message, "unbounded")
            self.operators[node.id] = PerRelease(make, inputs, endless, setting.scratch)
        for problem in setting.problems:
            note_problem(node, self._traced(node, problem), self.findings)
        for warning in setting.warnings:
            note_problem(node, warning, self.findings, "warning")

    def _publish(self, node: Node, shapes: Mapping[str, Shape]) -> None:
        for output, shape in shapes.items():
            fields = [self._normal(field) for field in shape.schema]
            if node.gives_reasons(output):
                reasons = reason_fields(node.prefix)
                if node.kind == READ:
                    fields = [field.with_name(node.prefix + field.name) for field in fields]
                clashes = [reason.name for reason in reasons if reason.name in shape.schema.names]
                if clashes and REJECTED in node.consumed:
                    clash = f'its input has a column "{clashes[0]}", as rejected rows do'
                    self.findings.add(node.place, f"{clash}; set a prefix", in_key=True)
                fields += [reason for reason in reasons if reason.name not in clashes]
            self.shapes[Edge(node.id, output)] = shape.having(fields)
            if output == MAIN and node.dataset and node.dataset.freshness:
                self._check_freshness(node.dataset, node.dataset.freshness.column, fields)

    def _check_freshness(self, dataset: Dataset, name: str, fields: list[pa.Field]) -> None:
        place, columns = dataset.place.at("freshness", "column"), {f.name: f for f in fields}
        if name not in columns:
            self.findings.unknown(place, "column", name, columns)
        elif is_sensitive(columns[name]):
            self.findings.add(place, "freshness shows the newest time, so it cannot be sensitive")
        elif not any(test(value_type(columns[name].type)) for test in _MAY_BE_TIMES):
            message = f'column "{name}" is {type_name(columns[name].type)}, not a date or a time'
            self.findings.add(place, message, "type-mismatch")

    def _normal(self, column: pa.Field) -> pa.Field:
        """The column made nullable, and sensitive if any contract marks a field of its name."""
        plain = inferred_like(pa.field(column.name, column.type), column)
        hidden = is_sensitive(column) or column.name in self.plan.sensitive
        return sensitive(plain) if hidden else plain

    def _check_write(self, node: Node, dataset: Dataset, shape: Shape) -> None:
        def refuse(
            message: str, code: str = "contract-violation", column: str | None = None
        ) -> None:
            problem = self._traced(node, Problem((), message, code, column=column))
            self.findings.add(node.place, problem.message, code)

        names, contract = shape.schema.names, dataset.contract
        for fault in window_faults(node, dataset, self.plan, self.extents, self.shapes):
            refuse(fault, "unbounded")
        if contract is None:
            for name in (name for name in dataset.fields if name not in names):
                refuse(f"fields: {no_such('column', name, names, 'no')}", "unknown-name", name)
            return
        wants = f'contract "{contract.name}" of dataset "{dataset.id}"'
        extra = [name for name in names if name not in contract.names]
        for needed, found in mismatches(contract.fields, shape.schema):
            if found is None:
                message = f'{wants} needs a column "{needed.name}"{suggestion(needed.name, extra)}'
                refuse(message, column=needed.name)
            else:
                message = f'column "{found.name}" is {type_name(found.type)}, but {wants} needs'
                refuse(f"{message} {type_name(needed.type)}{_CAST}", "type-mismatch")
        if extra:
            listed = ", ".join(f'"{name}"' for name in extra)
            refuse(f"{wants} has no field for {listed}{_DROP}")

    def _traced(self, node: Node, problem: Problem) -> Problem:
        """Say which earlier step a missing column was lost in, if it ever existed."""
        name, edge = problem.column, node.inputs.get(MAIN)
        while name is not None and edge is not None and not node.place.in_python:
            step = self._nodes[edge.node]
            before = next(reversed([*step.inputs.values()]), None)
            if before in self.shapes and name in (had := self.shapes[before].schema.names):
                has = self.shapes[edge].schema.names
                if name in has:
                    break
                new = has[had.index(name)] if len(has) == len(had) else None
                renamed = new is not None and getattr(step.model, "rows", "") == "kept"
                fate = f'renamed it to "{new}"' if renamed and new != name else "dropped it"
                start = problem.message.partition("; ")[0]
                message = f"{start}; {step.kind} on line {step.place.line} {fate}"
                return replace(problem, message=message)
            edge = before
        return problem


def _read_shapes(dataset: Dataset, schema: pa.Schema | None) -> dict[str, Shape]:
    position, raw = READ_REJECTS
    raw = sensitive(raw) if dataset.hides_records else raw
    shapes = {REJECTED: Shape(pa.schema([position, raw]))}
    return shapes if schema is None else shapes | {MAIN: Shape(schema)}
