"""One version of a table: its columns, its files and the rows in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable

from etlrelay.columns import empty_table
from etlrelay.diagnostics import quoted
from etlrelay_arrow.modes import Mode
from etlrelay_delta.columns import fit, is_untyped
from etlrelay_delta.folder import Folder

BATCH_ROWS = 65_536
_UNDERSTOOD = {
    *("appendOnly", "changeDataFeed", "checkConstraints", "columnMapping", "deletionVectors"),
    *("domainMetadata", "generatedColumns", "identityColumns", "invariants", "timestampNtz"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}
"""The features that ask nothing of a writer while they are not in use."""
_COLUMN_RULES = {
    b"delta.columnMapping.physicalName": "is mapped to another name",
    b"delta.generationExpression": "is generated",
    b"delta.identity.start": "is generated",
    b"delta.invariants": "has an invariant",
    b"__CHAR_VARCHAR_TYPE_STRING": "has a limit on its length",
}


@dataclass(frozen=True)
class DataFile:
    """One of the Parquet files that make up a version."""

    path: str
    rows: int | None
    partition: Mapping[str, Any]
    least: Mapping[str, Any]
    greatest: Mapping[str, Any]


class Snapshot:
    """The version that `table` has loaded."""

    def __init__(self, folder: Folder, table: DeltaTable) -> None:
        self.folder, self.table, self.version = folder, table, table.version()
        metadata = table.metadata()
        self.partition_by, self._properties = metadata.partition_columns, metadata.configuration

    @classmethod
    def of(cls, folder: Folder, version: int | None = None) -> "Snapshot | None":
        table = folder.table(version)
        return None if table is None else cls(folder, table)

    @cached_property
    def schema(self) -> pa.Schema:
        """A column is untyped only for as long as the log shows that it has no values."""
        declared = pa.schema(self.table.schema().to_arrow())
        if not (names := [column.name for column in declared if is_untyped(column)]):
            return declared
        counts = zip(
            self._adds["num_records"].to_pylist(),
            _records(self._adds, "null_count", names),
            strict=True,
        )
        typed = {name for rows, nulls in counts for name in names if nulls.get(name) != (rows or 0)}
        return pa.schema(one.remove_metadata() if one.name in typed else one for one in declared)

    @cached_property
    def _adds(self) -> pa.Table:
        if not self.table.file_uris():
            return pa.table({"path": [], "num_records": []})
        order = [("modification_time", "ascending"), ("path", "ascending")]
        return pa.table(self.table.get_add_actions()).sort_by(order)

    @cached_property
    def files(self) -> list[DataFile]:
        """Oldest first."""
        adds = self._adds
        whole = [f.name for f in self.schema if pa.types.is_integer(f.type)]
        wanted = {"partition": self.partition_by, "min": whole, "max": whole}
        facts = (_records(adds, name, fields) for name, fields in wanted.items())
        paths = map(unquote, adds["path"].to_pylist())
        return list(map(DataFile, paths, adds["num_records"].to_pylist(), *facts))

    @property
    def has_rows(self) -> bool:
        return any(file.rows != 0 for file in self.files)

    @property
    def is_plain(self) -> bool:
        """Whether its rows are just those in its files, under the same names."""
        protocol = self.table.protocol()
        features = {*(protocol.reader_features or ())}
        return protocol.min_reader_version != 2 and features <= {"timestampNtz"}

    def refusals(self, mode: Mode, *, rewrites: bool) -> Iterator[str]:
        """The rules of this table that a write in `mode` would break, or could not check."""
        features, properties = {*(self.table.protocol().writer_features or ())}, self._properties
        for feature in sorted(features - _UNDERSTOOD):
            yield f"the table has the feature {feature}, which ETLRelay can read but not write"
        for column in self.schema:
            for rule in _COLUMN_RULES.keys() & (column.metadata or {}).keys():
                yield f"column {quoted(column.name)} {_COLUMN_RULES[rule]}, so it is read-only"
        if any(name.startswith("delta.constraints.") for name in properties):
            yield "the table has CHECK constraints, which ETLRelay does not enforce"
        if mode.name != "append" or rewrites:
            if properties.get("delta.appendOnly") == "true":
                yield "the table is append-only"
            if "deletionVectors" in features:
                yield "the table has deletion vectors, so it can only be appended to"
        in_part = (
            mode.name in ("upsert", "mirror")
            or (mode.name == "replace" and not mode.empties)
            or rewrites
        )
        if in_part and properties.get("delta.enableChangeDataFeed") == "true":
            yield "the table has a change data feed, so it can only be appended to or replaced"

    def read(self, file: DataFile, schema: pa.Schema) -> Iterator[pa.Table]:
        """A file's rows, in columns that the table has or is to have."""
        with self.folder.open(file.path) as stream:
            parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", pre_buffer=False)
            spelt = {name.lower(): name for name in parquet.schema_arrow.names}
            held = {spelt[n.lower()]: n for n in schema.names if n.lower() in spelt}
            held = {there: name for there, name in held.items() if name not in file.partition}
            for batch in parquet.iter_batches(
                BATCH_ROWS, columns=list(held) or [*spelt.values()][:1]
            ):
                columns = {name: batch[there] for there, name in held.items()}
                for name in file.partition.keys() & {*schema.names}:
                    value = pa.scalar(file.partition[name], self.schema.field(name).type)
                    columns[name] = pa.repeat(value, batch.num_rows)
                rows, unfit = fit(pa.table(columns or {"": pa.nulls(batch.num_rows)}), schema)
                if unfit:
                    raise ValueError(f"in a row that the table has, {unfit[0].message}")
                yield rows

    def columns_of(self, file: DataFile, schema: pa.Schema, names: Sequence[str]) -> pa.Table:
        """The whole of a few of a file's columns."""
        chosen = pa.schema(schema.field(name) for name in dict.fromkeys(names))
        return pa.concat_tables([empty_table(chosen), *self.read(file, chosen)])


def _records(adds: pa.Table, name: str, fields: Sequence[str]) -> list[dict[str, Any]]:
    """Some fields of a column of records, which is missing if it would have none."""
    known = adds.schema.field(name).type.names if name in adds.column_names else ()
    parts = {field: pc.struct_field(adds[name], [field]) for field in fields if field in known}
    records: list[dict[str, Any]] = pa.table(parts).to_pylist()
    return records or [{}] * adds.num_rows
