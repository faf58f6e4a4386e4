"""Keeping the same columns in all the parts of a folder.

DuckDB, pandas and pyarrow take the columns of a folder from its first part: they round a later
part's values to those types, and leave out its other columns.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO, NoReturn, Protocol, runtime_checkable

import pyarrow as pa

from etlrelay.columns import common_type
from etlrelay.diagnostics import quoted
from etlrelay.types import MAX_PRECISION, is_text, type_name, value_type
from etlrelay_arrow.contracts import merged_types
from etlrelay_files.hive import partition_of
from etlrelay_files.parts import Partitioning

Types = dict[str, pa.DataType]


@runtime_checkable
class ReadsSchema(Protocol):
    """A reader of a format whose files declare their columns' types."""

    def schema(self, stream: BinaryIO) -> pa.Schema:
        """The columns, without reading a row."""


def types_of(schema: pa.Schema) -> Types:
    """The type of each column, by name and in order."""
    return dict(zip(schema.names, schema.types, strict=True))


def common_types(parts: Iterable[Types]) -> Types:
    """Every column, in a type that holds its values in each part; ValueError if there is none."""
    return merged_types(parts, _refuse, _wider)


def partition_types(new: Types, old: Partitioning) -> Types:
    """The types of the existing partition columns; ValueError if `new` would change one."""
    for name, column in old.items():
        if not is_text(column.type) and _wider(column.type, new[name]) != column.type:
            _refuse(name, column.type, new[name])
    return {name: column.type for name, column in old.items()}


def misread_partitions(parts: Iterable[str], schema: pa.Schema) -> Iterator[str]:
    """Warnings about partition folders that other programs will misread."""
    partitions = list(map(partition_of, parts))
    for name in partitions[0] if partitions else ():
        values = {partition[name] for partition in partitions}
        if name.startswith("_"):
            yield f"pandas, pyarrow and Spark may pass over folders named {quoted(name)}; rename it"
        if None in values:
            yield f"pandas cannot read a folder in which {quoted(name)} is null; give it a value"
        texts = sorted(filter(None, values)) if is_text(schema.field(name).type) else []
        if all(map(str.isdecimal, texts)) and (padded := [t for t in texts if t != str(int(t))]):
            yield (
                f"other programs take {quoted(name)} for a number, and {quoted(padded[0])} for "
                f"{int(padded[0])}; tell them its type, or partition by another column"
            )


def first_change(old: Mapping[str, pa.DataType], new: Mapping[str, pa.DataType]) -> str:
    """Why a part with the `old` columns is out of date."""
    for name, dtype in new.items():
        if name not in old:
            return f"column {quoted(name)} is new"
        if old[name] != dtype:
            now, was = type_name(dtype), type_name(old[name])
            now, was = (str(dtype), str(old[name])) if now == was else (now, was)
            return f"column {quoted(name)} is now {now}, not {was}"
    return "the columns are in another order"


def _wider(old: pa.DataType, new: pa.DataType) -> pa.DataType | None:
    if old == new:
        return old
    old, new = value_type(old), value_type(new)
    if is_text(old) and is_text(new):
        return old
    wider = common_type(old, new)
    if wider is None or not pa.types.is_decimal256(wider):
        return wider
    # Few programs read more digits. Whether the values fit is checked as they are written.
    wide_already = pa.types.is_decimal256(old) or pa.types.is_decimal256(new)
    return wider if wide_already else pa.decimal128(MAX_PRECISION, wider.scale)


def _refuse(name: str, old: pa.DataType, new: pa.DataType) -> NoReturn:
    raise ValueError(
        f"column {quoted(name)} is {type_name(new)}, but {type_name(old)} in the folder; "
        "give the data a contract"
    )
