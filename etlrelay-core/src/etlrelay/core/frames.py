"""Engines, which convert rows to and from the dataframes of a Python transformation."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from etlrelay.core.steps import Setting


class FrameEngine:
    """Converts the inputs and outputs of one call. Register a subclass with `etlrelay_engines`.

    The runner calls `frame` or `scan` for each input, then `tables`, then `close`.
    """

    returns: ClassVar[tuple[type, ...]] = ()
    """The types that a transformation may return as an output."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        """The step's memory limit, and where to spill."""

    def frame(self, name: str, rows: pa.Table) -> Any:
        """Convert the input `name` to the engine's dataframe. JSON columns arrive as text."""
        raise NotImplementedError

    def scan(self, name: str, file: Path) -> Any:
        """Like `frame`, for a large input in an Arrow IPC file that exists until `close`."""
        return self.frame(name, pa.ipc.open_file(pa.memory_map(str(file))).read_all())

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """Yield each output's (name, table) pairs in order. An empty output yields one too."""
        raise NotImplementedError

    def close(self) -> None:
        """Release the engine's resources."""
