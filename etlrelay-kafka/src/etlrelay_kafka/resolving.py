"""Reading messages that each name their own schema, into one set of columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, common_type
from etlrelay.contracts import Contract, Field, match_names
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Chunk, Violation
from etlrelay.types import type_name
from etlrelay_arrow.contracts import conform, readable
from etlrelay_arrow.messages import HasMessageSchemas, MessageSchema
from etlrelay_arrow.values import lost, with_parts
from etlrelay_kafka.registry import FRAME_BYTES, Registered, Registry, is_framed, unframed

_NOT_FRAMED = "the message does not start with the id of a schema"


@dataclass(frozen=True)
class _Columns:
    """What the messages are read as."""

    schema: pa.Schema
    aliases: Mapping[str, str] = field(default_factory=dict)
    defaults: Mapping[str, pa.Scalar | None] = field(default_factory=dict)


class RegisteredValues:
    """A contract is the reader's schema. Without one, all the subject's versions together are."""

    def __init__(self, registry: Registry, file_format: HasMessageSchemas) -> None:
        self._registry, self._format = registry, file_format
        self._writer = cache(self._schema_in)
        self._of_subject: _Columns | None = None

    def declared(self) -> Contract | None:
        if not (versions := self._versions()):
            return None
        self._of_subject = _together(versions)
        return Contract("", tuple(Field.of(one.name, one.type) for one in self._of_subject.schema))

    def messages(self, values: pa.Array, contract: Contract | None) -> Chunk:
        framed = is_framed(values)
        frames = pc.if_else(framed, pc.binary_slice(values, 0, FRAME_BYTES), None)
        writers = {start: self._writer(start) for start in frames.drop_null().unique().to_pylist()}
        usable = [one for one in writers.values() if not isinstance(one, str)]
        wanted = self._of_subject or (_Columns(contract.schema) if contract else _together(usable))
        columns = {one.name: pa.nulls(len(values), one.type) for one in wanted.schema}
        violations = [Violation(pc.and_not(values.is_valid(), framed), "malformed", _NOT_FRAMED)]
        for start, writer in writers.items():
            its = pc.equal(frames, start).fill_null(False)
            if isinstance(writer, str):
                violations.append(Violation(its, "malformed", writer))
                continue
            found, faults = self._resolve(writer.decode(unframed(values.filter(its))), wanted)
            # Where each of these messages is among them, and null for the others.
            places = pc.if_else(its, pc.subtract(pc.cumulative_sum(its.cast("int64")), 1), None)
            columns = {name: _spread(found[name], places, old) for name, old in columns.items()}
            violations += (replace(v, rows=v.rows.take(places).fill_null(False)) for v in faults)
        table = pa.table(columns) if columns else pa.table({"": values}).select([])
        return Chunk(table, [violation for violation in violations if violation.rows.true_count])

    def _resolve(
        self, chunk: Chunk, wanted: _Columns
    ) -> tuple[dict[str, pa.Array], list[Violation]]:
        theirs = chunk.table.column_names
        renamed = {wanted.aliases[name]: name for name in theirs if name in wanted.aliases}
        matched = renamed | match_names(wanted.schema.names, theirs)
        if self._of_subject is not None:
            matched = renamed | {name: name for name in theirs if name in wanted.schema.names}
        ours = {name: column for column, name in matched.items()}
        faults = [v.renamed(ours) for v in chunk.violations if v.field in (None, *ours)]
        found = {}
        for column in wanted.schema:
            name, default = column.name, wanted.defaults.get(column.name)
            given = pa.repeat(pa.scalar(None) if default is None else default, len(chunk.table))
            given = as_array(chunk.table[matched[name]]) if name in matched else given
            found[name] = _resolved(given, column.type)
            message = f"{name} is not a valid {type_name(column.type)}"
            faults.append(Violation(lost(given, found[name]), "type", message, name))
        if self._of_subject is not None:
            faults += self._left_out(chunk.table, ours, wanted.schema)
        return found, faults

    def _left_out(
        self, rows: pa.Table, ours: Mapping[str, str], schema: pa.Schema
    ) -> Iterator[Violation]:
        """No value is dropped in silence: either the next run has its column, or the row is bad."""
        for column in rows.schema:
            held = schema.field(ours[column.name]).type if column.name in ours else pa.null()
            if common_type(held, column.type) == held or rows[column.name].null_count == len(rows):
                continue
            if _together(self._versions()).schema != schema:
                raise ValueError(
                    f"the subject {self._registry.subject} has a new version, with another "
                    f"{quoted(column.name)}; run again to read it, or give the topic a contract"
                )
            message = f"{quoted(column.name)} is unlike the subject's; give the topic a contract"
            yield Violation(as_array(rows[column.name]).is_valid(), "type", message)

    def _versions(self) -> list[MessageSchema]:
        return list(map(self._parsed, self._registry.versions()))

    def _schema_in(self, frame: bytes) -> MessageSchema | str:
        """The schema that a frame names, or why its messages cannot be read."""
        if (found := self._registry.by_id(number := int.from_bytes(frame))) is None:
            return f"the registry has no schema {number}"
        try:
            return self._parsed(found)
        except ValueError as error:
            return f"schema {number} cannot be used: {error}"

    def _parsed(self, found: Registered) -> MessageSchema:
        if found.type != self._format.schema_type:
            raise ValueError(f"the schema is {found.type}, not {self._format.schema_type}")
        return self._format.message_schema(found.text, self._registry.referred_to(found))


def _together(versions: Sequence[MessageSchema]) -> _Columns:
    """The columns of the last version, and then any that only earlier ones have."""
    types: dict[str, pa.DataType] = {}
    aliases: dict[str, str] = {}
    defaults: dict[str, pa.Scalar | None] = {}
    for version in reversed(versions):
        for column in version.columns:
            name = column.name if column.name in types else aliases.get(column.name, column.name)
            if (joint := common_type(types.get(name, pa.null()), column.type)) is None:
                raise ValueError(f"its schemas disagree on {quoted(name)}; give it a contract")
            types[name] = joint
        aliases = {old: aliases.get(new, new) for old, new in version.aliases.items()} | aliases
    for column in versions[-1].columns if versions else ():
        defaults[column.name] = versions[-1].default(column.name)
    return _Columns(
        pa.schema(types), {o: n for o, n in aliases.items() if o not in types}, defaults
    )


def _resolved(values: pa.Array, dtype: pa.DataType, _: int = 0) -> pa.Array:
    """`values` as `dtype`, with null for each that does not fit, and for a missing field."""
    if values.type == dtype:
        return values
    if pa.types.is_nested(dtype) and values.type.id == dtype.id:
        return with_parts(values, dtype, _resolved)
    if not readable(values.type, dtype):
        return pa.nulls(len(values), dtype)
    loose = Contract("", (Field.of("v", dtype),))
    return as_array(conform(pa.table({"v": values}), loose)[0][0])


def _spread(values: pa.Array, places: pa.Array, others: pa.Array) -> pa.Array:
    """`values` at the `places` that are not null, and `others` elsewhere."""
    if not places.null_count:
        return values
    beyond = pa.arange(len(values), len(values) + len(others))
    return pa.concat_arrays([values, others]).take(pc.coalesce(places, beyond))
