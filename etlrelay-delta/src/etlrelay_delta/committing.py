"""Adding a version to a table's log, only if it directly follows the one that was read."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
from deltalake import Schema, TableFeatures
from deltalake.exceptions import CommitFailedError, DeltaError
from deltalake.transaction import (
    AddAction,
    CommitProperties,
    RemoveAction,
    create_table_with_add_actions,
)

from etlrelay_delta.folder import Folder, log_entry
from etlrelay_delta.snapshot import Snapshot
from etlrelay_delta.state import State

_ATTEMPTS = 20


@dataclass(frozen=True)
class Commit:
    """A change to the table that `base` shows; or with None, a new table."""

    folder: Folder
    base: Snapshot | None
    schema: pa.Schema
    partition_by: Sequence[str]
    added: Sequence[AddAction] = ()
    removed: Sequence[str] | None = ()
    """The paths of some files, or None for all."""

    def attempt(self, state: State) -> bool:
        """False if nothing was changed, since another commit came first."""
        try:
            version = self._create(state) if self.base is None else self._change(self.base, state)
        except DeltaError as error:
            if isinstance(error, CommitFailedError) or "already exists" in str(error):
                return False
            raise
        self.folder.sync(log_entry(version))
        return True

    def _create(self, state: State) -> int:
        create_table_with_add_actions(
            self.folder.uri,
            Schema.from_arrow(self.schema),
            list(self.added),
            partition_by=list(self.partition_by),
            storage_options=self.folder.settings,
            commit_properties=state.properties(0),
        )
        return 0

    def _change(self, base: Snapshot, state: State) -> int:
        self._make_room(base)
        now, version = time.time_ns() // 10**6, base.table.version() + 1
        base.table.create_write_transaction(
            [*self.added, *(RemoveAction(path, True, now) for path in self.removed or ())],
            "overwrite" if self.removed is None else "append",
            Schema.from_arrow(self.schema),
            list(self.partition_by),
            commit_properties=state.properties(version),
        )
        return version

    def _make_room(self, base: Snapshot) -> None:
        """Make the changes that deltalake cannot put in the same commit. They alter no row.

        It changes columns only when it overwrites, and would then leave the table unreadable for
        lack of the feature that a timestamp with no zone needs.
        """
        wanted, alone = Schema.from_arrow(self.schema), CommitProperties(max_commit_retries=0)
        features = base.table.protocol().reader_features or ()
        if "timestampNtz" not in features and '"timestamp_ntz"' in wanted.to_json():
            feature = TableFeatures.TimestampWithoutTimezone
            base.table.alter.add_feature(feature, True, commit_properties=alone)
        gained = [field for field in wanted.fields if field.name not in base.schema.names]
        if gained and self.removed is not None:
            base.table.alter.add_columns(gained, commit_properties=alone)


def persist(attempt: Callable[[], bool]) -> None:
    """Repeat an attempt to commit until one is not overtaken."""
    for number in range(_ATTEMPTS):
        if attempt():
            return
        time.sleep(random.uniform(0, 0.05 * number))
    raise OSError(f"other writers committed first {_ATTEMPTS} times in a row; run again")
