"""ETLRelay's core: the interfaces that plugins share, and the command line's entry point."""

import logging
import sys
from typing import TYPE_CHECKING

from etlrelay.moved import OldPaths

logging.getLogger(__name__).addHandler(logging.NullHandler())
sys.meta_path.insert(0, OldPaths())

if TYPE_CHECKING:
    __version__: str
else:
    # Reading the metadata would slow every import down.
    def __getattr__(name: str) -> str:
        if name != "__version__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import metadata

        return metadata.version("etlrelay-core")
