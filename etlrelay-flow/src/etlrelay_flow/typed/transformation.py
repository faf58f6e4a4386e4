"""Transformations: named inputs and outputs, and an implementation for each engine."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar, get_args, get_origin

import pyarrow as pa

from etlrelay.columns import without_views
from etlrelay.contracts import Contract
from etlrelay.diagnostics import no_such
from etlrelay.plugins import (
    LATE,
    MAIN,
    Interface,
    OutputError,
    PluginError,
    Plugins,
    Setting,
    Shape,
)
from etlrelay_arrow.objects import chunks_of
from etlrelay_flow.calling.callee import Callee
from etlrelay_flow.calling.gate import ContractError, Gate
from etlrelay_flow.calling.operator import Calling
from etlrelay_flow.typed.contract import DataContract
from etlrelay_flow.typed.ports import Input, Member, Output, contract_in
from etlrelay_flow.typed.source import annotations_of, kebab

F = TypeVar("F", bound=Callable[..., Any])


class TransformationOutputs(Mapping[str, Any]):
    """What an implementation returns: a frame for each declared output, by name."""

    def __init__(self, **outputs: Any) -> None:
        self._outputs = outputs

    def __getitem__(self, name: str) -> Any:
        return self._outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)


class Transformation(Member):
    """One operation, whose `Input` and `Output` annotations are its interface.

    `name`, `version` and `per_batch` may be set in the class's body, or as its keywords.
    """

    name: ClassVar[str]
    """By default the class's name in kebab case, as in `clean-customers`."""
    version: ClassVar[str] = "1.0.0"
    """It is part of each output's identity."""
    per_batch: ClassVar[bool] = False
    """Whether it is called on each batch of its first input. Other inputs still come whole."""

    _takes: ClassVar[dict[str, type[DataContract]]] = {}
    _gives: ClassVar[dict[str, Output[Any]]] = {}
    _implementations: ClassVar[dict[str, Callable[..., Any]]] = {}
    _arguments: Mapping[str, Any] = {}

    def __init_subclass__(
        cls, name: str | None = None, version: str | None = None, per_batch: bool | None = None
    ) -> None:
        cls._takes, cls._gives, cls._implementations = {}, {}, {}
        for base in cls.__bases__:
            cls._takes = {**cls._takes, **getattr(base, "_takes", {}), **cls._takes}
            cls._gives = {**cls._gives, **getattr(base, "_gives", {}), **cls._gives}
            if not issubclass(base, Transformation):
                for port, annotation in annotations_of(base).items():
                    cls._declare(port, annotation)
        for port, annotation in annotations_of(cls).items():
            cls._declare(port, annotation)
        cls.name = name or vars(cls).get("name") or kebab(cls.__name__)
        cls.version = version or cls.version
        cls.per_batch = cls.per_batch if per_batch is None else per_batch
        if not re.fullmatch(r"[\w.-]+@\d+\.\d+\.\d+\S*", f"{cls.name}@{cls.version}"):
            advice = "give a name such as clean-up, a version such as 1.0.0"
            raise TypeError(f"{cls.__name__}: {advice}")
        for port, output in cls._gives.items():
            cls._gives[port] = own = copy(output)
            own.name, own.identity = port, f"{cls.name}@{cls.version}#{port}"
            cls._check_lineage(own)

    @classmethod
    def _declare(cls, port: str, annotation: Any) -> None:
        where, kind = f"{cls.__name__}.{port}", get_origin(annotation) or annotation
        if kind not in (Input, Output):
            if any(get_origin(inner) in (Input, Output) for inner in get_args(annotation)):
                raise TypeError(f"{where} cannot be optional; where it has no rows, it is empty")
            return
        if port in (MAIN, LATE, "name") or port[0] == "_" or hasattr(Transformation, port):
            raise TypeError(f'{where}: "{port}" has a meaning of its own; choose another name')
        if (contract := contract_in(annotation, where)) is None:
            raise TypeError(f"{where} needs a contract, as in {kind.__name__}[Customer]")
        if kind is Input:
            cls._takes[port] = contract
        else:
            cls._gives[port] = copy(vars(cls).get(port, Output()))
            cls._gives[port].contract = contract

    @classmethod
    def _check_lineage(cls, output: Output[Any]) -> None:
        for column, sources in declared_lineage(output.lineage, list(cls._takes)).items():
            named = [(output.contract, column), *((cls._takes[n], field) for n, field in sources)]
            for contract, name in named:
                if name not in (names := contract.__contract__.names):
                    message = no_such("field", name, names, f"{contract.__name__} has no")
                    raise TypeError(f"{cls.__name__}.{output.name}: lineage: {message}")

    @classmethod
    def inputs(cls) -> Mapping[str, type[DataContract]]:
        """The contract of each input, in the order declared."""
        return dict(cls._takes)

    @classmethod
    def outputs(cls) -> Mapping[str, Output[Any]]:
        """Each output, with its `contract` and its `identity`, in the order declared."""
        return dict(cls._gives)

    @classmethod
    def implementation(cls, engine: str) -> Callable[[F], F]:
        """Register the decorated function for `engine`, in place of any that was before."""
        if not isinstance(engine, str):
            raise TypeError(f'name the engine, as in @{cls.__name__}.implementation("polars")')

        def register(function: F) -> F:
            if inspect.iscoroutinefunction(function):
                raise TypeError("an implementation is a plain function, also under arun")
            cls._implementations[engine] = function
            return function

        return register

    @classmethod
    def engines(cls) -> list[str]:
        """The engines for which it, or a base class, has an implementation."""
        return list(cls._implemented())

    @classmethod
    def step(cls, **inputs: Any) -> Self:
        """Make a step of a flow from it. The result has each output as an attribute.

        Beside its inputs, `arguments={...}` gives the implementation further keywords.
        """
        arguments = {} if "arguments" in cls._takes else inputs.pop("arguments", {})
        for name in inputs.keys() - cls._takes.keys():
            raise TypeError(no_such("input", name, cls._takes, f"{cls.__name__} has no"))
        if missing := [name for name in cls._takes if name not in inputs]:
            raise TypeError(f'{cls.__name__}.step() needs the input "{missing[0]}"')
        if not (cls._takes and cls._gives):
            raise TypeError(f"{cls.__name__} needs at least one Input and one Output")
        step = cls({name: inputs[name] for name in cls._takes})
        step._arguments = arguments
        for name, declared in cls._gives.items():
            setattr(step, name, output := copy(declared))
            output.member = step
        return step

    @classmethod
    def apply(
        cls,
        inputs: Mapping[str, Any],
        engine: str | None = None,
        *,
        arguments: Mapping[str, Any] | None = None,
    ) -> dict[str, pa.Table]:
        """Run it in memory on tables or iterables of rows, with every contract checked."""
        callee = replace(cls.callee(engine, Plugins()), arguments=arguments or {})
        if inputs.keys() != cls._takes.keys():
            raise TypeError(f"{cls.__name__} takes the inputs {list(cls._takes)}")
        named = callee.ports.items()
        tables = {port: _table(inputs[n], n, cls._takes[n].__contract__) for port, n in named}
        shapes = {port: Shape(table.schema) for port, table in tables.items()}
        with closing(Calling(callee, shapes, Setting())) as calling:
            made = [out for port in reversed(tables) for out in calling.push(tables[port], port)]
            made += calling.finish()
        return {
            name: pa.concat_tables(output.table for output in made if output.name == name)
            for name in cls._gives
        }

    @classmethod
    def callee(cls, engine: str | None, plugins: Plugins) -> Callee:
        """For the runner: the implementation for `engine`, or else the first; or PluginError."""
        implemented = cls._implemented()
        if not implemented:
            message = f"{cls.__name__} has no implementation; import the module that has one"
            raise PluginError(message, "unknown-name")
        chosen = engine or next(iter(implemented))
        if chosen not in implemented:
            message = no_such("for", chosen, implemented, f"{cls.__name__} has no implementation")
            raise PluginError(message, "unknown-name")
        interface = Interface(
            cls.name,
            cls.version,
            {name: model.__contract__ for name, model in cls._takes.items()},
            {name: output.contract.__contract__ for name, output in cls._gives.items()},
            inspect.cleandoc(cls.__doc__ or ""),
        )
        inputs = list(cls._takes)
        lineage = {name: declared_lineage(out.lineage, inputs) for name, out in cls._gives.items()}
        function, maker = implemented[chosen], plugins.provided("engine", chosen)
        ports = interface.inputs, interface.outputs
        return Callee(function, maker, *ports, cls.per_batch, lineage, interface)

    @classmethod
    def _implemented(cls) -> dict[str, Callable[..., Any]]:
        found: dict[str, Callable[..., Any]] = {}
        for base in cls.__mro__:
            for engine, function in vars(base).get("_implementations", {}).items():
                found.setdefault(engine, function)
        return found


