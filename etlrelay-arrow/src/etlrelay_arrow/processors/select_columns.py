"""The processor `select_columns`."""

from collections.abc import Mapping

from pydantic import Field, field_validator

from etlrelay.columns import column_index, require_distinct
from etlrelay.plugins import MAIN, Batch, Context, Operator, Output, Setting, Shape, Step, Transform


class SelectColumns:
    """Keeps `columns`, in that order. Naming one twice is a ValueError."""

    repeatable = True

    def __init__(self, columns: list[str]) -> None:
        self.columns = list(columns)
        require_distinct(self.columns, "the selection", "list each once")

    def process(self, batch: Batch) -> Batch:
        """ValueError if a name matches no column of `batch`, or several."""
        schema = batch.table.schema
        return Batch(batch.table.select([column_index(schema, name) for name in self.columns]))


class SelectColumnsOptions(Step):
    """Keeps some columns and drops the rest."""

    repeatable = True
    copies_values = True
    row_by_row = True

    columns: list[str] = Field(min_length=1)
    """The columns to keep, in their new order."""

    @field_validator("columns")
    @classmethod
    def _distinct(cls, columns: list[str]) -> list[str]:
        return SelectColumns(columns).columns

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        return frozenset(self.columns)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape = inputs[MAIN]
        fields = [setting.column(shape, name, "columns", n) for n, name in enumerate(self.columns)]
        selected = shape.having(fields)
        return Transform({MAIN: selected}, lambda rows: [Output(rows.select(self.columns))])

    def build(self, context: Context) -> SelectColumns:
        return SelectColumns(self.columns)
