"""What has to commit together with the rows: the sources' positions, and the runs' markers.

Every commit of ours holds the whole state in its `commitInfo`, and its own version number as that
of the application `etlrelay`. The number outlasts the log's entries, which expire; so the folder
`_etlrelay` has a copy of the last state. It also has an empty file for each publication that is
not yet cleaned up, since a second commit for that would double the log.
"""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self

from deltalake.transaction import CommitProperties, Transaction

from etlrelay.plugins import Publication
from etlrelay_delta.folder import Folder, log_entry
from etlrelay_delta.snapshot import Snapshot

logger = logging.getLogger("etlrelay.sinks.delta")

FORMAT_VERSION = 1
_APPLICATION = "etlrelay"
_OWN = "_etlrelay/"
_COPY, _MARKER = f"{_OWN}state.json", f"{_OWN}pending-"


@dataclass(frozen=True)
class State:
    """The state that the commit `version` left."""

    version: int | None = None
    positions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By pipeline."""
    published: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By id, the `pipeline` and `journal` of each publication that still had its marker."""
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, snapshot: Snapshot | None) -> "State":
        """The state that goes with the rows. After RESTORE, that of the version restored."""
        if (
            snapshot is None
            or (version := snapshot.table.transaction_version(_APPLICATION)) is None
        ):
            return cls()
        with suppress(FileNotFoundError):
            for number in range(snapshot.version, version - 1, -1):
                if _APPLICATION in (commit := _commit_info(snapshot.folder, number)):
                    return _parsed(commit[_APPLICATION])
                if commit.get("operation") == "RESTORE":
                    return cls.of(_restored(snapshot.folder, commit["operationParameters"]))
        with suppress(FileNotFoundError, json.JSONDecodeError), snapshot.folder.open(_COPY) as copy:
            if (state := _parsed(copy.read())).version == version:
                return state
        logger.warning(
            "%s: the positions of version %d have expired from the log, and %s does not have them",
            *(snapshot.folder.location, version, _COPY),
        )
        return cls()

    def storing(self, pipeline: str, positions: Mapping[str, Any] | None) -> Self:
        """With these positions for `pipeline`, or with none."""
        others = {name: kept for name, kept in self.positions.items() if name != pipeline}
        return replace(
            self, positions=others | ({} if positions is None else {pipeline: positions})
        )

    def publishing(self, publication: Publication, folder: Folder) -> Self:
        """With `publication`, and without those that have been cleaned up."""
        own = {"pipeline": publication.pipeline, "journal": publication.journal}
        others = {one.id: self.published[one.id] for one in self.unfinished(folder)}
        return replace(self, published=others | {publication.id: own})

    def unfinished(self, folder: Folder) -> list[Publication]:
        """The publications that were committed and still have their marker."""
        marked = folder.names(_OWN) if self.published else ()
        found = sorted(self.published.items())
        return [Publication(name, **about) for name, about in found if _MARKER + name in marked]

    def properties(self, version: int) -> CommitProperties:
        """For a commit that fails unless it becomes that version."""
        text = json.dumps(asdict(replace(self, version=version)))
        return CommitProperties({_APPLICATION: text}, 0, [Transaction(_APPLICATION, version)])

    def save_copy(self, folder: Folder) -> None:
        with folder.creating(_COPY) as stream:
            stream.write(json.dumps(asdict(self)).encode())


def mark(publication: Publication, folder: Folder) -> None:
    """Call before the commit."""
    with folder.creating(_MARKER + publication.id) as stream:
        stream.write(b"\n")


def unmark(publication: Publication, folder: Folder) -> None:
    """Call once the state has its copy."""
    folder.delete(_MARKER + publication.id)


def _commit_info(folder: Folder, version: int) -> Mapping[str, Any]:
    """deltalake's `history` numbers the commits wrongly unless the latest version is loaded."""
    with folder.open(log_entry(version)) as stream:
        actions = map(json.loads, filter(None, stream.read().splitlines()))
    return next((action["commitInfo"] for action in actions if "commitInfo" in action), {})


def _parsed(text: str | bytes) -> State:
    stored = json.loads(text)
    if (version := stored["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"its state has format version {version}, from a later ETLRelay; upgrade")
    return State(**stored)


def _restored(folder: Folder, given: Mapping[str, Any]) -> Snapshot | None:
    """deltalake records a time as `datetime`, and Spark as `timestamp`."""
    if given.get("version") is not None:
        return Snapshot.of(folder, int(given["version"]))
    table, millis = folder.table(), given.get("datetime")
    assert table is not None
    when = datetime.fromtimestamp(int(millis) / 1000, UTC) if millis else given["timestamp"]
    table.load_as_version(when)
    return Snapshot(folder, table)
