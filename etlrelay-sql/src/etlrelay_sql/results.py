"""A driver's rows as Arrow tables, whose types do not depend on where batches are cut."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from etlrelay.columns import common_type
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

    def __init__(self, *, mixed_as_text: bool = False) -> None:
        super().__init__()
        self._schema: pa.Schema | None = None
        self._mixed_as_text = mixed_as_text
        self.mixed = False
        """Whether a column has become text for want of any other type."""

    def add_rows(self, names: list[str], rows: Sequence[Sequence[Any]]) -> None:
        """Keep `rows`, and widen the common types to hold them."""
        arrays, fields = [], []
        for index, (name, values) in enumerate(zip(names, zip(*rows, strict=True), strict=True)):
            try:
                array = _to_array(name, values)
                field = pa.field(name, array.type)
                field = field if self._schema is None else _wider(self._schema[index], field)
            except (pa.ArrowInvalid, pa.ArrowTypeError):
                if not self._mixed_as_text:
                    raise
                array = pa.array((None if one is None else str(one) for one in values), pa.string())
                field, self.mixed = pa.field(name, pa.string()), True
            arrays.append(array)
            fields.append(field)
        self._schema = pa.schema(fields)
        self.add(pa.table(arrays, names=names))

    def tables(self) -> Iterator[pa.Table]:
        """The tables again, all in the common types. A cast that would lose anything fails."""
        return (table.cast(self._schema) for table in self.drain())


def _wider(one: pa.Field, other: pa.Field) -> pa.Field:
    if {one.type, other.type} == {pa.int64(), pa.uint64()}:
        return one.with_type(pa.uint64())  # As the whole result in one batch would be.
    if (dtype := common_type(one.type, other.type)) is None:
        raise pa.ArrowInvalid(_no_common_type(one.name, [one.type, other.type]))
    return one.with_type(dtype)
