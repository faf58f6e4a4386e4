"""The source `python`."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from os import PathLike
from typing import Annotated, Any, Self

from pydantic import PrivateAttr, ValidationInfo, WithJsonSchema, model_validator

from etlrelay.diagnostics import Problem
from etlrelay.plugins import Context, OptionsError, Traits, VariableName, context_of
from etlrelay_arrow.connectors import RecordSource
from etlrelay_arrow.objects import is_table
from etlrelay_flow.calling.errors import CallError
from etlrelay_flow.loading.importing import ImportProblemError, import_object

_SINCE = "since"


class PythonSource(RecordSource):
    """Reads the dicts or the tables that a function of yours yields."""

    call: Annotated[Any, WithJsonSchema({"type": "string"})]
    """As `module:function`. A parameter `since` gets where the cursor stands, at first None."""
    arguments: Mapping[str, Any] = {}
    """Keyword arguments for the function."""
    arguments_env: Mapping[str, VariableName] = {}
    """Secret ones, each with the variable that holds it."""

    _function: Callable[..., Any] = PrivateAttr()

    @model_validator(mode="after")
    def _resolve(self, info: ValidationInfo) -> Self:
        try:
            folder = context_of(info).folder
            self._function = self.call if callable(self.call) else import_object(self.call, folder)
        except ImportProblemError as error:
            raise OptionsError([Problem(("call",), str(error), "unknown-name")]) from None
        waits = inspect.iscoroutinefunction, inspect.isasyncgenfunction
        if not callable(self._function) or any(test(self._function) for test in waits):
            raise OptionsError([Problem(("call",), "must be a plain function or generator")])
        if _SINCE in self.arguments and self.cursor:
            message = (
                "comes from the cursor; give it a default in the function, for when it is None"
            )
            raise OptionsError([Problem(("arguments", _SINCE), message, in_key=True)])
        try:
            inspect.signature(self._function).bind(**self._arguments(None, lambda _: None))
        except TypeError as error:
            raise OptionsError([Problem(("arguments",), f"{self._name}: {error}")]) from None
        return self

    def traits(self, context: Context) -> Traits:
        return replace(super().traits(context), label=self._name)

    def selection(self) -> object:
        if self._name.endswith("<lambda>") and inspect.isfunction(self.call):
            code = self.call.__code__  # It has no name, so go by what it mentions.
            literals = [one for one in code.co_consts if isinstance(one, str | int)]
            return code.co_names, code.co_freevars, literals, self.arguments
        if not isinstance(self.call, partial):
            return self._name, self.arguments
        given = [*enumerate(self.call.args), *sorted(self.call.keywords.items())]
        # The text of another object, such as a connection, differs from run to run.
        plain = [pair for pair in given if isinstance(pair[1], str | int | date | PathLike)]
        return self._name, self.arguments, plain

    def records(self, context: Context, since: Any) -> Iterator[Any]:
        try:
            rows = self._function(**self._arguments(since, context.getenv))
            is_many = isinstance(rows, Iterable) and not isinstance(rows, Mapping | str | bytes)
            yield from rows if is_many and not is_table(rows) else [rows]
        except (Exception, SystemExit) as error:
            raise CallError(self._function, error) from error

    @property
    def _name(self) -> str:
        """Not with its module's name, which is __main__ when its file is run."""
        call = self.call.func if isinstance(self.call, partial) else self.call
        own = getattr(call, "__qualname__", type(call).__name__)
        return self.call if isinstance(self.call, str) else own

    def _arguments(self, since: object, getenv: Callable[[str], str | None]) -> dict[str, Any]:
        resumes = _SINCE in inspect.signature(self._function).parameters
        secret = {name: getenv(variable) for name, variable in self.arguments_env.items()}
        return {**({_SINCE: since} if resumes else {}), **self.arguments, **secret}
