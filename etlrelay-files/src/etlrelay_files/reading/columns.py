"""The columns of several files as one table, when no contract says what they are."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pyarrow as pa

from etlrelay.columns import common_type
from etlrelay.diagnostics import quoted
from etlrelay.plugins import ReaderError
from etlrelay.types import type_name
from etlrelay_arrow.contracts import merged_types
from etlrelay_files.hive import plain_type
from etlrelay_files.parts import Manifest, Partitioning, with_partitioning

Types = dict[str, pa.DataType]
Partition = Mapping[str, str | None]


def common_columns(
    schemas: Mapping[str, pa.Schema], notify: Callable[[str], None], *, textual: bool
) -> Types:
    """Every column of any file, each in a type that holds its values in all of them.

    If the files are `textual`, text is such a type when there is no other.
    """
    types: Types = {}
    as_text: set[str] = set()

    def conflict(path: str, name: str, before: pa.DataType, dtype: pa.DataType) -> pa.DataType:
        if textual and (wider := _with_json(before, dtype)) is not None:
            return wider
        found = f"column {quoted(name)} is {type_name(dtype)} in {path}, but {type_name(before)}"
        if not textual:
            raise ReaderError(f"{found} in the files before it; read them apart")
        if name not in as_text:
            as_text.add(name)
            notify(f"{found} in the files before it, so it was read as text")
        return pa.string()

    for path, schema in schemas.items():
        own = dict(zip(schema.names, schema.types, strict=True))
        types = merged_types([types, own], partial(conflict, path))
    for path, schema in schemas.items():
        if 0 < len(schema) < len(types):
            lacking = next(name for name in types if name not in schema.names)
            notify(f"not every file has every column: {quoted(lacking)} is null in {path}")
            break
    return {name: pa.string() if textual and t == pa.null() else t for name, t in types.items()}


def _with_json(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """The common type, where each part that is `json` in either is `json` in both."""
    if pa.json_() in (one, other):
        return pa.json_()
    if pa.types.is_list(one) and pa.types.is_list(other):
        item = _with_json(one.value_type, other.value_type)
        return None if item is None else pa.list_(item)
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        parts = {part.name: part.type for part in one}
        for part in other:
            parts[part.name] = _with_json(parts.get(part.name, part.type), part.type)
        return None if any(part is None for part in parts.values()) else pa.struct(parts)
    return common_type(one, other)


def with_partitions(
    stored: Types,
    partitions: Sequence[Partition],
    manifest: Manifest | None,
    partitioning: Partitioning,
    notify: Callable[[str], None],
) -> Types:
    """The `stored` columns plus the partition columns, in any recorded types and order."""
    types = dict(stored)
    for name in dict.fromkeys(name for partition in partitions for name in partition):
        if name in stored:
            notify(f"column {quoted(name)} is taken from the folders' names, not the files")
        types[name] = plain_type([partition.get(name) for partition in partitions])
    if manifest is None:
        return with_partitioning(types, partitioning)
    recorded = {field.name: field.type for field in manifest.schema}
    return recorded | types | {name: recorded[name] for name in manifest.partition_by}
