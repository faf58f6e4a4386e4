"""A driver's rows as Arrow tables, whose types do not depend on where batches are cut."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay.spool import Spool


def to_table(names: list[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    """Type each column by its values."""
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return pa.table([_to_array(name, values) for name, values in columns], names=names)


def _to_array(name: str, values: Sequence[Any]) -> pa.Array:
    try:
        try:
            return pa.array(values)
        except OverflowError:
            return pa.array(values, pa.uint64())
    except (pa.ArrowTypeError, pa.ArrowInvalid, OverflowError) as error:
        kinds = sorted({type(value).__name__ for value in values if value is not None})
        failure = pa.ArrowTypeError if isinstance(error, TypeError) else pa.ArrowInvalid
        raise failure(_no_common_type(name, kinds)) from error


def _no_common_type(name: str, kinds: Sequence[object]) -> str:
    return (
        f"no one type holds every value of column {quoted(name)} ({', '.join(map(str, kinds))}); "
        "CAST it in the query"
    )


class TypedSpool(Spool):
    """Keeps tables until the type of each column is known.

    A column may be null for a million rows, or a decimal may gain digits, before it shows.
    """

    _schema: pa.Schema | None = None

    def add(self, table: pa.Table) -> None:
        """Keep `table`, and widen the common types to hold it."""
        so_far = table.schema if self._schema is None else self._schema
        self._schema = pa.schema(map(_wider, so_far, table.schema))
        super().add(table)

    def tables(self) -> Iterator[pa.Table]:
        """The tables again, all in the common types. A cast that would lose anything fails."""
        return (table.cast(self._schema) for table in self.drain())


def _wider(one: pa.Field, other: pa.Field) -> pa.Field:
    types = {one.type, other.type}
    if types == {pa.int64(), pa.uint64()}:
        return one.with_type(pa.uint64())
    if all(pa.types.is_timestamp(dtype) and dtype.tz for dtype in types):
        return one
    try:
        both = [pa.schema([one]), pa.schema([other])]
        return pa.unify_schemas(both, promote_options="permissive").field(0)
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise pa.ArrowInvalid(_no_common_type(one.name, [one.type, other.type])) from error
