"""The records of one schema, as bytes and as rows."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, without_views
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import Chunk, Violation, bad_rows
from etlrelay.types import type_name
from etlrelay_arrow.values import lost
from etlrelay_avro.composites import Record
from etlrelay_avro.container import long
from etlrelay_avro.parsing import parse

_UNDECODABLE = (EOFError, ValueError, LookupError, OverflowError, MemoryError)


class Records:
    """A `MessageSchema`. One that is no record has the single column `value`."""

    def __init__(self, text: str, references: Sequence[str] = ()) -> None:
        kind, schema = parse(text, references)
        self._row = row = (
            kind if isinstance(kind, Record) else Record("", "row", {"value": kind}, {})
        )
        self.columns = pa.schema({name: field.type for name, field in row.fields.items()})
        fields = schema.get("fields", ()) if isinstance(schema, dict) else ()
        self.aliases = {old: field["name"] for field in fields for old in field.get("aliases", ())}
        self._one = fastavro.parse_schema(row.plain_schema)
        # A block is encoded as the items of an array are, which fastavro does in one call.
        many = {"name": "all", "type": {"type": "array", "items": row.plain_schema}}
        self._many = fastavro.parse_schema({"type": "record", "name": "block", "fields": [many]})

    def default(self, column: str) -> pa.Scalar | None:
        if (given := self._row.defaults.get(column)) is None:
            return None
        kind = self._row.fields[column]
        return kind.decode(pa.array([given], kind.plain_type))[0]

    # Reading

    def read_block(self, count: int, data: bytes) -> list[Any]:
        """The plain values of a file's block."""
        stream = io.BytesIO(long(count) + data + b"\0" * bool(count))
        block: Any = fastavro.schemaless_reader(stream, self._many)
        if stream.read(1) or len(block["all"]) != count:
            raise ValueError("it has more bytes than its records")
        return list(block["all"])

    def as_rows(self, values: Sequence[Any]) -> Chunk:
        """Plain values as rows. None is a row of nulls."""
        plain = pa.array(values, self._row.plain_type)
        columns, shown, violations = {}, {}, []
        for (name, kind), given in zip(self._row.fields.items(), plain.flatten(), strict=True):
            columns[name] = shown[name] = decoded = kind.decode(given)
            if decoded.null_count > given.null_count:
                shown[name], message = given, f"{name} is not a valid {kind}"
                violations.append(Violation(lost(given, decoded), "type", message, name))
        table = pa.table(columns) if columns else pa.table({"": plain}).select([])
        return Chunk(table, violations, undecoded=pa.table(shown) if violations else None)

    def decode(self, values: pa.Array) -> Chunk:
        plain = list(map(self._read_one, values.to_pylist()))
        chunk, malformed = self.as_rows(plain), pa.array([one is None for one in plain], pa.bool_())
        fault = Violation(malformed, "malformed", "the message does not follow its schema")
        return Chunk(chunk.table, [*[fault] * bool(malformed.true_count), *chunk.violations])

    def _read_one(self, value: bytes) -> Any:
        try:
            record = fastavro.schemaless_reader(stream := io.BytesIO(value), self._one)
        except _UNDECODABLE:
            return None
        return None if stream.read(1) else record

    # Writing

    def as_values(self, rows: pa.Table) -> tuple[list[Any], list[Violation]]:
        """The rows as plain values, with None for each that has a violation."""
        self._require_fields(rows.schema)
        given = dict(
            zip(rows.column_names, map(as_array, without_views(rows).columns), strict=True)
        )
        fields = self._row.encode_fields(given, rows.num_rows)
        violations = [
            violation
            for name, (_, unfit) in fields.items()
            if unfit.true_count
            for violation in self._violations(name, given.get(name, unfit), unfit)
        ]
        if not fields:
            return [{}] * rows.num_rows, []
        parts = [plain for plain, _ in fields.values()]
        records = pa.StructArray.from_arrays(parts, list(fields), mask=bad_rows(violations))
        return records.to_pylist(), violations

    def _violations(self, name: str, given: pa.Array, unfit: pa.Array) -> Iterator[Violation]:
        if (nulls := pc.and_(unfit, given.is_null())).true_count:
            yield Violation(nulls, "required", f"{name} is null, which the schema rules out", name)
        if (others := pc.and_not(unfit, nulls)).true_count:
            message = f"{name} does not fit the schema's {self._row.fields[name]}"
            yield Violation(others, "type", message, name, (name,))

    def _require_fields(self, columns: pa.Schema) -> None:
        fields = self._row.fields
        for column in columns:
            if column.name not in fields:
                raise ValueError(no_such("field", column.name, fields, "the schema has no"))
            if not fields[column.name].takes(column.type):
                types = f"{type_name(column.type)}, but {fields[column.name]} in the schema"
                raise ValueError(f"column {quoted(column.name)} is {types}; cast it with derive")
        for name in self._row.required_besides(columns.names):
            raise ValueError(f"the schema requires {quoted(name)}, which has no default")

    def write_block(self, values: Sequence[Any]) -> bytes:
        """Plain values, at least one, as a file's block."""
        fastavro.schemaless_writer(stream := io.BytesIO(), self._many, {"all": values})
        return stream.getvalue()[len(long(len(values))) : -1]

    def encode(self, rows: pa.Table) -> tuple[pa.Array, Sequence[Violation]]:
        values, violations = self.as_values(rows)
        return pa.array(map(self._write_one, values), pa.binary()), violations

    def _write_one(self, value: Any) -> bytes | None:
        if value is None:
            return None
        fastavro.schemaless_writer(stream := io.BytesIO(), self._one, value)
        return stream.getvalue()
