"""The base of processors that use a flow's abilities: see `etlrelay.core.steps`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.core import Batch
from etlrelay.core.declarations import Interface, Origin
from etlrelay.core.steps import LATE, MAIN, REJECTED, Extent, Operator, Setting, Shape
from etlrelay.core.violations import describe_row
from etlrelay.diagnostics import Problem
from etlrelay.plugins.component import Component, Context

logger = logging.getLogger(__name__)


class Step(Component):
    """A processor that declares its output's columns, and may have more inputs and outputs."""

    needs_whole_input: ClassVar[bool] = False
    """Whether it holds rows back until an input has ended. If so, it runs only in flows."""
    rows: ClassVar[Literal["kept", "filtered", "reshaped"]] = "kept"
    """`kept`: each row leaves on exactly one output, which the runner verifies. `filtered`: some
    are dropped on purpose. `reshaped`: rows are merged or multiplied."""
    keeps_columns: ClassVar[bool] = False
    """Whether its output has its input's columns, so checking can go on past a mistake in it."""
    side_outputs: ClassVar[tuple[str, ...]] = ()
    summaries: ClassVar[tuple[str, ...]] = ()
    """The side outputs whose rows are about the input, not from it."""
    row_by_row: ClassVar[bool] = False
    """Whether what it makes of a row depends on no other row."""
    stops_early: ClassVar[bool] = False
    """Whether it may be done before its input has ended."""
    copies_values: ClassVar[bool] = False
    """Whether an output column that has the name of an input column has its values too."""

    def interface(self) -> Interface | None:
        """Its inputs and outputs, if they have names and contracts of their own."""
        return None

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin | None:
        """Where a column of one of its outputs comes from, or None if it cannot say."""
        copied = self.copies_values and column in inputs[MAIN].schema.names
        return Origin.copy(column) if copied else None

    def foresee(self) -> Iterable[Problem]:
        """For `check`: mistakes that the operator would meet, and report, only with rows."""
        return ()

    def other_inputs(self) -> Mapping[str, str]:
        """For each further input, the flow that feeds it, by the option that names that flow."""
        return {}

    def whole_inputs(self) -> tuple[str, ...]:
        """The inputs that have to end before it can give anything."""
        return (MAIN, *self.other_inputs()) if self.needs_whole_input else ()

    def extent(self, given: Extent) -> Extent:
        """The extent of its outputs; ValueError, with the reason, if it cannot work on `given`."""
        return given

    def spread_by(self, inputs: Mapping[str, Shape]) -> Mapping[str, Sequence[str]] | None:
        """How a back end may divide its input. None: not at all. Empty: anyhow.

        Otherwise by port, the columns whose equal values have to stay together. The rows of a
        summary are added up, column by column.
        """
        return {} if self.row_by_row else None

    def follows_order(self) -> bool:
        """Whether the order of its input can change which rows it gives."""
        return not self.row_by_row

    def windows(self) -> str | None:
        """If it cuts a stream into windows: text that is equal for steps that cut alike."""
        return None

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        """The input columns that it takes to give the `wanted` ones. None stands for all."""
        return None

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        """Check the options against the inputs, and make the operator.

        After reporting a mistake it should still give the shapes that it has a fair idea of.
        """
        raise NotImplementedError

    def build(self, context: Context) -> Any:
        """Make a processor for `Pipeline`."""
        return StepProcessor(self)


class StepProcessor:
    """Runs a step in a `Pipeline`. There is nowhere to route a bad row, so it is a ValueError."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.needs_whole_input = step.needs_whole_input
        self._prepared: tuple[pa.Schema, Operator] | None = None
        self._rows = 0

    def process(self, batch: Batch) -> Batch:
        """The step's main output for `batch`."""
        operator = self._operator(batch.table.schema)
        passed = []
        for output in operator.push(batch.table, MAIN):
            if output.name == MAIN:
                passed.append(output.table)
            elif output.name in (REJECTED, LATE) and output.table.num_rows:
                fault = describe_row(output.table, output.violations, 0)
                raise ValueError(f"row {self._rows + output.first + 1}: {fault}")
        self._rows += batch.table.num_rows
        return Batch(pa.concat_tables(passed or [empty_table(operator.shapes[MAIN].schema)]))

    def _operator(self, schema: pa.Schema) -> Operator:
        if self._prepared is None or not self._prepared[0].equals(schema):
            setting = Setting()
            operator = self.step.prepare({MAIN: Shape(schema)}, setting)
            if setting.problems:
                raise ValueError("; ".join(map(str, setting.problems)))
            for warning in setting.warnings:
                logger.warning("%s", warning)
            self._prepared = schema, operator
        return self._prepared[1]
