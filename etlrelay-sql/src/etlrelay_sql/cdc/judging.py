"""Whether the log is enough to bring a subscriber from its position to the table as it is now.

A position holds what the table was like, since the log has no DDL to say what has changed.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.diagnostics import quoted
from etlrelay_arrow.tables import NeedsAllRows, SourceTable
from etlrelay_sql import identity, layout
from etlrelay_sql.cdc.backlog import KIND, XID, Backlog, Piece
from etlrelay_sql.cdc.moment import Moment
from etlrelay_sql.cdc.pgoutput import DELETE, INSERT, UPDATE
from etlrelay_sql.cdc.survey import Facts
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.tables import Column


@dataclass(frozen=True)
class Standing:
    """One subscriber's table as it is now, and the position that it has come from."""

    facts: Facts
    described: SourceTable
    columns: Sequence[Column]
    """Those that it reads."""
    membership: list[object]
    position: Mapping[str, Any]

    @cached_property
    def layout(self) -> dict[str, Any]:
        """What goes into its next position."""
        facts = self.facts
        expressions = [identity.hashed(one.expression) for one in facts.generated.values()]
        return {
            "table": facts.oid,
            "published": self.membership,
            "version": identity.hashed([one.version for one in facts.attributes], expressions),
            "layout": [[column.name, column.declared, column.number] for column in self.columns],
            "key": list(self.described.key),
            "files": {f"{leaf.oid}{leaf.attachment}": leaf.file for leaf in facts.leaves},
            "labels": facts.labels,
        }

    @property
    def is_altered(self) -> bool:
        return any(self.position.get(key) != self.layout[key] for key in ("version", "layout"))

    @property
    def has_changed(self) -> bool:
        """Whether anything in the catalogue differs."""
        return any(self.position.get(key) != value for key, value in self.layout.items())

    @property
    def relations(self) -> set[int]:
        """The oids that its events come under."""
        return _oids(self.layout) | _oids(self.position)

    def gap(self, confirmed: int) -> str | None:
        """Why the log no longer has all its changes."""
        if self.position["table"] != self.facts.oid:
            return "the table was dropped and created again"
        if self.position["published"] != self.membership:
            return "the publication was altered, or the table has been out of it"
        return "the slot has moved on without it" if self.position["lsn"] < confirmed else None

    def misfit(self, dialect: Dialect) -> str | None:
        """Why the rows that it has had would lack values, or be found by another key."""
        if set(self.position["key"]) != set(self.described.key):
            return "its key has changed"
        try:
            layout.require_same_columns({"columns": self.position["layout"]}, self.columns, dialect)
        except NeedsAllRows as reason:
            return str(reason)
        return None

    @property
    def only_added(self) -> list[str]:
        """The columns that it has gained, if nothing else about its columns has changed."""
        was, now = self.position["layout"], self.layout["layout"]
        same = self.position["key"] == self.layout["key"] and all(one in now for one in was)
        return [one[0] for one in now if one not in was] if same else []

    def unlogged(self) -> str | None:
        """Why rows may have changed with no word of it in the log."""
        was, files = self.position, self.layout["files"]
        if was["files"].keys() - files.keys():
            return "a partition was dropped or detached"
        if not set(was["labels"]) <= set(self.facts.labels):
            return "the labels of an enum, or the fields of a type, have changed"
        # TRUNCATE and VACUUM FULL give it another file too, but leave its columns alone.
        moved = any(files[oid] != file for oid, file in was["files"].items())
        virtual = self.facts.generated and was["layout"] == self.layout["layout"]
        if was["version"] != self.layout["version"] and (moved or virtual):
            return "the table was altered and rewritten"
        return None

    def unlogged_partitions(self, backlog: Backlog, moment: Moment) -> Iterator[str]:
        """As `unlogged`, for what shows only once the events have been read."""
        since, known = self.position["lsn"], _oids(self.position)
        for piece in backlog.pieces(self.relations, since):
            if piece.emptied and not piece.emptied >= self.relations:
                yield "one of its partitions was truncated"
        for oid in self.relations - known:
            logged = 0
            for batch in backlog.events(backlog.pieces([oid], since), since):
                kinds = as_array(batch[KIND]).filter(moment.sees(as_array(batch[XID])))
                logged += pc.equal(kinds, INSERT).true_count - pc.equal(kinds, DELETE).true_count
            run = moment.dialect.run
            bounds = run(f"SELECT pg_get_partition_constraintdef({oid})").scalar() or "true"
            query = f"SELECT count(*) FROM {self.facts.name} WHERE tableoid = {oid} AND {bounds}"
            if run(query).scalar() != logged:
                yield "a partition was attached with rows in it"

    def unmergeable(self, pieces: Sequence[Piece], added: Collection[str]) -> Iterator[str]:
        """Why these events, which may lack `added`, cannot be merged into its rows."""
        key, facts = set(self.described.key), self.facts
        for piece in pieces:
            if (relation := piece.relation) is None:
                continue
            order = [name for name, _, _ in relation.columns if name in self.described.columns]
            if not facts.partitioned and order != [n for n in self.described.columns if n in order]:
                yield "its columns have had other names"
            sent = {*order, *facts.generated, *added}
            for column in (column for column in self.columns if column.name not in sent):
                yield f"column {quoted(column.name)} is not in all of the log"
            if not piece.kinds & {UPDATE, DELETE}:
                continue
            if not key:
                yield "it has no key, and rows were updated or deleted"
            elif facts.deferrable and key == set(facts.primary_key):
                yield "its key is deferrable, and rows were updated or deleted"
            elif not key <= relation.identity:
                yield "its key is not within its replica identity"


def _oids(position: Mapping[str, Any]) -> set[int]:
    return {int(leaf.partition("/")[0]) for leaf in position.get("files", ())}
