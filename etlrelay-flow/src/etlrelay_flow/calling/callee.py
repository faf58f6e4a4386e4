"""The function that a step calls, and the checks on its parameters and its results."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from etlrelay.contracts import Contract
from etlrelay.diagnostics import no_such, suggestion
from etlrelay.plugins import MAIN, FrameEngine, Interface, OutputError

Lineage = Mapping[str, Mapping[str, Sequence[tuple[str, str]]]]
"""By output and column, the inputs and columns that it is declared to come from."""


@dataclass(frozen=True)
class Callee:
    """An implementation of a transformation, or a plain function, with its engine."""

    function: Callable[..., Any]
    engine: type[FrameEngine]
    inputs: Mapping[str, Contract | None]
    outputs: Mapping[str, Contract | None]
    """In both `inputs` and `outputs`, the first entry is the main one."""
    per_batch: bool
    lineage: Lineage
    interface: Interface | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def ports(self) -> dict[str, str]:
        """The name of the input at each port."""
        first, *others = self.inputs
        return {MAIN: first} | {name: name for name in others}

    def title(self, output: str) -> str:
        """The name of an output in messages."""
        if self.interface is None:
            return "its result"
        return f'output "{output}" ({self.interface.identity(output)})'

    def mismatches(self) -> Iterator[str]:
        """Why the function cannot be called with the inputs and the arguments."""
        given, parameters = [*self.inputs, *self.arguments], _parameters(self.function)
        for name, parameter in parameters.items():
            if name not in given and parameter.default is parameter.empty:
                hint = suggestion(name, given) or f"; it is given {', '.join(given)}"
                yield f'{self._name} takes "{name}", which is no input or argument{hint}'
        for name in self.arguments if not self._takes_any else ():
            if name not in parameters:
                yield no_such("parameter", name, parameters, f"{self._name} has no")

    def call(self, frames: Mapping[str, Any]) -> Mapping[str, Any]:
        """Call the function and give each output's frame; OutputError unless all are declared."""
        parameters = _parameters(self.function)
        given = {**frames, **self.arguments}
        in_order = [key for key, param in parameters.items() if param.kind is param.POSITIONAL_ONLY]
        leading = [given.pop(name) for name in in_order if name in given]
        named = {key: value for key, value in given.items() if key in parameters or self._takes_any}
        returned = self.function(*leading, **named)
        first = next(iter(self.outputs))
        if self.interface is None or not isinstance(returned, Mapping):
            if len(self.outputs) > 1:
                names = ", ".join(f"{name}=..." for name in self.outputs)
                message = f"{self._name} returned {type(returned).__name__}"
                message += f"; return TransformationOutputs({names})"
                raise OutputError(first, "missing-output", message)
            returned = {first: returned}
        present = [name for name, frame in returned.items() if frame is not None]
        if faults := list(self._faults(present)):
            raise ExceptionGroup("outputs", faults)
        for name in present:
            if not isinstance(returned[name], self.engine.returns):
                wanted = " or ".join(cls.__name__ for cls in self.engine.returns)
                kind = type(returned[name])
                found = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
                message = f"{self.title(name)} is a {found}, and this engine needs a {wanted}"
                raise OutputError(name, "contract-violation", message)
        return {name: returned[name] for name in self.outputs}

    def foreseen(self) -> Iterator[OutputError]:
        """Missing and undeclared outputs in the source's `return TransformationOutputs(...)`."""
        with suppress(OSError, TypeError, SyntaxError):
            definition = ast.parse(textwrap.dedent(inspect.getsource(self.function))).body[0]
            wrapped = hasattr(self.function, "__wrapped__")  # A decorator may add outputs.
            for call in () if wrapped or self.interface is None else _returned_calls(definition):
                names = [keyword.arg for keyword in call.keywords if keyword.arg]
                spelt_out = len(names) == len(call.keywords) and not call.args
                if spelt_out and ast.unparse(call.func).endswith("TransformationOutputs"):
                    yield from self._faults(names)

    def _faults(self, returned: Sequence[str]) -> Iterator[OutputError]:
        for name in (name for name in self.outputs if name not in returned):
            message = f"{self._name} does not return {self.title(name)}"
            fix = "if it has no rows, return it empty"
            yield OutputError(name, "missing-output", f"{message}; {fix}")
        for name in (name for name in returned if name not in self.outputs):
            message = f"{self._name} returns {self.title(name)}, which is not declared"
            fix = suggestion(name, self.outputs) or "; declare it, or leave it out"
            yield OutputError(name, "undeclared-output", message + fix)

    @property
    def _name(self) -> str:
        return f"{getattr(self.function, '__name__', 'the function')}()"

    @property
    def _takes_any(self) -> bool:
        parameters = inspect.signature(self.function).parameters.values()
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def first_parameter(function: Callable[..., Any]) -> str | None:
    """The name under which a plain function takes its table."""
    return next(iter(_parameters(function)), None)


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    found = inspect.signature(function).parameters.items()
    variadic = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
    return {name: parameter for name, parameter in found if parameter.kind not in variadic}


def _returned_calls(node: ast.AST) -> Iterator[ast.Call]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return) and isinstance(child.value, ast.Call):
            yield child.value
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _returned_calls(child)
