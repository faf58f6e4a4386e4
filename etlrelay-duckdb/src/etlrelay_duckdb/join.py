"""The step `join`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator, Field

from etlrelay.plugins import MAIN, Operator, Origin, Output, Setting, Shape, Text, listed
from etlrelay.types import type_name
from etlrelay_arrow.spool import Spool
from etlrelay_duckdb.binding import SqlStep
from etlrelay_duckdb.database import ROW, Database, for_duckdb, restored
from etlrelay_duckdb.whole import WholeInput, with_results
from etlrelay_duckdb.wide_decimals import common_wide_type, sortable

WITH, UNMATCHED = "with", "unmatched"


def _pairs(by: object) -> object:
    names = listed(by)
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: name for name in names}
    return by


class Join(SqlStep):
    """Adds the columns of another flow's matching rows. A null key matches nothing."""

    needs_whole_input = True
    rows = "reshaped"
    side_outputs = (UNMATCHED,)

    other: Text = Field(alias="with")
    """The flow to look rows up in. It is read whole first."""
    by: Annotated[
        Mapping[str, str],
        BeforeValidator(_pairs, json_schema_input_type=str | list[str] | dict[str, str]),
        Field(min_length=1),
    ]
    """The key: a list of names that both sides have, or a mapping from ours to theirs."""
    how: Literal["inner", "left"] = "inner"
    """With `left`, a row with no match goes on too, with nulls."""

    def other_inputs(self) -> Mapping[str, str]:
        return {WITH: self.other}

    def whole_inputs(self) -> tuple[str, ...]:
        return (WITH,)

    def spread_by(self, inputs: Mapping[str, Shape]) -> dict[str, list[str]]:
        return {MAIN: list(self.by), WITH: list(self.by.values())}

    def follows_order(self) -> bool:
        """The order of the input changes only the order of the output."""
        return False

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        """A column is copied from the side that has it, and a key from the main input."""
        return Origin.copy(column, MAIN if column in inputs[MAIN].schema.names else WITH)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        """Check that the keys have comparable types, and that no other column is on both sides."""
        left, right, by = inputs[MAIN], inputs[WITH], dict(self.by)
        if left.groups and right.groups:
            theirs = setting.groups(right)
            by |= {name: name for name in setting.groups(left) if name in theirs}
        wide = []
        for index, (ours, theirs_name) in enumerate(by.items()):
            path = ("by", index if ours == theirs_name else ours)
            one = setting.column(left, ours, *path)
            other = setting.column(right, theirs_name, *path)
            wide.append(common_wide_type(one.type, other.type))
            if not _comparable(one.type, other.type):
                setting.report(
                    path,
                    f'key "{ours}" is {type_name(one.type)} here, but "{theirs_name}" is '
                    f'{type_name(other.type)} in "{self.other}"; cast one with derive',
                )
        added = [field for field in right.schema if field.name not in by.values()]
        if clashes := [field.name for field in added if field.name in left.schema.names]:
            names = ", ".join(f'"{name}"' for name in clashes)
            message = f"both sides have {names}; rename or drop it on one, or add it to by"
            setting.report((WITH,), message, "invalid-option")
            added = [field for field in added if field.name not in clashes]
        joined = left.having([*left.schema, *added])
        plan = _Plan(list(by), list(by.values()), wide, added, self.how == "left")
        connect = partial(self.database, setting, stores=True)
        shapes = {MAIN: joined, UNMATCHED: left}
        return _Joining(shapes, inputs, connect, plan, Spool(setting.scratch))


def _comparable(one: pa.DataType, other: pa.DataType) -> bool:
    def exact(dtype: pa.DataType) -> bool:
        return bool(pa.types.is_integer(dtype) or pa.types.is_decimal(dtype))

    unknown = pa.null() in (one, other)
    return unknown or (exact(one) and exact(other)) or type_name(one) == type_name(other)


@dataclass(frozen=True)
class _Plan:
    left_keys: list[str]
    right_keys: list[str]
    wide_types: list[pa.DataType | None]
    """For each key, the type in which it is compared if that is too wide for DuckDB."""
    added: list[pa.Field]
    keep_unmatched: bool

    def keys(self, table: pa.Table, names: list[str]) -> list[pa.ChunkedArray]:
        pairs = zip(names, self.wide_types, strict=True)
        return [
            table[name] if wide is None else sortable(table[name], wide) for name, wide in pairs
        ]

    def query(self) -> str:
        keys = range(len(self.left_keys))
        added = "".join(f", r.c{len(keys) + index}" for index in range(len(self.added)))
        return (
            f"select l.{ROW} as row, r.{ROW} is not null as matched{added} from ours l "
            f"left join theirs r on {' and '.join(f'l.c{key} = r.c{key}' for key in keys)} "
            f"order by l.{ROW}, r.{ROW}"
        )


class _Joining(WholeInput):
    """DuckDB sees only the keys of the main input. Its rows wait in a spool."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        inputs: Mapping[str, Shape],
        connect: Callable[[], Database],
        plan: _Plan,
        spool: Spool,
    ) -> None:
        super().__init__(shapes, inputs, connect)
        self._plan, self._spool, self._their_rows = plan, spool, 0

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        with self.explained():
            if port == WITH:
                keys = self._plan.keys(table, self._plan.right_keys)
                added = (table[field.name] for field in self._plan.added)
                self.database.store("theirs", for_duckdb([*keys, *added]))
                self._their_rows += table.num_rows
            elif table.num_rows:
                self.database.store(
                    "ours", for_duckdb(self._plan.keys(table, self._plan.left_keys))
                )
                self._spool.add(table)
        # Each query hashes the lookup side again, so first gather as many rows as it has.
        if self._spool.rows >= self._their_rows:
            yield from self.finish()

    def flush(self, checkpoint: bool) -> Iterator[Output]:
        return self.finish()

    def finish(self) -> Iterator[Output]:
        if not self._spool.rows:
            return
        with self.explained():
            results = self.database.stream(self._plan.query())
            for table, parts in with_results(self._spool.drain(), results):
                for part in parts:
                    yield from self._outputs(table, part)
            self.database.drop("ours")

    def _outputs(self, table: pa.Table, result: pa.Table) -> Iterator[Output]:
        yield Output(table.take(result["row"].filter(pc.invert(result["matched"]))), UNMATCHED)
        if not self._plan.keep_unmatched:
            result = result.filter(result["matched"])
        joined = table.take(result["row"])
        for field, values in zip(self._plan.added, result.columns[2:], strict=True):
            joined = joined.append_column(field, restored(values, field.type))
        yield Output(joined)

    def close(self) -> None:
        self._spool.close()
        super().close()
