"""A test as it is written, and its rows as tables."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator, Field

from etlrelay.diagnostics import Problem, no_such, quoted
from etlrelay.documents import Document
from etlrelay.plugins import Options, OptionsError, Text, must_be, single_value
from etlrelay.types import is_list, is_text
from etlrelay_arrow import jsontext
from etlrelay_flow.findings import Findings, Place

Rows = list[dict[str, Any]]

_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


class TestSpec(Options):
    """One entry of `tests`."""

    given: Mapping[str, Rows] = Field(min_length=1)
    """The rows of each dataset that is read. A column that a row leaves out is null."""
    expect: Mapping[str, Rows] = Field(default_factory=dict)
    """The rows of datasets that are written. Only the columns that they name are compared."""
    fails: Text | None = None
    """In place of `expect`: words from the error that has to stop the run."""
    params: Mapping[str, Annotated[Any, AfterValidator(single_value)]] = Field(default_factory=dict)
    """Values for the run's parameters, secret ones included."""
    ordered: bool = False
    """Whether the rows have to come in the order given."""


def load_tests(document: Document, findings: Findings) -> dict[str, TestSpec]:
    """The file's tests, by name. Those with a mistake are left out."""
    section, tests = Place(document, ("tests",)), {}
    declared = document.data.get("tests") or {}
    if not isinstance(declared, Mapping):
        findings.add(section, f"tests: {must_be('a mapping of names to tests', declared)}")
        return {}
    for name, value in declared.items():
        try:
            test = tests[str(name)] = TestSpec.parse(value)
            if bool(test.expect) == bool(test.fails):
                findings.add(section.at(name), "a test needs either expect or fails", in_key=True)
        except OptionsError as error:
            for problem in error.problems:
                findings.problem(section.at(name), problem)
    return tests


def named_columns(rows: Rows) -> list[str]:
    """The names of the columns that any row has, in the order of their first mention."""
    return list(dict.fromkeys(name for row in rows for name in row))


def as_text(rows: Rows, schema: pa.Schema, place: Place) -> pa.Table:
    """The rows as they were typed, ready for `conform`; OptionsError for a column not in it."""
    cells: dict[str, list[str | None]] = {name: [] for name in schema.names}
    for index, row in enumerate(rows):
        if unknown := [name for name in row if name not in cells]:
            message = no_such("column", unknown[0], cells, "no")
            raise OptionsError([Problem((index, unknown[0]), message, "unknown-name", in_key=True)])
        for field in schema:
            try:
                cell = cell_text(row.get(field.name), field.type, place.at(index, field.name))
            except ValueError as error:
                raise OptionsError([Problem((index, field.name), str(error))]) from error
            cells[field.name].append(cell)
    return pa.table(cells, pa.schema(dict.fromkeys(cells, pa.string())))


def cell_text(value: Any, dtype: pa.DataType, place: Place) -> str | None:
    """What to decode a value of `dtype` from; ValueError if it has another shape."""
    return jsontext.as_text(_typed(value, dtype, place), dtype)


def _typed(value: Any, dtype: pa.DataType, place: Place) -> Any:
    """`value` with its numbers as they were typed, so that 1.10 and 007 keep their zeros."""
    if isinstance(value, Mapping):
        parts = {field.name: field.type for field in dtype} if pa.types.is_struct(dtype) else None
        for key in (key for key in value if parts is not None and key not in parts):
            raise ValueError(no_such("field", key, parts or (), "no"))
        return {
            str(key): _typed(item, parts[key] if parts else pa.json_(), place.at(key))
            for key, item in value.items()
        }
    if isinstance(value, list):
        inner = dtype.value_type if is_list(dtype) else pa.json_()
        return [_typed(item, inner, place.at(index)) for index, item in enumerate(value)]
    if isinstance(value, bool) or not isinstance(value, int | float) or not place.document:
        return value
    written = place.document.written(place.path) or str(value)
    if is_text(dtype):
        return written
    return jsontext.Number(written if _JSON_NUMBER.fullmatch(written) else value)


def with_inferred_types(rows: Rows) -> pa.Table:
    """The rows of a dataset that has no contract, with types inferred from the values."""
    if not (names := named_columns(rows)):
        message = "with no rows its columns are unknown; give it a contract"
        raise OptionsError([Problem((), message)])
    return pa.table({name: _column(name, [row.get(name) for row in rows]) for name in names})


def _column(name: str, values: Sequence[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError) as error:
        message = f"the type of {quoted(name)} cannot be told; give the dataset a contract"
        raise OptionsError([Problem((), message)]) from error
