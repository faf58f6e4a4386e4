"""Reading a mirror back as a source: for `verify`, and for the columns of one that is a file."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay.plugins import Context, StoresState
from etlrelay.session import Session
from etlrelay.types import type_name
from etlrelay_arrow.tables import TableRead
from etlrelay_flow.plan import Binding, Dataset
from etlrelay_flow.running.connecting import open_feed
from etlrelay_flow.running.reading import Feed


class _Mute(Session):
    """What a source would say of a mirror's types is of no use to anyone."""

    def notify(self, diagnostic: object) -> None:
        pass


def read_back(output: Dataset, context: Context, *, verbatim: bool = False) -> Feed:
    """A feed of the rows that `output` holds, under the names that its system has for them."""
    assert output.sink is not None
    here, given = replace(context, folder=output.folder), output.sink.config
    keys = here.model("source", given["type"]).keys()
    config = {key: value for key, value in given.items() if key == "type" or key in keys}
    component = here.parse("source", config)
    source = Binding(config, component, component.traits(here))
    reading = TableRead(verbatim=verbatim)
    dataset = Dataset(output.id, output.place, output.folder, source, reading=reading)
    return open_feed(dataset, context, _Mute())


def stored_columns(feed: Feed, sink: Any) -> pa.Schema | None:
    """Connect a feed from `read_back`. None if the mirror does not exist."""
    try:
        return feed.connect()
    except Exception:
        if isinstance(sink, StoresState) and sink.is_empty():
            return None
        raise


def replica_changes(
    output: Dataset, sink: Any, schema: pa.Schema, context: Context
) -> tuple[list[str] | None, pa.Schema]:
    """As `FollowsSource.schema_changes`, for a mirror that is replaced; and its lost columns."""
    with closing(read_back(output, context)) as feed:
        if (old := stored_columns(feed, sink)) is None:
            return None, pa.schema([])
    changes = []
    for column in schema:
        if column.name not in old.names:
            changes.append(f"gains column {quoted(column.name)}")
        elif not pa.types.is_null(column.type):
            was, now = type_name(old.field(column.name).type), type_name(column.type)
            changes += [f"changes column {quoted(column.name)} from {was} to {now}"] * (was != now)
    lost = [pa.field(one.name, one.type) for one in old if one.name not in schema.names]
    for column in lost:
        changes.append(f"keeps column {quoted(column.name)}, which the source lacks, as nulls")
    return changes, pa.schema(lost)