def declared_lineage(
    lineage: Mapping[str, Sequence[str]], inputs: Sequence[str]
) -> dict[str, list[tuple[str, str]]]:
    """Each `input.column`, or `column` of the first input, as a pair."""

    def source(text: str) -> tuple[str, str]:
        name, dot, column = text.partition(".")
        return (name, column) if dot and name in inputs else (inputs[0], text)

    return {
        column: [source(text) for text in ([texts] if isinstance(texts, str) else texts)]
        for column, texts in lineage.items()
    }


def _table(rows: Any, name: str, contract: Contract) -> pa.Table:
    """The contract's columns. A missing one is an error, as it is for `check`."""
    chunks = chunks_of(pa.table(rows) if isinstance(rows, dict) else rows, contract, lambda _: None)
    tables, gate = [], Gate(contract, contract.schema)
    for chunk in chunks:
        for key in chunk.skipped[:1] if isinstance(rows, list) else ():
            raise TypeError(no_such("field", key, contract.names, f"{contract.name} has no"))
        table = without_views(chunk.table)
        for missing in (field for field in contract.names if field not in table.column_names):
            found = [*filter(None, table.column_names), *chunk.skipped]
            message = f'input "{name}": {no_such("column", missing, found, "no")}'
            raise OutputError("", "unknown-name", message)
        try:
            tables.append(gate.admit(table, chunk.spelling))
        except ContractError as error:
            raise OutputError("", "contract-violation", f'input "{name}": {error}') from None
    return pa.concat_tables(tables)
