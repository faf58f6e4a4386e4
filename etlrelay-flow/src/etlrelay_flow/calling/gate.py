"""Checking a transformation's inputs and outputs against their contracts."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts import Contract, Spelling
from etlrelay.diagnostics import quoted, suggestion
from etlrelay.plugins import bad_rows, describe_row
from etlrelay.types import is_sensitive, sensitive, type_name
from etlrelay_arrow.contracts import Uniqueness, conform, mismatches


class ContractError(ValueError):
    """Some rows do not meet a contract."""


class Gate:
    """Checks one input or output against its contract. `marked` says what is sensitive."""

    def __init__(self, contract: Contract, marked: pa.Schema) -> None:
        self._contract, self._uniqueness, self._rows = contract, Uniqueness(contract), 0
        hidden = {field.name for field in marked if is_sensitive(field)}
        self._hidden = hidden | {field.name for field in contract.fields if field.hidden}

    def matched(self, table: pa.Table) -> pa.Table:
        """Require exactly the contract's columns. A column of only nulls may be of any type."""
        contract, names = self._contract, table.column_names
        wants, extra = f'contract "{contract.name}"', [n for n in names if n not in contract.names]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ContractError(f"it has the column {quoted(repeated[0])} twice")
        for index, values in enumerate(table.columns):
            if values.null_count == len(values):
                table = table.set_column(index, names[index], pa.nulls(len(values)))
        for field, found in mismatches(contract.fields, table.schema):
            if found is None:
                hint = suggestion(field.name, extra)
                raise ContractError(f'it has no column "{field.name}", which {wants} needs{hint}')
            given = f'column "{field.name}" is {type_name(found.type)}'
            raise ContractError(f"{given}, but {wants} needs {type_name(field.type)}")
        if extra:
            raise ContractError(f"{wants} has no field for {', '.join(map(quoted, extra))}")
        return table

    def admit(self, table: pa.Table, spelling: Spelling | None = None) -> pa.Table:
        """Convert the rows to the contract's fields and types; raise at the first bad row."""
        fields = (
            sensitive(field) if field.name in self._hidden else field for field in table.schema
        )
        table = pa.table(table.columns, schema=pa.schema(fields))
        rows, violations = conform(table, self._contract, spelling)
        violations = self._uniqueness.check(rows, violations)
        if (bad := bad_rows(violations)) is not None:
            first = pc.indices_nonzero(bad)[0].as_py()
            fault = describe_row(table, violations, first)
            name = self._contract.name
            raise ContractError(f'row {self._rows + first + 1} breaks contract "{name}": {fault}')
        self._rows += table.num_rows
        return rows
