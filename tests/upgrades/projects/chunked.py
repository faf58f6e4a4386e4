import json
from pathlib import Path

import pyarrow as pa

from etlrelay.plugins import Chunk, Component, Extent, Mark, Traits


class Chunks(Component):
    """A stream. Each line of `path` is a chunk, as a list of its rows' hours."""

    path: str

    def traits(self, context):
        return Traits(extent=Extent.ENDLESS)

    def scan(self, request):
        lines = Path(self.path).read_text().splitlines()
        for index in range(request.position or 0, len(lines)):
            hours = json.loads(lines[index])
            at = pa.array([hour * 3_600_000_000 for hour in hours], pa.timestamp("us"))
            yield Chunk(pa.table({"at": at, "n": hours}), mark=Mark(index + 1, "0"))
