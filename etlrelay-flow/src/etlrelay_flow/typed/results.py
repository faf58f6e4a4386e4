"""The results and the errors of a flow's methods."""

import html
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import Diagnostic, no_such, plural, suggestion


@dataclass(frozen=True, repr=False)
class _Diagnosed:
    diagnostics: tuple[Diagnostic, ...]
    """Errors, warnings and notices, with no secrets."""
    _cause: BaseException | None = field(default=None, kw_only=True, compare=False)

    def __repr__(self) -> str:
        kinds = Counter(found.severity for found in self.diagnostics)
        counts = [plural(kinds[kind], kind) for kind in ("error", "warning") if kinds[kind]]
        return f"<{type(self).__name__} {', '.join([*self._headline(), *counts])}>"

    def _repr_html_(self) -> str:
        said = "".join(f"<pre>{html.escape(str(found))}</pre>" for found in self.diagnostics)
        return f"<p><b>{html.escape(', '.join(self._headline()))}</b></p>{self._counts()}{said}"

    def _headline(self) -> list[str]:
        return ["invalid" if self.errors else "valid"]

    def _counts(self) -> str:
        return ""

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
            raise FlowError(self) from self._cause


class FlowError(Exception):
    """A flow has mistakes, or its run failed. `result` is the report or the run's result.

    Its cause is the exception behind the failure, unless that could show a hidden value.
    """

    def __init__(self, result: _Diagnosed) -> None:
        super().__init__("\n".join(map(str, result.errors)))
        self.result, self.diagnostics = result, result.diagnostics


@dataclass(frozen=True, repr=False)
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
    """As `name@version#output`, or else the step's name."""
    row_count: int
    """How many rows it gave."""
    _sole_row: pa.Table | None = field(repr=False, compare=False)

    def value(self, field: str) -> Any:
        """A field of an output that has just one row, as metrics do; ValueError otherwise."""
        if self._sole_row is None:
            raise ValueError(f"{self.identity} has {plural(self.row_count, 'row')}, not one")
        if field not in self._sole_row.column_names:
            raise ValueError(no_such("field", field, self._sole_row.column_names, "no"))
        return self._sole_row[field][0].as_py()


@dataclass(frozen=True, repr=False)
class RunResult(_Diagnosed):
    """The diagnostics, the row counts and the outputs of a run."""

    datasets: Mapping[str, Mapping[str, Any]]
    """By id, the rows read and written, and the status."""
    steps: Mapping[str, Mapping[str, Any]]
    """Both `datasets` and `steps` are as in `etlrelay run --json`."""
    _outputs: Mapping[str, OutputResult] = field(repr=False)
    """By `step.output`, or for a Load or an Extract by its name."""
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By name, the status and the counts of each, if a dataset has `tables`."""
    id: str | None = field(default=None, kw_only=True, compare=False)
    """The id under which `etlrelay runs` lists it."""
    seconds: float = field(default=0, kw_only=True, compare=False)
    """How long it took."""
    _captured: Mapping[str, Sequence[pa.Table]] = field(default_factory=dict, compare=False)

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

    def table(self, name: str) -> pa.Table:
        """The rows of a captured dataset; KeyError for another, and FlowError after a failure."""
        self.raise_for_errors()
        if name not in self._captured:
            hint = suggestion(name, self._captured) or f"; run with capture=[{name!r}]"
            raise KeyError(f"{name} was not captured{hint}")
        return pa.concat_tables(tables) if (tables := self._captured[name]) else pa.table({})

    def _headline(self) -> list[str]:
        read, written = (
            sum(entry.get(key, 0) for entry in self.datasets.values())
            for key in ("rows_read", "rows_written")
        )
        status = "succeeded" if self.success else "failed"
        return [status, f"{plural(read, 'row')} read", f"{written:,} written"]

    def _counts(self) -> str:
        def row(tag: str, cells: Iterable[object]) -> str:
            texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
            return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"

        keys, entries = ("rows_read", "rows_written", "status"), self.tables or self.datasets
        rows = (row("td", [n, *(one.get(key, "") for key in keys)]) for n, one in entries.items())
        heading = row("th", ["Table" if self.tables else "Dataset", "Read", "Written", "Status"])
        return f"<table>{heading}{''.join(rows)}</table>" if entries else ""
