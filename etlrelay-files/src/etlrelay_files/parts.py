"""What a folder that we write records about itself.

Polars and DuckDB take every file in a folder for data, hidden or not. So the folder holds only
parts, and what the names of Hive's folders cannot tell is in the name of each part:
`part-RUN.v2-0_date32.parquet` says that the partition column is the first column, and a date.

A folder with no rows holds a placeholder: a part with no rows, or else a manifest. Format version 1
kept a manifest in every folder.
"""

import base64
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from etlrelay.storage import FileSystem, FileSystemError
from etlrelay.storage.folders import MANIFEST
from etlrelay.types import value_type
from etlrelay_files.hive import partition_of

_NAME_VERSION, _MANIFEST_VERSION = 2, 1
_PART = re.compile(r"(?:.*/)?part-\d{8}T\d{12}-[\w-]+(?:\.v(\d+)-([\w-]+))?[\w.-]*")
_BACKUPS = ".bak", ".backup", ".old", ".orig", ".save"
_TOO_NEW = "a later ETLRelay wrote this folder; upgrade"
_TYPES = {
    "null": pa.null(),
    "bool": pa.bool_(),
    "text": pa.string(),
    "uuid": pa.uuid(),
    **{f"int{bits}": pa.type_for_alias(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": pa.type_for_alias(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": pa.type_for_alias(f"float{bits}") for bits in (16, 32, 64)},
    **{f"date{bits}": pa.type_for_alias(f"date{bits}") for bits in (32, 64)},
    **{f"time_{unit}": pa.time32(unit) for unit in ("s", "ms")},
    **{f"time_{unit}": pa.time64(unit) for unit in ("us", "ns")},
    **{f"duration_{unit}": pa.duration(unit) for unit in ("s", "ms", "us", "ns")},
}


@dataclass(frozen=True)
class PartitionColumn:
    """A partition column's index among all the columns, and its type."""

    position: int
    type: pa.DataType


Partitioning = Mapping[str, PartitionColumn]


@dataclass(frozen=True)
class Manifest:
    """The schema of a folder in which no part file records it."""

    schema: pa.Schema
    partition_by: Sequence[str]

    @property
    def partitioning(self) -> Partitioning:
        return {
            name: PartitionColumn(self.schema.names.index(name), self.schema.field(name).type)
            for name in self.partition_by
        }

    def encode(self) -> bytes:
        schema = base64.b64encode(self.schema.serialize()).decode()
        content = {"format_version": _MANIFEST_VERSION, "partition_by": self.partition_by}
        return json.dumps(content | {"schema": schema}).encode()

    @classmethod
    def of(cls, storage: FileSystem, folder: str) -> Self | None:
        try:
            with storage.open_read(f"{folder.rstrip('/')}/{MANIFEST}") as stream:
                content = json.load(stream)
            version, encoded = content["format_version"], content.get("schema")
        except FileSystemError:
            return None
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{MANIFEST} in the folder is damaged; remove it") from None
        if version != _MANIFEST_VERSION:
            raise ValueError(_TOO_NEW)
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded)))
        return cls(schema, content["partition_by"])


def is_part(path: str) -> bool:
    """Whether `path` has the name of a part file that ETLRelay writes."""
    return bool(_PART.fullmatch(path)) and not path.endswith(_BACKUPS)


def is_own_file(name: str) -> bool:
    """Whether a file in a folder of parts is named as those that a run writes there."""
    return is_part(name) or name == MANIFEST


def part_name(run: str, partitioning: Partitioning, extension: str) -> str:
    """The name of each part that `run` writes."""
    columns = "".join(
        f"-{column.position}_{_spelt(column.type)}" for column in partitioning.values()
    )
    version = f".v{_NAME_VERSION}" if columns else ""
    return f"part-{run}{version}{columns}{extension}"


def partitioning_in(paths: Iterable[str]) -> Partitioning:
    """The partitioning in the first part name that has one. Paths are relative to the folder."""
    for path in paths:
        if (part := _PART.fullmatch(path)) and part[1]:
            if int(part[1]) != _NAME_VERSION:
                raise ValueError(_TOO_NEW)
            columns = [column.partition("_") for column in part[2].split("-")]
            if len(names := partition_of(path)) == len(columns):
                return {
                    name: PartitionColumn(int(position), _type_from_name(words))
                    for name, (position, _, words) in zip(names, columns, strict=True)
                }
    return {}


def with_partitioning(
    stored: Mapping[str, pa.DataType], partitioning: Partitioning
) -> dict[str, pa.DataType]:
    """The columns of the files, with each partition column in its place."""
    columns = [(name, dtype) for name, dtype in stored.items() if name not in partitioning]
    for name, column in sorted(partitioning.items(), key=lambda item: item[1].position):
        columns.insert(column.position, (name, column.type))
    return dict(columns)


def _spelt(dtype: pa.DataType) -> str:
    dtype = value_type(dtype)
    if pa.types.is_decimal(dtype):
        return f"decimal_{dtype.precision}_{dtype.scale}".replace("-", "minus")
    if pa.types.is_timestamp(dtype):
        return f"timestamp_{dtype.unit}_{(dtype.tz or '').encode().hex()}".rstrip("_")
    return next((word for word, known in _TYPES.items() if known == dtype), "text")


def _type_from_name(words: str) -> pa.DataType:
    match words.split("_"):
        case ["decimal", precision, scale]:
            decimal = pa.decimal128 if int(precision) <= 38 else pa.decimal256
            return decimal(int(precision), int(scale.replace("minus", "-")))
        case ["timestamp", unit, *zone]:
            return pa.timestamp(unit, bytes.fromhex(zone[0]).decode() if zone else None)
    return _TYPES[words]
