"""Finding the rows with a number that JSON cannot hold."""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import list_items, list_offsets
from etlrelay.types import is_list


def not_finite(values: pa.Array) -> pa.Array | None:
    """True for each value with NaN or infinity at any depth; or None if there is no such value."""
    dtype = values.type
    if pa.types.is_floating(dtype):
        found = pc.invert(pc.is_finite(values)).fill_null(False)
        return found if found.true_count else None
    if pa.types.is_dictionary(dtype):
        return not_finite(values.dictionary_decode())
    if isinstance(dtype, pa.BaseExtensionType):
        return not_finite(values.storage)
    if pa.types.is_struct(dtype):
        masks = [mask for mask in map(not_finite, values.flatten()) if mask is not None]
        return reduce(pc.or_, masks) if masks else None
    if pa.types.is_map(dtype):
        return not_finite(values.cast(pa.list_(dtype.field(0).type)))
    if is_list(dtype) and (items := not_finite(list_items(values))) is not None:
        lists = pa.ListArray.from_arrays(list_offsets(pc.list_value_length(values)), items)
        rows = pc.list_parent_indices(lists).filter(items)
        return pc.is_in(pa.array(range(len(values)), rows.type), rows)
    return None
