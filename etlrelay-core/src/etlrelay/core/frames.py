"""Engines, which give a Python transformation its rows in the form of some library."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from etlrelay.core.steps import Setting


class FrameEngine:
    """One call of a transformation: `frame` or `scan` for each input, then `tables`, then `close`.

    The hook `etlrelay_engines` registers a subclass.
    """

    returns: ClassVar[tuple[type, ...]] = ()
    """What an output may be."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    def frame(self, name: str, rows: pa.Table) -> Any:
        """The input `name`, as the transformation gets it. JSON columns come as text."""
        raise NotImplementedError

    def scan(self, name: str, file: Path) -> Any:
        """Likewise for a large input, which is in an Arrow IPC file until `close`."""
        return self.frame(name, pa.ipc.open_file(pa.memory_map(str(file))).read_all())

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """Each output's rows, in order and under its name. One with none gives an empty table."""
        raise NotImplementedError

    def close(self) -> None:
        """Release everything."""
