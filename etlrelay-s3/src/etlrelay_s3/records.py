"""Where the markers and notes of a destination are kept.

These records go beside it, as `.etlrelay-HASH.NAME`. An account that has rights only inside a
folder keeps them in `FOLDER/.etlrelay/kept/` instead. Every account looks in both places.

Such an account cannot see the records beside the folder, and going on without them could lose or
duplicate rows. So each essential one has a sign (an empty value) in `FOLDER/.etlrelay/beside/`, and
the account stops when it needs a record that has a sign. Earlier releases left no signs, so it also
stops if one of them wrote the newest part.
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
"""The prefix of our own keys within a folder."""
NOTE, READY = "note.", "ready"


class Records:
    """The markers and notes of `target`, by name."""

    def __init__(self, service: Service, target: Key) -> None:
        self._service, self._target = service, target
        parent, _, name = target.name.rpartition("/")
        digest = hashlib.sha256(name.encode()).hexdigest()[:16]
        self._start = Key(target.bucket, parent) / f".etlrelay-{digest}."
        self._inside = EmptyObjects(service, target / f"{INSIDE}kept")
        self._signs = EmptyObjects(service, target / f"{INSIDE}beside")

    def names(self, start: str) -> list[str]:
        """The names with the prefix `start`, whether or not this account can read the records."""
        return sorted(self._beside(start) | self._inside.names(start) | self._signs.names(start))

    def get(self, name: str) -> bytes | None:
        """The record, or None if it is missing; PermissionError if this account cannot tell."""
        content = self._service.read(self.key(name)) if self._sees_beside else None
        if content is None and (content := self._inside.get(name)) is None:
            self._require_known(name)
        return content

    def put(self, name: str, content: bytes, *, folder: bool) -> None:
        """Write the record. An existing one is replaced in the place where it is kept."""
        if not folder:
            self._service.call("put_object", self.key(name), Body=content)
            return
        if self._sees_beside and not (_is_essential(name) and name in self._inside.names(name)):
            self._sign(name)
            try:
                self._service.call("put_object", self.key(name), Body=content)
            except PermissionError:  # The account may list more than it may write.
                if name in self._beside(name):
                    raise
                self._signs.delete(name)
            else:
                return
        self._require_known(name)
        self._inside.put(name, content)

    def delete(self, name: str) -> None:
        if name in self._beside(name):
            self._service.delete(self.key(name))
        if name in self._inside.names(name):
            self._inside.delete(name)
        if _is_essential(name) and name in self._signs.names(name):
            if not self._sees_beside:
                raise self._hidden_records_error("another account keeps")
            self._signs.delete(name)

    def update_signs(self) -> None:
        """Sync the signs with the records. Call it before writing parts, which vouch for them."""
        if not self._sees_beside:
            self.require_signs()
            return
        wanted, there = set(filter(_is_essential, self._beside(""))), self._signs.names("")
        for name in wanted - there:
            self._sign(name)
        for name in there - wanted:
            self._signs.delete(name)

    def require_signs(self, *, written: bool = False) -> None:
        """Raise PermissionError if a record with no sign may be hidden from this account.

        `written` says that some run is known to have staged rows for the folder.
        """
        if not self._sees_beside:
            vouched = self._newest_part_vouches() if written else self._vouched
            if vouched is False or (written and vouched is None):
                raise self._hidden_records_error("an earlier ETLRelay may have left")

    def key(self, name: str) -> Key:
        """The record's key beside the target."""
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
        """Whether the run that wrote the newest part left signs; None if there is no part."""
        listing = self._service.listing(Key(self._target.bucket, f"{self._target.name}/"))
        keys = [PurePosixPath(entry["Key"]) for entry in listing]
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
        return {entry["Key"].removeprefix(self._start.name) for entry in found}

    def _sign(self, name: str) -> None:
        if _is_essential(name):
            self._signs.put(name, b"")

    def _require_known(self, name: str) -> None:
        if not self._sees_beside and name in self._signs.names(name):
            raise self._hidden_records_error("another account keeps")
        self.require_signs()

    def _hidden_records_error(self, who: str) -> PermissionError:
        return PermissionError(
            f"{who} positions or an unfinished run at {self._start}*, where s3:ListBucket is "
            "denied. Without them rows could be lost or doubled; give this account the same "
            "rights on those keys as on the folder"
        )


def _is_essential(name: str) -> bool:
    """Notes and `ready` markers are essential. The other markers only serve to abort uploads."""
    return name.startswith(NOTE) or name.endswith(f".{READY}")
