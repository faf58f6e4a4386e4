"""Run parameters: their values, and `${name}` in options."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator

from etlrelay.contracts import Spelling
from etlrelay.diagnostics import KeyPath, Problem, no_such, quoted
from etlrelay.parameters import REFERENCE, require_declared
from etlrelay.plugins import Options, OptionsError, VariableName, single_value
from etlrelay.types import parse_type, type_name
from etlrelay_arrow.contracts import convert, survives_as_float
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading import tables
from etlrelay_flow.loading.project import Project

DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_SAMPLES = ("1", "2000-01-01", "00:00", "2000-01-01T00:00Z", "0")


class ParameterSpec(Options):
    """One entry of `params`."""

    type: Annotated[Any, AfterValidator(lambda name: parse_type(str(name)))] = pa.string()
    """One of a contract's types; by default text."""
    default: Annotated[Any, AfterValidator(single_value)] = None
    env: VariableName | None = None
    """The environment variable that holds the value."""
    secret: bool = True
    """With `env`. If false, the value is used and recorded like that of any other parameter."""

    @property
    def is_secret(self) -> bool:
        return self.env is not None and self.secret


@dataclass
class Parameters:
    """Every declared parameter. While only checking, one with no value has a stand-in."""

    values: dict[str, pa.Scalar] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """The values as text, for the parameters that have one and are not secret."""
    secret: set[str] = field(default_factory=set)

    table: str | None = None
    """The value of `${table}`, if that is the name of one table among many."""

    def with_table(self, name: str | None) -> "Parameters":
        """With `${table}` added. None leaves it standing, while only checking."""
        values = {**self.values, tables.PARAMETER: pa.scalar(name or tables.REFERENCE)}
        texts = self.texts | ({} if name is None else {tables.PARAMETER: name})
        return Parameters(values, texts, self.secret, name)

    def fill(self, options: Mapping[str, Any], skip: frozenset[str]) -> dict[str, Any]:
        """Substitute each `${name}` in `options`, but not under `skip` keys; or OptionsError."""
        problems: list[Problem] = []

        def within(path: KeyPath) -> "Parameters":
            in_a_path = self.table is not None and str(path[-1]).endswith("path")
            return self.with_table(tables.as_file_name(str(self.table))) if in_a_path else self

        def visit(value: Any, path: KeyPath) -> Any:
            if isinstance(value, Mapping):
                return {key: visit(item, (*path, key)) for key, item in value.items()}
            if isinstance(value, list):
                return [visit(item, (*path, index)) for index, item in enumerate(value)]
            try:
                return within(path)._substitute(value) if isinstance(value, str) else value
            except OptionsError as error:
                problems.extend(problem.under(*path) for problem in error.problems)
                return value

        filled = {key: v if key in skip else visit(v, (key,)) for key, v in options.items()}
        if problems:
            raise OptionsError(problems)
        return filled

    def _substitute(self, text: str) -> Any:
        for name in REFERENCE.findall(text):
            require_declared(name, self.values)
            if name in self.secret:
                message = f"${{{name}}} is secret, so only SQL may use it"
                raise OptionsError([Problem((), f"{message}; if it is not, give it secret: false")])
        if whole := REFERENCE.fullmatch(text):
            value = self.values[whole[1]]
            plain = value.type in (pa.bool_(), pa.float64()) or pa.types.is_integer(value.type)
            if pa.types.is_decimal(value.type) and survives_as_float(str(value)):
                return float(value.as_py())
            return value.as_py() if plain else self.texts.get(whole[1], _stand_in(value, text))
        return REFERENCE.sub(lambda match: self.texts.get(match[1], match[0]), text)


def _stand_in(value: pa.Scalar, reference: str) -> str:
    return reference if value.type == pa.string() else str(value.cast(pa.string()))


def load_parameters(
    project: Project,
    given: Mapping[str, str],
    getenv: Callable[[str], str | None] | None,
    findings: Findings,
    today: str | None = None,
) -> Parameters:
    """Resolve the values. Without `getenv` nothing will run, so none has to be set.

    `today` is the day that a scheduled run is for.
    """
    day = date.fromisoformat(today) if today else datetime.now(UTC).date()
    declared = project.params
    for name in given.keys() - declared.keys():
        message = f"--param: {no_such('parameter', name, declared, 'no')}"
        findings.add(Place(), message, "unknown-name")
    parameters = Parameters()
    by_profile = {name: one for name, one in project.values.items() if name not in given}
    given = {**given, **{name: one.value for name, one in by_profile.items()}}
    for name, declaration in declared.items():
        parameters.values[name] = pa.scalar(None)
        try:
            value, place = declaration.value, declaration.place
            spec = ParameterSpec.parse({"type": value} if isinstance(value, str) else value)
            parameters.values[name] = next(_samples(spec.type))
            if spec.default is not None and place.document:
                written = place.document.written((*place.path, "default"))
                spec = spec.model_copy(
                    update={"default": spec.default if written is None else written}
                )
            if spec.env is None and "secret" in spec.model_fields_set:
                raise OptionsError([Problem(("secret",), "goes with env", in_key=True)])
            if spec.is_secret:
                parameters.secret.add(name)
            declaration = by_profile.get(name, declaration)
            if (text := _text(name, spec, given, getenv, day)) is not None:
                parameters.values[name] = _value(name, text, spec)
                if not spec.is_secret:
                    parameters.texts[name] = text
        except OptionsError as error:
            for problem in error.problems:
                findings.problem(declaration.place, problem)
    return parameters


def _text(
    name: str,
    spec: ParameterSpec,
    given: Mapping[str, str],
    getenv: Callable[[str], str | None] | None,
    today: date,
) -> str | None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise _problem("a parameter's name is made of letters, digits and underscores")
    if spec.env is not None and spec.secret:
        if name in given or spec.default is not None:
            message = f'"{name}" is secret, so its value comes only from {spec.env}'
            raise _problem(f"{message}; if it is not, say secret: false")
        if getenv is not None and not getenv(spec.env):
            raise _problem(f'parameter "{name}" needs {spec.env}, which is not set', "missing-env")
        return getenv(spec.env) if getenv else None
    # Not through `getenv`, which would mask the value wherever it is shown.
    outside = os.environ.get(spec.env) if spec.env and getenv else None
    text = given.get(name, outside or (None if spec.default is None else str(spec.default)))
    if text is None and getenv is not None and spec.env:
        raise _problem(f'parameter "{name}" needs {spec.env}, which is not set', "missing-env")
    if text is None and getenv is not None:
        raise _problem(f'parameter "{name}" has no default; give --param {name}=VALUE')
    if pa.types.is_date(spec.type) and text in DAYS:
        return str(today + timedelta(days=DAYS[str(text)]))
    return text


def _value(name: str, text: str, spec: ParameterSpec) -> pa.Scalar:
    value = convert(pa.array([text], pa.string()), spec.type, Spelling())[0]
    if not value.is_valid:
        shown = f"the value of {spec.env}" if spec.is_secret else quoted(text)
        raise _problem(f'parameter "{name}": {shown} is not a valid {type_name(spec.type)}')
    return value


def _samples(dtype: pa.DataType) -> Iterator[pa.Scalar]:
    yield from convert(pa.array(_SAMPLES, pa.string()), dtype, Spelling()).drop_null()


def _problem(message: str, code: str = "invalid-option") -> OptionsError:
    return OptionsError([Problem((), message, code)])
