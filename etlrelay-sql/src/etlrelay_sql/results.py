"""A driver's rows as Arrow tables, whose types do not depend on where batches are cut."""

import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import quoted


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


class Spool:
    """Keeps tables in a temporary file until the type of each column is known.

    A column may be null for a million rows, or a decimal may gain digits, before it shows.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes: list[int] = []
        self._schema: pa.Schema | None = None

    def add(self, table: pa.Table) -> None:
        """Keep `table`, and widen the common types to hold it."""
        so_far = table.schema if self._schema is None else self._schema
        self._schema = pa.schema(map(_wider, so_far, table.schema))
        start = self._file.tell()
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        self._sizes.append(self._file.tell() - start)

    def tables(self) -> Iterator[pa.Table]:
        """The tables again, all in the common types. A cast that would lose anything fails."""
        self._file.seek(0)
        for size in self._sizes:
            yield pa.ipc.open_stream(self._file.read(size)).read_all().cast(self._schema)

    def close(self) -> None:
        """Remove the file."""
        self._file.close()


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
