"""The step `python`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, NoReturn, Self

from pydantic import PrivateAttr, ValidationInfo, WithJsonSchema, model_validator

from etlrelay.diagnostics import KeyPath, Problem, no_such
from etlrelay.plugins import (
    MAIN,
    Context,
    Interface,
    Names,
    Operator,
    OptionsError,
    Origin,
    PluginError,
    Setting,
    Shape,
    Step,
    Text,
    context_of,
)
from etlrelay.types import type_name
from etlrelay_arrow.contracts import mismatches
from etlrelay_flow.calling.callee import Callee, first_parameter
from etlrelay_flow.calling.operator import Calling
from etlrelay_flow.loading.importing import ImportProblemError, import_object
from etlrelay_flow.typed.transformation import Transformation, declared_lineage


class Python(Step):
    """Calls a typed Transformation, or a plain function from a table to a table."""

    needs_whole_input = True
    rows = "reshaped"

    call: Annotated[Any, WithJsonSchema({"type": "string"})]
    """As `module:Name`. The module is looked up beside the pipeline's file first."""
    inputs: Mapping[str, Text] = {}
    """The flow for each further input. The step's own flow feeds the first."""
    engine: Text | None = None
    """Which implementation to run: by default the profile's `dataframe_engine`, or else the first.
    For a function, what its tables are: by default `arrow`."""
    arguments: Mapping[str, Any] = {}
    """Further keyword arguments for the function."""
    contract: Text | None = None
    """For a function: the contract of its result. Without one, what follows is unchecked."""
    per_batch: bool = False
    """For a function: call it on each batch, not once on the whole input."""
    lineage: Mapping[str, Names] = {}
    """For a function: the input columns that each column of its result comes from."""

    _callee: Callee = PrivateAttr()

    @model_validator(mode="after")
    def _resolve(self, info: ValidationInfo) -> Self:
        context, target = context_of(info), self.call
        if not callable(target):
            try:
                target = import_object(target, context.folder)
            except ImportProblemError as error:
                _refuse(("call",), str(error), "unknown-name")
        typed = isinstance(target, type) and issubclass(target, Transformation)
        callee = self._implementation(target, context) if typed else self._plain(target, context)
        self._callee = replace(callee, arguments=self.arguments)
        if problems := [Problem(("call",), mismatch) for mismatch in self._callee.mismatches()]:
            raise OptionsError(problems)
        return self

    def _implementation(self, target: type[Transformation], context: Context) -> Callee:
        for key in self.model_fields_set & {"contract", "per_batch", "lineage"}:
            _refuse((key,), f"is for plain functions; {target.__name__} declares its own")
        first, *others = target.inputs()
        for name in self.inputs.keys() - set(others):
            own = f'"{first}" is fed by the flow that this step is in'
            message = no_such("further input", name, others, f"{target.__name__} has no")
            _refuse(("inputs", name), own if name == first else message, "unknown-name")
        for name in set(others) - self.inputs.keys():
            _refuse(("inputs",), f'{target.__name__} needs a flow for its input "{name}"')
        try:
            return target.callee(self.engine or context.dataframe_engine, context.plugins)
        except PluginError as error:
            _refuse(("engine",), str(error), error.code)

    def _plain(self, target: Any, context: Context) -> Callee:
        if isinstance(target, type) or not callable(target) or not first_parameter(target):
            _refuse(("call",), "must be a Transformation, or a function that takes a table")
        if self.contract is not None and self.contract not in context.contracts:
            message = no_such("contract", self.contract, context.contracts, "no")
            _refuse(("contract",), message, "unknown-name")
        first = str(first_parameter(target))
        for name in self.inputs.keys() & {first, MAIN}:
            _refuse(("inputs", name), "is the name of the input that this step's own flow feeds")
        try:
            engine = context.plugins.provided("engine", self.engine or "arrow")
        except PluginError as error:
            _refuse(("engine",), str(error), error.code)
        inputs = dict.fromkeys([first, *self.inputs])
        outputs = {MAIN: context.contracts.get(self.contract or "")}
        lineage = {MAIN: declared_lineage(self.lineage, list(inputs))}
        return Callee(target, engine, inputs, outputs, self.per_batch, lineage)

    def interface(self) -> Interface | None:
        return self._callee.interface

    def other_inputs(self) -> Mapping[str, str]:
        return self.inputs

    def whole_inputs(self) -> tuple[str, ...]:
        return (*self.inputs,) if self._callee.per_batch else (MAIN, *self.inputs)

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin | None:
        """Only declared lineage counts. Nothing is guessed from names."""
        declared = self._callee.lineage.get(output, {}).get(column)
        if declared is not None:
            ports = {name: port for port, name in self._callee.ports.items()}
            columns = tuple((ports[name], read) for name, read in declared)
            return Origin(columns, logic="as declared")
        contract, grouped = self._callee.outputs[output], not self._callee.per_batch
        is_group = grouped and column in inputs[MAIN].groups
        added = is_group and contract and column not in contract.names
        return Origin.copy(column) if added else None

    def spread_by(self, inputs: Mapping[str, Shape]) -> Mapping[str, Sequence[str]] | None:
        """Workers can share it by batch or group, unless it has further inputs or unique fields."""
        callee, main = self._callee, inputs[MAIN]
        contracts = filter(None, (*callee.inputs.values(), *callee.outputs.values()))
        if self.inputs or any(field.unique for contract in contracts for field in contract.fields):
            return None
        groups = [name for name in main.groups if name in main.schema.names]
        return {} if callee.per_batch else {MAIN: groups} if groups else None

    def foresee(self) -> Iterator[Problem]:
        """Report the outputs that the implementation's source code leaves out, or adds."""
        return (Problem(("call",), str(error), error.code) for error in self._callee.foreseen())

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        for port, name in self._callee.ports.items():
            contract, shape = self._callee.inputs[name], inputs[port]
            path = ("call",) if port == MAIN else ("inputs", name)
            for field, _ in mismatches(contract.fields if contract else (), shape.schema):
                found = setting.column(shape, field.name, *path)
                wanted = f'{type_name(field.type)}, as its input "{name}" needs'
                setting.expect(found, False, wanted, *path)
            for column in self.lineage:
                for source, read in self._callee.lineage[MAIN][column]:
                    if source == name:
                        setting.column(shape, read, "lineage", column)
        if not self._callee.per_batch:
            setting.groups(inputs[MAIN])
        return Calling(self._callee, inputs, setting)


def _refuse(path: KeyPath, message: str, code: str = "invalid-option") -> NoReturn:
    raise OptionsError([Problem(path, message, code)])
