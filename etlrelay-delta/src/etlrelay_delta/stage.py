"""Staging one publication's rows, and committing them."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.plugins import Publication, Violation, WriteRequest, bad_rows
from etlrelay_arrow.changes import OPERATION
from etlrelay_arrow.modes import Mode
from etlrelay_arrow.values import distinct_rows
from etlrelay_delta.columns import fit, stored_field, takes
from etlrelay_delta.committing import Commit, persist
from etlrelay_delta.editing import Going, in_slice, in_slices, rewrite
from etlrelay_delta.evolving import Evolution
from etlrelay_delta.merging import Incoming, Merge
from etlrelay_delta.parts import Parts
from etlrelay_delta.snapshot import Snapshot
from etlrelay_delta.state import State, mark

if TYPE_CHECKING:
    from etlrelay_delta.sink import TableSink

logger = logging.getLogger("etlrelay.sinks.delta")


class TableStage:
    """A `Stage` that also `KeepsKeys` and `CountsChanges`.

    Nothing is locked. If another writer commits first, the commit is worked out again.
    """

    def __init__(self, sink: "TableSink", publication: Publication) -> None:
        self.transaction = self
        self._sink, self._publication, self._folder = sink, publication, sink.folder.anew()
        self._incoming: Incoming | None = None
        self._new: Parts | None = None
        self._rewritten: Parts | None = None
        self._may_be_committed = False

    def begin(self, request: WriteRequest) -> None:
        sink, self._base = self._sink, Snapshot.of(self._folder)
        stored = sink.mode.stored(request.schema)
        if refusals := sink.refusals_by(self._base, request.schema):
            raise ValueError(refusals[0])
        evolution = sink.evolution(self._base, stored)
        self._evolution = evolution or Evolution(pa.schema(map(stored_field, stored)))
        self._schema, self._names = self._evolution.schema, stored.names
        self._partition_by = self._base.partition_by if self._base else sink.partition_by
        self._mode = self._mirroring(sink.mode) if sink.mode.name == "mirror" else sink.mode
        self._slice = self._mode.slice(self._schema)
        self._empties = self._mode.empties
        self._slices: list[pa.Table] = []
        self._start()

    def _mirroring(self, mode: Mode) -> Mode:
        """Replacing is quicker than merging, but would drop rows and values that are to stay."""
        source = self._sink.source
        keeps = mode.keeps_deleted or source.changes_only or not source.unfiltered
        if mode.key and (keeps or self._evolution.lost) and not self._evolution.retyped:
            return replace(mode, name="upsert", delete_missing=not mode.keeps_deleted)
        return replace(mode, name="append" if source.logged else "replace")

    def _start(self) -> None:
        self._discard()
        self._new = self._parts()
        if self._mode.merges:
            source, carried = (
                self._sink.source,
                [n for n in self._schema.names if n not in self._names],
            )
            version = source.cursor if source.changes_only and source.unfiltered else None
            self._incoming = Incoming(self._schema, self._mode, carried, version)

    def _parts(self) -> Parts:
        return Parts(self._folder, self._partition_by, self._sink.parquet)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        operation = table[OPERATION][0].as_py() if self._mode.logged and table.num_rows else "put"
        if not table.num_rows or (operation != "put" and self._mode.keeps_deleted):
            return ()
        if operation == "truncate":
            self._truncate()
            return ()
        # A deletion has only its key.
        schema = self._schema if operation == "put" else _nullable(self._schema)
        rows, violations = fit(table.select(self._names), schema)
        violations += [*self._mode.violations(rows, self._slice), *self._blank_partitions(rows)]
        leaving = self._mode.leaving(table)
        if by := self._mode.replace_by:
            self._slices.append(distinct_rows(rows.select(by)))
        if (bad := bad_rows(violations)) is not None:
            self._keep_keys(rows.filter(bad).select(self._mode.key))
            rows, leaving = rows.filter(pc.invert(bad)), leaving.filter(pc.invert(bad))
        if self._incoming is not None:
            self._incoming.add(pa.Table.from_arrays(rows.columns, schema=self._schema), leaving)
        elif self._new is not None:
            self._new.write(rows)
        return violations

    def _blank_partitions(self, rows: pa.Table) -> list[Violation]:
        texts = (name for name in self._partition_by if rows[name].type == pa.string())
        blank = {name: pc.equal(as_array(rows[name]), "").fill_null(False) for name in texts}
        message = "is empty text, which in a partition column Delta reads as null"
        return [Violation(m, "type", f"{n} {message}", n) for n, m in blank.items() if m.true_count]

    def _truncate(self) -> None:
        """A table that is only upserted may have rows from elsewhere."""
        if self._mode.merges and not self._mode.delete_missing:
            self._warn("its source was truncated, and it keeps its rows; see delete_missing")
        else:
            self._empties = True
            self._start()

    def keep(self, keys: pa.Table | None) -> None:
        if keys is None or not self._mode.replace_by:
            self._keep_keys(keys)
            return
        schema = pa.schema(self._schema.field(name) for name in self._mode.replace_by)
        if not all(map(takes, schema.types, keys.schema.types)):
            raise ValueError("replace_by: the parents have its columns in other types")
        self._slices.append(distinct_rows(fit(keys, schema)[0]))

    def _keep_keys(self, keys: pa.Table | None) -> None:
        if self._incoming is None or not self._mode.deletes_unseen:
            return
        wanted = (*self._mode.key, self._incoming.version)
        given = [] if keys is None else [field for field in keys.schema if field.name in wanted]
        schema = _nullable(pa.schema(self._schema.field(field.name) for field in given))
        if keys is None or not all(map(takes, schema.types, (field.type for field in given))):
            self._incoming.knows_every_key = False
        else:
            self._incoming.keep(fit(keys, schema)[0])

    def prepare(self) -> None:
        """Write every file."""
        assert self._new is not None
        self._new.finish()
        if self._incoming is not None and not self._incoming.knows_every_key:
            self._warn("the key of a rejected row is not known, so delete_missing deleted nothing")
        self._plan(Snapshot.of(self._folder))
        if self._sink.mode.name == "mirror":
            for other in self._state.positions.keys() - {self._publication.pipeline}:
                self._warn(f"it was last loaded by {other}, whose rows this run replaces")

    def _plan(self, base: Snapshot | None) -> None:
        """Work out the commit that would follow `base`."""
        assert self._new is not None
        self._state = self._sink.state_of(base)
        self._require_compatible(base)
        if self._rewritten is not None:
            self._rewritten.discard()
        parts = self._rewritten = self._parts()
        merge = Merge(self._incoming, base) if self._incoming else None
        removed: list[str] | None = None
        gone = sum(file.rows or 0 for file in base.files) if base and self._empties else 0
        if base is not None and not self._empties:
            removed, gone = self._edit(base, merge.going if merge else None, parts)
        self._changes = {"inserted": self._new.rows}
        if merge is not None:
            self._require_distinct_keys(merge)
            for rows in merge.arriving():
                parts.write(rows)
            self._changes = dict(merge.changes)
            self._changes["deleted"] += gone * self._empties
        elif self._mode.name == "replace" or self._mode.logged:
            self._changes["deleted"] = gone
        parts.finish()
        added = [*parts.added, *self._new.added]
        self._commit = Commit(self._folder, base, self._schema, self._partition_by, added, removed)

    def _edit(
        self, base: Snapshot, going: Going | None, parts: Parts
    ) -> tuple[list[str] | None, int]:
        widens = any(
            base.schema.field(one.name).type != one.type for one in self._evolution.widened
        )
        going = in_slice(base, self._schema, self._slice) if self._slice else going
        going = in_slices(base, self._schema, self._slices) if self._slices else going
        if not (going or widens):
            return [], 0
        removed, gone = rewrite(
            base, going or (lambda _: None), parts, self._schema, every_file=widens
        )
        return None if widens else removed, gone

    def _require_compatible(self, base: Snapshot | None) -> None:
        pipeline = self._publication.pipeline
        told, stored = self._sink.told.get(pipeline), self._state.positions.get(pipeline, {})
        if self._publication.positions and told not in (None, stored):
            raise ValueError("another run has loaded these rows meanwhile; run again")
        if base is None and self._base is None:
            return
        expected = base and base.schema in (self._evolution.old, self._schema)
        if not (base and expected and base.partition_by == list(self._partition_by)):
            raise ValueError("another writer has changed the table's columns meanwhile; run again")

    def _require_distinct_keys(self, merge: Merge) -> None:
        assert self._incoming is not None
        source, repeated = self._sink.source, len(merge.latest) < self._incoming.rows.rows
        unique = source.logged or set(source.key) == set(self._mode.key)
        if repeated and self._sink.mode.name == "mirror" and not unique:
            raise ValueError("several rows have the same key; choose another, or leave key out")

    def changes(self) -> Mapping[str, int]:
        return self._changes

    def commit(self) -> None:
        mark(self._publication, self._folder)
        persist(self._attempt)
        # A stream's next checkpoint goes on from here.
        if positions := self._publication.positions:
            self._sink.told[self._publication.pipeline] = json.loads(json.dumps(positions))

    def _attempt(self) -> bool:
        self._may_be_committed = True
        if self._commit.attempt(self._next_state()):
            return True
        latest = Snapshot.of(self._folder)
        if self._publication.id in self._sink.state_of(latest).published:
            return True  # The server's answer was lost, and the client's retry met the commit.
        self._may_be_committed = False
        self._plan(latest)
        return False

    def _next_state(self) -> State:
        """A mirror with no position stores an empty one, since an older one would skip changes."""
        publication, mirrors = self._publication, self._sink.mode.name == "mirror"
        state = self._state.publishing(publication, self._folder)
        if not (publication.positions or mirrors):
            return state
        if mirrors or self._empties:  # The rows of every other pipeline are gone.
            state = replace(state, positions={})
        return state.storing(publication.pipeline, publication.positions)

    def close(self) -> None:
        if self._may_be_committed:
            self._new = self._rewritten = None
        self._discard()

    def _discard(self) -> None:
        for parts in filter(None, (self._new, self._rewritten)):
            parts.discard()
        if self._incoming is not None:
            self._incoming.rows.close()

    def _warn(self, message: str) -> None:
        logger.warning("%s: %s", self._folder.location, message)


def _nullable(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field.with_nullable(True) for field in schema)
