"""The step `write`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table
from etlrelay.contracts import Contract, Uniqueness, conform
from etlrelay.plugins import MAIN, REJECTED, Operator, Output, Shape, Violation, bad_rows, route
from etlrelay.types import inferred_like, is_sensitive
from etlrelay_flow.plan import Dataset, External
from etlrelay_flow.running.formats import format_times
from etlrelay_flow.running.nested_names import renamed


class Writing(Operator):
    """Holds rows to the dataset's contract, writes them, and passes on those accepted."""

    def __init__(self, dataset: Dataset, shape: Shape) -> None:
        super().__init__({MAIN: shape, REJECTED: shape})
        self.dataset = dataset
        self.write: Callable[[pa.Table], Sequence[Violation]] = lambda _: ()
        """Where the rows go. In a preview, nowhere."""
        self._uniqueness = Uniqueness(dataset.contract or Contract("", ()))

    @property
    def schema(self) -> pa.Schema:
        """The columns as the system gets them."""
        ours = self.dataset.contract or self.shapes[MAIN]
        return self._external(empty_table(ours.schema)).schema

    @property
    def sensitive(self) -> bool:
        """Whether any column is."""
        return any(map(is_sensitive, self.shapes[MAIN].schema))

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        """The contract judges first, and then the system."""
        rows, violations = table, list[Violation]()
        if self.dataset.contract is not None:
            rows, violations = conform(table, self.dataset.contract)
            violations = self._uniqueness.check(rows, violations)
        bad = bad_rows(violations)
        good = None if bad is None else pc.invert(bad)
        ours = {external.name: name for name, external in self.dataset.fields.items()}
        for one in self.write(self._external(rows if good is None else rows.filter(good))):
            refused = one.rows if good is None else pc.replace_with_mask(good, good, one.rows)
            violations.append(replace(one.renamed(ours), rows=refused))
        return route(table, table, violations)

    def _external(self, table: pa.Table) -> pa.Table:
        fields, columns = [], []
        for field, values in zip(table.schema, table.columns, strict=True):
            external = self.dataset.fields.get(field.name, External(field.name))
            if external.format:
                values = format_times(as_array(values), external.format)
            if external.nested:
                values = renamed(as_array(values), external.nested.type)
            fields.append(inferred_like(pa.field(external.name, values.type), field))
            columns.append(values)
        return pa.table(columns, schema=pa.schema(fields))
