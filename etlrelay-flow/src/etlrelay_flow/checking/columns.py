"""The columns that enter a flow, that leave it, and that a rejected row gains."""

import pyarrow as pa

from etlrelay.plugins import VIOLATIONS, Shape
from etlrelay.types import inferred_like, sensitive
from etlrelay_flow.plan import Dataset, External

READ_REJECTS = pa.schema({"position": pa.string(), "input": pa.string()})


def read_schema(dataset: Dataset, found: pa.Schema | None = None) -> pa.Schema:
    """The contract's fields, or else the columns `found`; and then the metadata."""
    schema = dataset.contract.schema if dataset.contract else found or ()
    fields = {field.name: field for field in schema}
    offered = dataset.source.traits.metadata if dataset.source else {}
    for name, fact in dataset.metadata.items():
        column = pa.field(name, offered.get(fact, pa.null()))
        hidden = fact == "raw" and dataset.hides_records
        fields.setdefault(name, sensitive(column) if hidden else column)
    return pa.schema(fields.values())


def written_schema(dataset: Dataset, shape: Shape) -> pa.Schema:
    """The columns as the dataset's system gets them."""
    fields = []
    for field in (dataset.contract or shape).schema:
        external = dataset.fields.get(field.name, External(field.name))
        dtype = pa.string() if external.format else (external.nested or field).type
        fields.append(inferred_like(pa.field(external.name, dtype), field))
    return pa.schema(fields)


def window_columns(shape: Shape) -> list[str]:
    """The columns that tell which window a row is in."""
    return [name for name in shape.groups if name in shape.schema.names and name not in shape.keys]


def reason_fields(prefix: str) -> list[pa.Field]:
    """The columns that a rejected row gains."""
    types = {"reason_code": pa.string(), "reason": pa.string(), "violations": VIOLATIONS}
    return [pa.field(prefix + name, dtype) for name, dtype in types.items()]
