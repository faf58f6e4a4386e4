"""The types that have parts: records, arrays, maps and unions."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import list_items, list_offsets, null_where
from etlrelay.types import is_list, is_number, value_type
from etlrelay_arrow.values import lost, with_parts
from etlrelay_avro.kinds import Kind, simple_kind

_WIDER: dict[tuple[str, ...], pa.DataType] = {
    ("int", "long"): pa.int64(),
    ("double", "float"): pa.float64(),
}


def _plain_record(unique: str, fields: Mapping[str, Kind]) -> dict[str, Any]:
    listed = [{"name": name, "type": kind.plain_schema} for name, kind in fields.items()]
    return {"type": "record", "name": unique, "fields": listed}


class Record(Kind):
    """One with no fields is read as `true`, since few formats can hold it."""

    def __init__(
        self, name: str, unique: str, fields: Mapping[str, Kind], defaults: Mapping[str, Any]
    ) -> None:
        self.fields = fields
        self.defaults = {name: fields[name].plain_default(one) for name, one in defaults.items()}
        dtype = pa.struct({name: kind.type for name, kind in fields.items()})
        plain = pa.struct({name: kind.plain_type for name, kind in fields.items()})
        super().__init__(
            name, dtype if fields else pa.bool_(), _plain_record(unique, fields), plain
        )

    def decode(self, plain: pa.Array) -> pa.Array:
        if not self.fields:
            return null_where(plain.is_valid(), plain.is_null())
        kinds = list(self.fields.values())
        return with_parts(plain, self.type, lambda part, _, number: kinds[number].decode(part))

    def takes(self, dtype: pa.DataType) -> bool:
        if not pa.types.is_struct(dtype):
            return dtype in (pa.null(), self.type)
        known = all(p.name in self.fields and self.fields[p.name].takes(p.type) for p in dtype)
        return known and not self.required_besides(dtype.names)

    def required_besides(self, names: Sequence[str]) -> list[str]:
        """The other fields that have to be given."""
        optional = {*names, *self.defaults}
        return [
            name for name, kind in self.fields.items() if not (kind.nullable or name in optional)
        ]

    def encode_fields(
        self, given: Mapping[str, pa.Array], count: int
    ) -> dict[str, tuple[Any, Any]]:
        """By field: its plain values, and the mask of those that cannot be written."""
        found = {}
        for name, kind in self.fields.items():
            if name in given:
                values = given[name]
                plain = kind.encode(values)
            else:
                values = plain = pa.repeat(
                    pa.scalar(self.defaults.get(name), kind.plain_type), count
                )
            found[name] = plain, lost(values, plain) if kind.nullable else plain.is_null()
        return found

    def _encode(self, values: pa.Array) -> pa.Array:
        if not self.fields:
            present = values if values.type == pa.bool_() else values.is_valid()
            return pa.array([{} if one else None for one in present.to_pylist()], self.plain_type)
        given = dict(zip(values.type.names, values.flatten(), strict=True))
        fields = self.encode_fields(given, len(values)).values()
        absent = reduce(pc.or_, (unfit for _, unfit in fields), values.is_null())
        return pa.StructArray.from_arrays([p for p, _ in fields], list(self.fields), mask=absent)

    def plain_default(self, given: Any) -> Any:
        named = (name for name in self.fields if name in given)
        return self.defaults | {
            name: self.fields[name].plain_default(given[name]) for name in named
        }


class Array(Kind):
    """A list."""

    def __init__(self, items: Kind) -> None:
        self._items, plain = items, {"type": "array", "items": items.plain_schema}
        super().__init__("array", pa.list_(items.type), plain, pa.list_(items.plain_type))

    def decode(self, plain: pa.Array) -> pa.Array:
        return with_parts(plain, pa.list_(self._items.type), lambda p, *_: self._items.decode(p))

    def takes(self, dtype: pa.DataType) -> bool:
        listed = is_list(dtype) or pa.types.is_map(dtype)
        return self._items.takes(dtype.field(0).type) if listed else bool(dtype == pa.null())

    def _encode(self, values: pa.Array) -> pa.Array:
        if pa.types.is_map(values.type):
            values = values.cast(pa.list_(values.type.field(0).type))
        plain = with_parts(values, self.plain_type, lambda part, *_: self._items.encode(part))
        if self._items.nullable:
            return plain
        owners = pc.list_parent_indices(plain).filter(plain.values.is_null())
        return null_where(plain, pc.is_in(pa.arange(0, len(plain)), owners))

    def plain_default(self, given: Any) -> Any:
        return [self._items.plain_default(item) for item in given]


class Map(Array):
    """It is encoded just as an array of keys and values is."""

    def __init__(self, unique: str, values: Kind) -> None:
        entry = {"key": simple_kind({"type": "string"}, ""), "value": values}
        super().__init__(Record("entry", unique, entry, {}))
        self.name, self.type = "map", pa.map_(pa.string(), values.type)

    def decode(self, plain: pa.Array) -> pa.Array:
        entries = super().decode(plain)
        offsets = list_offsets(pc.list_value_length(entries))
        keys, values = list_items(entries).flatten()
        return pa.MapArray.from_arrays(offsets, keys, values, mask=entries.is_null())

    def plain_default(self, given: Any) -> Any:
        return super().plain_default({"key": key, "value": value} for key, value in given.items())


class Optional(Kind):
    """A union of one type and perhaps null, in the order of `branches`."""

    def __init__(self, branches: Sequence[Kind]) -> None:
        self._inner = inner = next((kind for kind in branches if not kind.nullable), branches[0])
        self._nullable = any(kind.nullable for kind in branches)
        plain = [kind.plain_schema for kind in branches]
        super().__init__(inner.name, inner.type, plain, inner.plain_type)

    @property
    def nullable(self) -> bool:
        return self._nullable

    def decode(self, plain: pa.Array) -> pa.Array:
        return self._inner.decode(plain)

    def takes(self, dtype: pa.DataType) -> bool:
        return self._inner.takes(dtype)

    def _encode(self, values: pa.Array) -> pa.Array:
        return self._inner.encode(values)

    def plain_default(self, given: Any) -> Any:
        return None if given is None else self._inner.plain_default(given)

    def __str__(self) -> str:
        return str(self._inner)


class Union(Kind):
    """A record with a field for each branch, or for two sizes of a number the larger.

    To tell the branches apart, each is put in a record of one field, which encodes the same.
    """

    def __init__(self, unique: str, branches: Sequence[Kind]) -> None:
        self._nullable, plain, fields = False, list[Any](), dict[str, Kind]()
        for number, kind in enumerate(branches):
            name = f"{kind.name}_{number}" if kind.name in fields else kind.name
            self._nullable |= kind.nullable
            fields |= {} if kind.nullable else {name: kind}
            plain.append(
                "null" if kind.nullable else _plain_record(f"{unique}_{number}", {name: kind})
            )
        self._record = record = Record("union", unique, fields, {})
        are_plain = all(is_number(kind.type) for kind in fields.values())
        self._wider = _WIDER.get(tuple(sorted(fields))) if are_plain else None
        super().__init__("union", self._wider or record.type, plain, record.plain_type)

    @property
    def nullable(self) -> bool:
        return self._nullable

    def decode(self, plain: pa.Array) -> pa.Array:
        if self._wider is not None:
            return pc.coalesce(*(branch.cast(self._wider) for branch in plain.flatten()))
        return self._record.decode(plain)

    def takes(self, dtype: pa.DataType) -> bool:
        return self._by_branch(dtype) or self._branch_for(dtype) is not None

    def _by_branch(self, dtype: pa.DataType) -> bool:
        fields, is_record = self._record.fields, pa.types.is_struct(dtype)
        return is_record and all(p.name in fields and fields[p.name].takes(p.type) for p in dtype)

    def _branch_for(self, dtype: pa.DataType) -> str | None:
        fields = self._record.fields
        same = [name for name, kind in fields.items() if kind.type == value_type(dtype)]
        return next(iter(same or (name for name in fields if fields[name].takes(dtype))), None)

    def _encode(self, values: pa.Array) -> pa.Array:
        given = {self._branch_for(values.type): values}
        if self._by_branch(values.type):
            given = dict(zip(values.type.names, values.flatten(), strict=True))
        fields, none = self._record.fields, pa.nulls(len(values))
        parts = [kind.encode(given.get(name, none)) for name, kind in fields.items()]
        counts = (
            reduce(pc.add, (p.is_valid().cast("int32") for p in a)) for a in (given.values(), parts)
        )
        absent = reduce(pc.or_, (pc.not_equal(count, 1) for count in counts))
        return pa.StructArray.from_arrays(parts, list(fields), mask=absent)

    def plain_default(self, given: Any) -> Any:
        name, first = next(iter(self._record.fields.items()))
        return None if given is None else {name: first.plain_default(given)}
