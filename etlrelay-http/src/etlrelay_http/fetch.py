"""The step `fetch`."""

from collections.abc import Mapping

import pyarrow as pa
from pydantic import Field

from etlrelay.diagnostics import quoted
from etlrelay.plugins import MAIN, REJECTED, Operator, Origin, Setting, Shape, Step, Text
from etlrelay.types import sensitive
from etlrelay_http.options import HttpSource


class Fetch(Step):
    """For each row, reads an `http` dataset into a list column. A failed request is a bad row."""

    side_outputs = (REJECTED,)

    dataset: Text
    """The dataset. Its `path`, `query` and `body` may hold `{column}`, for the row's value."""
    into: Text
    """The new column, which has the list of records."""
    concurrency: int = Field(default=4, ge=1, le=64)
    """How many requests to make at a time."""

    def datasets(self) -> dict[str, str]:
        return {"dataset": self.dataset}

    def follows_order(self) -> bool:
        return False

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        fetched = Origin(logic=f"the records of {self.dataset}")
        return fetched if column == self.into else Origin.copy(column)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape, lookup = inputs[MAIN], setting.datasets.get(self.dataset)
        if lookup is None or not isinstance(options := lookup.options, HttpSource):
            if lookup is not None:
                setting.report(("dataset",), "has to be of type http", "invalid-option")
            return Operator({REJECTED: shape})
        for name in options.columns:
            found = setting.column(shape, name, "dataset")
            setting.expect(found, not pa.types.is_nested(found.type), "a plain value", "dataset")
        faults = {
            "has a cursor, which applies only where it is read": options.cursor,
            "has to be JSON": options.format not in (None, "json"),
            "needs a contract in a stream": setting.endless and not lookup.contract,
        }
        for message in (message for message, applies in faults.items() if applies):
            setting.report(("dataset",), f"{quoted(self.dataset)} {message}", "invalid-option")
        if self.into in shape.schema.names:
            setting.report(("into",), "there is such a column already", "invalid-option")
        shapes = {REJECTED: shape}
        if contract := lookup.contract:
            items = pa.struct((field.name, field.type) for field in contract.fields)
            column = pa.field(self.into, pa.list_(items))
            hidden = any(field.hidden for field in contract.fields)
            shapes[MAIN] = shape.having([*shape.schema, sensitive(column) if hidden else column])
        from etlrelay_http.fetching import Fetching

        return Fetching(shapes, self.into, self.concurrency, lookup, setting.scratch)
