"""The operator of the step `python`."""

import errno
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

import pyarrow as pa

from etlrelay.columns import without_views
from etlrelay.contracts import Contract
from etlrelay.plugins import MAIN, Operator, Output, OutputError, Setting, Shape
from etlrelay.types import is_sensitive, sensitive
from etlrelay_flow.calling.callee import Callee
from etlrelay_flow.calling.errors import CallError
from etlrelay_flow.calling.gate import ContractError, Gate
from etlrelay_flow.calling.gathering import Gathered, groups_of

_ROWS_AT_A_TIME = 131_072
_GROUP = "etlrelay.group."


class Calling(Operator):
    """Calls the function, and checks its inputs and outputs against their contracts."""

    def __init__(self, callee: Callee, inputs: Mapping[str, Shape], setting: Setting) -> None:
        self._callee, self._setting, main = callee, setting, inputs[MAIN]
        self._given = {
            name: _marked(inputs[port].schema, callee.inputs[name])
            for port, name in callee.ports.items()
        }
        groups = [] if callee.per_batch else [n for n in main.groups if n in main.schema.names]
        self._groups = [main.schema.field(name) for name in groups]
        self._sensitive_input = any(
            any(map(is_sensitive, schema)) for schema in self._given.values()
        )
        promised = {name: out for name, out in callee.outputs.items() if out is not None}
        columns = {name: self._columns(name, out.schema) for name, out in promised.items()}
        shapes = {name: replace(main.having(columns[name]), regrouped=True) for name in columns}
        super().__init__(shapes)
        self._gathered = {name: Gathered(setting.scratch) for name in callee.inputs}
        checked = {name: contract for name, contract in callee.inputs.items() if contract}
        self._entering = {name: Gate(checked[name], self._given[name]) for name in checked}
        self._leaving = {
            name: Gate(out, self.shapes[name].schema) for name, out in promised.items()
        }

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        """Keep the rows, unless the function takes a batch at a time."""
        name = self._callee.ports[port]
        try:
            rows = self._entering[name].admit(table) if name in self._entering else table
        except ContractError as error:
            fix = "to route such rows, validate them before this step"
            raise OutputError("", "contract-violation", f'input "{name}": {error}; {fix}') from None
        rows = _json_as_text(rows)
        if port == MAIN and self._callee.per_batch:
            if rows.num_rows or not self.shapes:  # With no contract, a call tells the columns.
                yield from self._call(rows)
            return
        for group in self._groups if port == MAIN else ():
            rows = rows.append_column(_GROUP + group.name, table[group.name])
        self._gathered[name].add(rows)

    def finish(self) -> Iterator[Output]:
        """Call the function on the whole input, or on that of each window."""
        if not self._groups:
            yield from () if self._callee.per_batch else self._call(None)
            return
        keys = [_GROUP + group.name for group in self._groups]
        whole = self._gathered[self._callee.ports[MAIN]].table()
        for rows in groups_of(whole, keys):
            yield from self._call(rows.drop_columns(keys), [rows[key][0] for key in keys])
        if not whole.num_rows and not self.shapes:  # Only a call can tell the columns.
            nulls = [pa.scalar(None, group.type) for group in self._groups]
            found = self._call(whole.drop_columns(keys), nulls)
            yield from (Output(output.table.slice(0, 0)) for output in found)

    def close(self) -> None:
        for gathered in self._gathered.values():
            gathered.close()

    def _columns(self, output: str, schema: pa.Schema) -> list[pa.Field]:
        """The group columns, then the output's. Those made from sensitive ones are sensitive."""

        def hidden(column: str) -> bool:
            declared = self._callee.lineage.get(output, {}).get(column)
            if declared is None:
                return self._sensitive_input
            marked = ((field, source) for name, source in declared for field in self._given[name])
            return any(is_sensitive(field) for field, source in marked if field.name == source)

        own = [sensitive(field) if hidden(field.name) else field for field in schema]
        return [*(group for group in self._groups if group.name not in schema.names), *own]

    def _call(self, main: pa.Table | None, keys: list[pa.Scalar] | None = None) -> Iterator[Output]:
        values = dict(zip((group.name for group in self._groups), keys or (), strict=True))
        with closing(self._results(main)) as results:
            for name, table in results:
                for start in range(0, max(table.num_rows, 1), _ROWS_AT_A_TIME):
                    rows = self._checked(name, without_views(table.slice(start, _ROWS_AT_A_TIME)))
                    fields = self._columns(name, rows.schema)
                    added = fields[: len(fields) - rows.num_columns]
                    keyed = [pa.repeat(values[field.name], len(rows)) for field in added]
                    yield Output(pa.table([*keyed, *rows.columns], schema=pa.schema(fields)), name)

    def _results(self, main: pa.Table | None) -> Generator[tuple[str, pa.Table]]:
        with self._explained(), closing(self._callee.engine(self._setting)) as engine:
            frames = {
                name: engine.frame(name, main)
                if port == MAIN and main is not None
                else self._gathered[name].frame(engine, name)
                for port, name in self._callee.ports.items()
            }
            yield from engine.tables(self._callee.call(frames))

    def _checked(self, name: str, table: pa.Table) -> pa.Table:
        if name not in self._leaving:
            return table
        try:
            return self._leaving[name].admit(self._leaving[name].matched(table))
        except ContractError as error:
            message = f"{self._callee.title(name)}: {error}"
            raise OutputError(name, "contract-violation", message) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            ours = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            if isinstance(ours, OutputError) or getattr(error, "errno", None) == errno.ENOSPC:
                raise
            raise CallError(
                self._callee.function, error, sensitive=self._sensitive_input
            ) from error


def _marked(schema: pa.Schema, contract: Contract | None) -> pa.Schema:
    """The columns that the function sees, sensitive if the edge or the contract says so."""
    if contract is None:
        return schema
    hidden = {field.name for field in schema if is_sensitive(field)}
    return pa.schema(
        sensitive(field) if field.name in hidden else field for field in contract.schema
    )


def _json_as_text(table: pa.Table) -> pa.Table:
    """Cast JSON to text, since not every library knows Arrow's type. Drops column metadata."""

    def plain(dtype: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(dtype):
            return pa.struct(field.with_type(plain(field.type)) for field in dtype)
        if pa.types.is_list(dtype):
            return pa.list_(plain(dtype.value_type))
        return pa.string() if dtype == pa.json_() else dtype

    columns = [column.cast(plain(column.type)) for column in table.columns]
    return pa.table(columns, names=table.column_names)
