"""Where the markers and notes of a destination are kept.

Their place is beside it, as `.etlrelay-HASH.NAME`. An account that has rights only inside a folder
keeps them in `FOLDER/.etlrelay/kept/` instead. Every account looks in both places.

Such an account cannot see what another has put beside the folder, and going on without that could
lose or double rows. So whatever matters there has a sign in `FOLDER/.etlrelay/beside/`, and the
account stops when it needs something that has one. Earlier releases left no signs, so it also stops
if one of them wrote the newest part.
"""

import hashlib
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import PurePosixPath

from etlrelay_files import is_own_file
from etlrelay_s3.empty_objects import EmptyObjects
from etlrelay_s3.service import Key, Service, metadata_of
from etlrelay_s3.streams import RUN, SIGNS

INSIDE = ".etlrelay/"
"""The start of our own keys within a folder."""
NOTE, READY = "note.", "ready"


class Records:
    """Those of `target`, by name."""

    def __init__(self, service: Service, target: Key) -> None:
        self._service, self._target = service, target
        parent, _, name = target.name.rpartition("/")
        digest = hashlib.sha256(name.encode()).hexdigest()[:16]
        self._start = Key(target.bucket, parent) / f".etlrelay-{digest}."
        self._inside = EmptyObjects(service, target / f"{INSIDE}kept")
        self._signs = EmptyObjects(service, target / f"{INSIDE}beside")

    def names(self, start: str) -> list[str]:
        """Those that start so, whether this account can read them or not."""
        return sorted(self._beside(start) | self._inside.names(start) | self._signs.names(start))

    def get(self, name: str) -> bytes | None:
        """None if there is none; PermissionError if this account cannot tell."""
        content = self._service.read(self.key(name)) if self._sees_beside else None
        if content is None and (content := self._inside.get(name)) is None:
            self._require_known(name)
        return content

    def put(self, name: str, content: bytes, *, folder: bool) -> None:
        """Replace it, where it is."""
        if not folder:
            self._service.call("put_object", self.key(name), Body=content)
            return
        if self._sees_beside and not (_matters(name) and name in self._inside.names(name)):
            self._sign(name)
            try:
                self._service.call("put_object", self.key(name), Body=content)
            except PermissionError:  # It may list more than it may write.
                if name in self._beside(name):
                    raise
                self._signs.delete(name)
            else:
                return
        self._require_known(name)
        self._inside.put(name, content)

    def delete(self, name: str) -> None:
        """Remove it, if it is there."""
        if name in self._beside(name):
            self._service.delete(self.key(name))
        if name in self._inside.names(name):
            self._inside.delete(name)
        if _matters(name) and name in self._signs.names(name):
            if not self._sees_beside:
                raise self._unknown("another account keeps")
            self._signs.delete(name)

    def update_signs(self) -> None:
        """Before a folder gets new parts, which vouch for its signs."""
        if not self._sees_beside:
            self.require_signs()
            return
        wanted, there = set(filter(_matters, self._beside(""))), self._signs.names("")
        for name in wanted - there:
            self._sign(name)
        for name in there - wanted:
            self._signs.delete(name)

    def require_signs(self, *, written: bool = False) -> None:
        """PermissionError if something with no sign may be out of this account's sight.

        `written` says that some run is known to have staged rows for the folder.
        """
        if not self._sees_beside:
            vouched = self._newest_part_vouches() if written else self._vouched
            if vouched is False or (written and vouched is None):
                raise self._unknown("an earlier ETLRelay may have left")

    def key(self, name: str) -> Key:
        """Its place beside the target."""
        return Key(self._start.bucket, self._start.name + name)

    @cached_property
    def _sees_beside(self) -> bool:
        with suppress(PermissionError):
            next(self._service.listing(self._start), None)
            return True
        return False

    @cached_property
    def _vouched(self) -> bool | None:
        return self._newest_part_vouches()

    def _newest_part_vouches(self) -> bool | None:
        """None if no run has written one here."""
        listing = self._service.listing(Key(self._target.bucket, f"{self._target.name}/"))
        keys = [PurePosixPath(one["Key"]) for one in listing]
        # A part's name starts with the time of its run. A manifest's sorts before them all.
        ours = [key for key in keys if is_own_file(key.name)]
        ours.sort(key=lambda key: key.name, reverse=True)
        for _, namesakes in groupby(ours, key=lambda key: key.name):
            head = self._service.head(Key(self._target.bucket, str(next(namesakes))))
            if RUN in (metadata := metadata_of(head)):
                return SIGNS in metadata
        return None

    def _beside(self, start: str) -> set[str]:
        found = self._service.listing(self.key(start)) if self._sees_beside else ()
        return {one["Key"].removeprefix(self._start.name) for one in found}

    def _sign(self, name: str) -> None:
        if _matters(name):
            self._signs.put(name, b"")

    def _require_known(self, name: str) -> None:
        if not self._sees_beside and name in self._signs.names(name):
            raise self._unknown("another account keeps")
        self.require_signs()

    def _unknown(self, who: str) -> PermissionError:
        return PermissionError(
            f"{who} positions or an unfinished run at {self._start}*, where s3:ListBucket is "
            "denied. Without them rows could be lost or doubled; give this account the same "
            "rights on those keys as on the folder"
        )


def _matters(name: str) -> bool:
    """The other markers only serve to abort uploads."""
    return name.startswith(NOTE) or name.endswith(f".{READY}")
