"""The results and the errors of a flow's methods."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import Diagnostic, no_such, plural


@dataclass(frozen=True)
class _Diagnosed:
    diagnostics: tuple[Diagnostic, ...]
    """Errors, warnings and notices, with no secrets."""

    def has_diagnostic(self, code: str) -> bool:
        """Whether any diagnostic has `code`, such as `missing-output`."""
        return any(diagnostic.code == code for diagnostic in self.diagnostics)

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        """The diagnostics whose severity is `error`."""
        return tuple(found for found in self.diagnostics if found.severity == "error")

    def raise_for_errors(self) -> None:
        """Raise FlowError if there are errors."""
        if self.errors:
            raise FlowError(self)


class FlowError(Exception):
    """A flow has mistakes, or its run failed. `result` is the report or the run's result."""

    def __init__(self, result: _Diagnosed) -> None:
        super().__init__("\n".join(map(str, result.errors)))
        self.result, self.diagnostics = result, result.diagnostics


@dataclass(frozen=True)
class ValidationReport(_Diagnosed):
    """The diagnostics that checking a flow has found."""

    @property
    def valid(self) -> bool:
        """Whether there is no error."""
        return not self.errors


@dataclass(frozen=True)
class OutputResult:
    """The identity and the row count of one output of a run."""

    identity: str
    row_count: int
    _sole_row: pa.Table | None = field(repr=False, compare=False)

    def value(self, field: str) -> Any:
        """A field of an output that has just one row, as metrics do; ValueError otherwise."""
        if self._sole_row is None:
            raise ValueError(f"{self.identity} has {plural(self.row_count, 'row')}, not one")
        if field not in self._sole_row.column_names:
            raise ValueError(no_such("field", field, self._sole_row.column_names, "no"))
        return self._sole_row[field][0].as_py()


@dataclass(frozen=True)
class RunResult(_Diagnosed):
    """The diagnostics, the row counts and the outputs of a run."""

    datasets: Mapping[str, Mapping[str, Any]]
    steps: Mapping[str, Mapping[str, Any]]
    """Both `datasets` and `steps` are as in `etlrelay run --json`."""
    _outputs: Mapping[str, OutputResult] = field(repr=False)
    """By `step.output`, or for a Load or an Extract by its name."""
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By name, the status and the counts of each, if a dataset has `tables`."""

    @property
    def success(self) -> bool:
        """Whether every critical output was published."""
        return not self.errors

    def output(self, name: str) -> OutputResult:
        """Find an output by name, `step.name`, identity or its Load's name; or KeyError."""
        named = ((key, result) for key, result in self._outputs.items() if "." in key)
        found = [key for key, result in named if name in (key.partition(".")[2], result.identity)]
        if len(found) > 1:
            raise KeyError(f'several steps have the output "{name}"; choose from {found}')
        if not found and name not in self._outputs:
            raise KeyError(no_such("output", name, self._outputs, "this run has no"))
        return self._outputs[found[0] if found else name]
