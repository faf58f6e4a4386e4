"""Turning messages into a block of JSON Lines."""

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import joined
from etlrelay.plugins import Violation
from etlrelay_json.records import Block

_EMPTY = pa.scalar(b"{}", pa.binary())


def as_block(values: pa.Array) -> tuple[Block, list[Violation]]:
    """A message that is clearly not an object gets a violation, and becomes `{}` in the block.

    Every line then starts with `{` and ends with `}`, so no object can run on into the next.
    """
    faults = []
    try:
        text = values.cast(pa.string())
    except pa.ArrowInvalid:
        invalid = pa.array([not _is_utf8(value) for value in values.to_pylist()], pa.bool_())
        faults.append(_fault(invalid, "it is not valid UTF-8"))
        text = pc.if_else(invalid, _EMPTY, values).cast(pa.string())
    if _are_objects(text).false_count:
        text = pc.utf8_trim(text, " \t\r\n\ufeff")
        objects = _are_objects(text)
        faults.append(_fault(pc.invert(objects), "it is not one JSON object"))
        text = pc.if_else(objects, text, _EMPTY.cast(pa.string()))
    data = bytes(joined(text, "\n"))
    if len(data) - len(data.replace(b"\n", b"")) >= max(len(text), 1):
        # Like a line break, a tab is white space between values, and is invalid inside one.
        data = bytes(joined(pc.replace_substring(text, "\n", "\t"), "\n"))
    return Block(data, range(len(text))), faults


def _are_objects(text: pa.Array) -> pa.Array:
    return pc.and_(pc.starts_with(text, "{"), pc.ends_with(text, "}"))


def _is_utf8(value: bytes) -> bool:
    return value.decode(errors="replace").encode() == value


def _fault(rows: pa.Array, cause: str) -> Violation:
    return Violation(rows, "malformed", f"the record is malformed: {cause}")
