"""The step `from`."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from etlrelay.plugins import MAIN, Operator, Output, Shape
from etlrelay.types import is_sensitive, sensitive, type_name
from etlrelay_flow.findings import Findings
from etlrelay_flow.plan import Node


class Merging(Operator):
    """Gives all the rows of its first input, then those of the next."""

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        schema = self.shapes[MAIN].schema
        ordered = table.select(schema.names)
        yield Output(ordered if ordered.schema.equals(schema) else ordered.cast(schema))


def merged_shape(node: Node, inputs: Mapping[str, Shape], findings: Findings) -> Shape:
    """The columns that all inputs have, in the order of the first."""
    (first_port, first), *others = inputs.items()
    fields = {field.name: field for field in first.schema}
    for port, shape in others:
        place, sides = node.place.at(int(port)), (node.inputs[first_port], node.inputs[port])
        if odd := sorted(set(fields) ^ set(shape.schema.names)):
            names = ", ".join(f'"{name}"' for name in odd)
            message = f"merged flows need equal columns, and only one of them has {names}"
            findings.add(place, message, "type-mismatch")
        for field in (field for field in shape.schema if field.name in fields):
            ours = fields[field.name]
            if (dtype := _common(ours.type, field.type)) is None:
                message = (
                    f'column "{field.name}" is {type_name(ours.type)} in {sides[0]}, but '
                    f"{type_name(field.type)} in {sides[1]}; cast one with derive"
                )
                findings.add(place, message, "type-mismatch")
            else:
                marked = sensitive(ours) if is_sensitive(field) else ours
                fields[field.name] = marked.with_type(dtype)
    same_windows = all(shape.groups == first.groups for _, shape in others)
    return first.having(fields.values()) if same_windows else Shape(pa.schema(fields.values()))


def _common(left: pa.DataType, right: pa.DataType) -> pa.DataType | None:
    """The type for both, if any. All integers match, as do types that users know by one name."""
    if pa.null() in (left, right) or left == right:
        return right if left == pa.null() else left
    if pa.types.is_integer(left) and pa.types.is_integer(right):
        return pa.int64()
    if type_name(left) != type_name(right):
        return None
    if pa.types.is_timestamp(left) or pa.types.is_time(left):
        return max(left, right, key=lambda dtype: ("s", "ms", "us", "ns").index(dtype.unit))
    return left
