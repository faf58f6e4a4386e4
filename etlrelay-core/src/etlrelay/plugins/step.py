"""The base class of processors that use a flow's features: see `etlrelay.core.steps`."""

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
    """Whether the output has the input's columns, so checks can continue past its bad options."""
    side_outputs: ClassVar[tuple[str, ...]] = ()
    """The names of its outputs besides the main one, such as `rejected`."""
    summaries: ClassVar[tuple[str, ...]] = ()
    """The side outputs that hold statistics about the input, rather than its rows."""
    row_by_row: ClassVar[bool] = False
    """Whether each row is processed independently of all the others."""
    stops_early: ClassVar[bool] = False
    """Whether it may finish before its input ends, as `limit` does."""
    copies_values: ClassVar[bool] = False
    """Whether an output column with the name of an input column is an unchanged copy of it."""
    repeatable: ClassVar[bool] = False
    """Whether it reads all of its input, and has no effect outside it. Only then may a run guess
    a file's types from its first rows, and start again if they prove wrong."""

    def interface(self) -> Interface | None:
        """The step's named inputs and outputs with their contracts, if it declares them."""
        return None

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin | None:
        """The lineage of `column` in `output`, or None if it is unknown."""
        copied = self.copies_values and column in inputs[MAIN].schema.names
        return Origin.copy(column) if copied else None

    def foresee(self) -> Iterable[Problem]:
        """For `check`: problems that a run would otherwise find only once rows arrive."""
        return ()

    def other_inputs(self) -> Mapping[str, str]:
        """The extra inputs. Maps the option that names each one to the flow that feeds it."""
        return {}

    def datasets(self) -> Mapping[str, str]:
        """Maps each option that names a dataset for the step to read to that dataset's id."""
        return {}

    def as_children(self) -> "Step | None":
        """If it makes children of each row: this step, with no stand-in for a row that has none.

        That runs before a sink with `Traits.replaces_by`, which is then told of every parent.
        """
        return None

    def whole_inputs(self) -> tuple[str, ...]:
        """The inputs that have to end before the step can output any rows."""
        return (MAIN, *self.other_inputs()) if self.needs_whole_input else ()

    def extent(self, given: Extent) -> Extent:
        """The outputs' extent for an input of extent `given`. ValueError if that is unsupported."""
        return given

    def spread_by(self, inputs: Mapping[str, Shape]) -> Mapping[str, Sequence[str]] | None:
        """How a back end may split the input across workers: None for never, `{}` for any way.

        Otherwise, map each port to the columns whose equal values must go to the same worker. The
        workers' summary rows are added up, column by column.
        """
        return {} if self.row_by_row else None

    def follows_order(self) -> bool:
        """Whether the order of the input rows can change which rows are output."""
        return not self.row_by_row

    def windows(self) -> str | None:
        """For a windowing step, a key that is equal for steps with the same windows; else None."""
        return None

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        """The input columns needed to produce the `wanted` output columns. None means all."""
        return None

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        """Check the options against the input shapes, and return the operator.

        After reporting a problem, still return the output shapes as far as they are known.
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
