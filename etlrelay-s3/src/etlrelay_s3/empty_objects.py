"""Named values, stored so that no reader of their folder takes them for data.

Polars fails on a file with another extension, unless it is empty. DuckDB's `**` takes every key,
unless it ends in a slash. So a value is kept in the metadata of empty objects whose keys end in a
slash: `NAME/` has the first piece and the number of pieces, and `NAME~WRITE-N/` have the rest.
"""

import base64
import secrets
import zlib
from dataclasses import dataclass

from etlrelay_arrow.concurrency import ordered_map
from etlrelay_s3.service import Key, Service, metadata_of

FORMAT_VERSION = "1"
_PIECE = 1800
"""An object's metadata holds 2 KB."""


@dataclass(frozen=True)
class EmptyObjects:
    """The values under `folder`."""

    service: Service
    folder: Key

    def names(self, start: str) -> set[str]:
        """The names with the prefix `start`, including any whose first `put` was interrupted."""
        root = f"{self.folder.name}/"
        return {key.name.removeprefix(root)[:-1].partition("~")[0] for key in self._keys(start)}

    def get(self, name: str) -> bytes | None:
        key = self.folder / f"{name}/"
        if (head := self.service.head(key)) is None:
            return None
        first = metadata_of(head)
        if first.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise OSError(f"a later ETLRelay wrote {key}; upgrade")
        try:
            rest = (self._piece(name, first["write"], n) for n in range(1, int(first["pieces"])))
            pieces = [first, *map(metadata_of, ordered_map(self.service.head, rest))]
            return zlib.decompress(base64.b64decode("".join(piece["data"] for piece in pieces)))
        except (KeyError, ValueError, zlib.error):
            raise OSError(f"{key} is damaged; restore it with its metadata, or remove it") from None

    def put(self, name: str, content: bytes) -> None:
        """Replace the value atomically: writing its first piece, last, is the switch."""
        text, write = base64.b64encode(zlib.compress(content)).decode(), secrets.token_hex(8)
        pieces = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
        key, old = self.folder / f"{name}/", self._keys(f"{name}~")

        def put_piece(number: int) -> None:
            piece = self._piece(name, write, number)
            self.service.call("put_object", piece, Metadata={"data": pieces[number]})

        list(ordered_map(put_piece, range(1, len(pieces))))
        first = {"version": FORMAT_VERSION, "write": write, "pieces": str(len(pieces))}
        self.service.call("put_object", key, Metadata=first | {"data": pieces[0]})
        list(ordered_map(self.service.delete, old))

    def delete(self, name: str) -> None:
        """Delete the first piece first, so that leftovers are never taken for a value."""
        self.service.delete(self.folder / f"{name}/")
        list(ordered_map(self.service.delete, self._keys(f"{name}~")))

    def _piece(self, name: str, write: str, number: int) -> Key:
        return self.folder / f"{name}~{write}-{number}/"

    def _keys(self, start: str) -> list[Key]:
        found = self.service.listing(Key(self.folder.bucket, f"{self.folder.name}/{start}"))
        return [Key(self.folder.bucket, entry["Key"]) for entry in found]
