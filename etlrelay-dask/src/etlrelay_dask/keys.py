"""Hashing keys, so that those which SQL calls equal get the same bucket."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from etlrelay.plugins import Shape
from etlrelay.types import is_binary, is_text, value_type


def canonical(dtype: pa.DataType) -> str | None:
    """SQL that makes equal values of `{}` hash alike in any width, scale or unit; or None."""
    dtype, types = value_type(dtype), pa.types
    forms = {
        "round({})::hugeint": types.is_integer(dtype)
        or (types.is_decimal(dtype) and not types.is_decimal256(dtype)),
        "{}::double": dtype in (pa.float32(), pa.float64()),
        "floor(epoch({}))": types.is_timestamp(dtype) or types.is_date32(dtype),
        "{}::boolean": types.is_boolean(dtype),
        "{}::varchar": is_text(dtype),
        "{}::blob": is_binary(dtype),
        "{}::uuid": dtype == pa.uuid(),
    }
    return next((sql for sql, applies in forms.items() if applies), None)


def hashable(
    keys: Mapping[str, Sequence[str]], inputs: Mapping[str, Shape]
) -> dict[str, Sequence[str]]:
    """The step's keys that hash alike on all its ports. Any subset of keys keeps groups whole."""

    def hash_alike(names: Sequence[str]) -> bool:
        fields = (inputs[port].schema.field(name) for port, name in zip(keys, names, strict=True))
        forms = {canonical(field.type) for field in fields}
        return len(forms) == 1 and None not in forms

    kept = list(filter(hash_alike, zip(*keys.values(), strict=True)))
    return dict(zip(keys, zip(*kept, strict=True), strict=True)) if kept else {}
