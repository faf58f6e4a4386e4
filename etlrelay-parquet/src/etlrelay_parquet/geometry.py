"""Finding geometry columns, whose type and coordinate system Arrow's types do not carry."""

import json
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from etlrelay.diagnostics import quoted

if TYPE_CHECKING:
    import pyarrow.parquet as pq


def geometry_notices(
    file: "pq.ParquetFile", columns: Collection[str] | None, *, keeps_metadata: bool
) -> Iterator[str]:
    """A notice for each geometry column among `columns`, or among all if that is None.

    If the caller `keeps_metadata`, columns described by that metadata lose nothing.
    """
    leaves = map(file.schema.column, range(file.metadata.num_columns))
    paths = [leaf.path for leaf in leaves if leaf.logical_type.type in ("GEOMETRY", "GEOGRAPHY")]
    for path in dict.fromkeys(paths if keeps_metadata else (*paths, *_in_metadata(file))):
        if columns is None or path.partition(".")[0] in columns:
            yield (
                f"column {quoted(path)} holds geometry: its values are read unchanged, "
                "but its geometry type and coordinate system are not kept"
            )


def _in_metadata(file: "pq.ParquetFile") -> Iterator[str]:
    """The columns that GeoParquet's metadata lists, or that GeoArrow's marks."""
    try:
        listed = set(json.loads((file.metadata.metadata or {})[b"geo"])["columns"])
    except (KeyError, TypeError, ValueError):
        listed = set()
    for field in file.schema_arrow:
        extension = (field.metadata or {}).get(b"ARROW:extension:name", b"")
        if field.name in listed or extension.startswith(b"geoarrow."):
            yield field.name
