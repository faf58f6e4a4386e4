"""`LocalFileSystem`, from etlrelay-localfs."""

from typing import TYPE_CHECKING

from etlrelay.forwarding import forward

__all__ = ["LocalFileSystem"]

if TYPE_CHECKING:
    from etlrelay_localfs import LocalFileSystem
else:
    __getattr__ = forward(__name__, LocalFileSystem="etlrelay_localfs")
