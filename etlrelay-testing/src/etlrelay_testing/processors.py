"""The suite for processors and steps."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import ClassVar

import pyarrow as pa

from etlrelay.columns import empty_table, schema_difference
from etlrelay.plugins import (
    MAIN,
    Batch,
    KeepsState,
    Operator,
    Output,
    Setting,
    Shape,
    Step,
    Transform,
)
from etlrelay_testing.leaks import assert_releases
from etlrelay_testing.rows import assert_same_rows
from etlrelay_testing.suite import FEW, Suite, in_batches, require


class ProcessorSuite(Suite):
    """Tests a processor. Define `name`, `options`, and an example: `given` and `expected`."""

    kind = "processor"
    given: ClassVar[pa.Table]
    """The example's input rows."""
    expected: ClassVar[pa.Table]
    """The main output that is expected for `given`."""
    other_inputs: ClassVar[Mapping[str, pa.Table]] = {}
    """For a step with further inputs: their rows, by the option that names each."""
    passes_other_columns: ClassVar[bool] = True
    """Whether columns that the options do not name pass through unchanged."""

    def test_it_gives_what_is_expected(self) -> None:
        """The output for `given` has the values and types of `expected`."""
        self._expect(self._run([self.given]))

    def test_where_batches_are_cut_makes_no_difference(self) -> None:
        """The output is the same with one row per batch and an empty batch first."""
        self._expect(self._run([self.given[:0], *(b.table for b in in_batches(self.given, 1))]))

    def test_no_rows_give_the_same_columns(self) -> None:
        """Empty input gives the same schema, since an empty output is published too."""
        found = self._run([self.given[:0]])
        assert schema_difference(self.expected.schema, found.schema) is None

    def test_a_row_of_nulls_is_dealt_with(self) -> None:
        """A row of nulls may be passed on, dropped or rejected, but must not cause a crash."""
        nulls = self.given.take(pa.nulls(1, pa.int64()))
        found = self._run([self.given, nulls])
        assert schema_difference(self.expected.schema, found.schema) is None

    def test_other_columns_come_through_unchanged(self) -> None:
        """Extra columns of every type in `types` keep their values and types."""
        require(self.passes_other_columns, "pass other columns on")
        extra = self.rows(FEW).drop_columns(["id"])
        for row in range(0, extra.num_rows, 5):
            given = self.given
            for field, values in zip(extra.schema, extra.columns, strict=True):
                given = given.append_column(field, values.take([row] * given.num_rows))
            found = self._run([given])
            assert_same_rows(found, extra.take([row] * self.expected.num_rows))
            assert found.select(extra.column_names).schema.types == extra.schema.types

    def test_it_lets_go_when_closed_early(self) -> None:
        """Closing early, as when another step fails, releases everything. Closing twice is safe."""

        def abandon() -> object:
            with closing(operator := self._operator(self.given.schema)):
                self._push(operator, [self.given])
            operator.close()
            return operator

        assert_releases(abandon)

    def test_its_state_carries_over_to_another_run(self) -> None:
        """Stopping after any row and restoring a snapshot gives the same output."""
        require(isinstance(self._operator(self.given.schema), KeepsState), "keep state")
        for stop in range(self.given.num_rows):
            first, second = (self._operator(self.given.schema) for _ in range(2))
            with closing(first), closing(second):
                assert isinstance(first, KeepsState)
                assert isinstance(second, KeepsState)
                outputs = self._push(first, [self.given[:stop]])
                second.restore(json.loads(json.dumps(first.snapshot())))
                outputs += [*self._push(second, [self.given[stop:]]), *second.finish()]
                self._expect(self._main(second, outputs, self.given.num_rows))

    def _expect(self, found: pa.Table) -> None:
        __tracebackhide__ = True
        assert schema_difference(self.expected.schema, found.schema) is None
        assert_same_rows(found, self.expected, ordered=self.ordered)

    def _operator(self, schema: pa.Schema) -> Operator:
        if not isinstance(step := self.component(), Step):
            processor = self.build()
            return Transform({}, lambda rows: [Output(processor.process(Batch(rows)).table)])
        shapes = {port: Shape(rows.schema) for port, rows in self.other_inputs.items()}
        setting = Setting(scratch=self.folder)
        operator = step.prepare({**shapes, MAIN: Shape(schema)}, setting)
        assert not setting.problems
        return operator

    def _push(self, operator: Operator, tables: Iterable[pa.Table]) -> list[Output]:
        inputs = [*self.other_inputs.items(), *((MAIN, table) for table in tables)]
        return [output for port, table in inputs for output in operator.push(table, port)]

    def _run(self, tables: list[pa.Table]) -> pa.Table:
        with closing(self._operator(tables[0].schema)) as operator:
            outputs = [*self._push(operator, tables), *operator.finish()]
            return self._main(operator, outputs, sum(map(len, tables)))

    def _main(self, operator: Operator, outputs: list[Output], rows_in: int) -> pa.Table:
        """Check that the outputs match the step's declarations, and return the main one."""
        by_name = defaultdict(list)
        for output in outputs:
            by_name[output.name].append(output.table)
        if not isinstance(step := self.component(), Step):
            return pa.concat_tables(by_name[MAIN])
        assert by_name.keys() <= {MAIN, *step.side_outputs}, "it has an undeclared output"
        if not operator.shapes:  # Its columns are learnt from its first table.
            return pa.concat_tables(by_name[MAIN])
        for name, tables in by_name.items():
            for table in tables:
                assert schema_difference(operator.shapes[name].schema, table.schema) is None, name
        rows_out = sum(len(output.table) for output in outputs if output.name not in step.summaries)
        assert step.rows != "kept" or rows_out == rows_in, "it says that it keeps every row"
        assert step.rows != "filtered" or rows_out <= rows_in, "it says that it only drops rows"
        return pa.concat_tables([empty_table(operator.shapes[MAIN].schema), *by_name[MAIN]])
