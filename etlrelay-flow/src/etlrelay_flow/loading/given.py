"""A source of rows that a program or a test has given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.contracts import Spelling
from etlrelay.plugins import Chunk, Component, ReadRequest, Traits
from etlrelay_arrow.contracts import convert
from etlrelay_flow.plan import Binding, Dataset

AS_TYPED = Spelling(base64=True)


class _Given(Component):
    chunks: Any = ()

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        yield from self.chunks


def given(dataset: Dataset, chunks: Sequence[Chunk]) -> Dataset:
    """The dataset, bound to these rows. Columns of metadata are given like any other."""
    offered = dataset.source.traits.metadata if dataset.source else {}
    facts = {fact: offered.get(fact, pa.string()) for fact in dataset.metadata.values()}
    source = _Given(chunks=[_with_origin(chunk, dataset.metadata, facts) for chunk in chunks])
    return replace(dataset, source=Binding({}, source, Traits(metadata=facts)))


def _with_origin(
    chunk: Chunk, metadata: Mapping[str, str], facts: Mapping[str, pa.DataType]
) -> Chunk:
    table, origin = chunk.table, {}
    for name, fact in metadata.items():
        values = as_array(table[name]) if name in table.column_names else pa.nulls(len(table))
        origin[fact] = partial(convert, values, facts[fact], AS_TYPED)
    own = [name for name in table.column_names if name not in metadata]
    return replace(chunk, table=table.select(own) if metadata else table, origin=origin)
