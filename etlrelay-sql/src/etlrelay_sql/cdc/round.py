"""One round of the log: what each subscriber is due."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay.plugins import Identity
from etlrelay_arrow.changes import Changes, Subscriber
from etlrelay_arrow.tables import SourceTable
from etlrelay_sql import identity, listing
from etlrelay_sql.cdc.backlog import Backlog, Piece
from etlrelay_sql.cdc.judging import Standing
from etlrelay_sql.cdc.moment import Moment
from etlrelay_sql.cdc.pgoutput import Relation
from etlrelay_sql.cdc.publication import Publication
from etlrelay_sql.cdc.slot import Slot, require_unbroken
from etlrelay_sql.cdc.source import Due, LoggedTable
from etlrelay_sql.cdc.survey import Facts, survey
from etlrelay_sql.cdc.unsent import Completer
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.dialects.postgres import column_of
from etlrelay_sql.tables import Column

_EXISTING = sa.text("SELECT oid FROM pg_class WHERE oid = ANY (CAST(:oids AS oid[]))")
_TYPE_NAME = sa.text("SELECT format_type(CAST(:type AS oid), :modifier)")
_PLAIN_MONEY = "SELECT CAST(CAST(-1234.5 AS money) AS text) = '-$1,234.50'"
_START_OVER = "to append a new snapshot, use state reset with --only; to replace what it has had, "
_START_OVER += "--full-refresh --replace with --only"


@dataclass
class Descriptions:
    """What is asked once for each subscriber, and again only if its table changes."""

    run: str
    """It marks the loads, in this run, of the tables that cannot be followed."""
    _known: dict[str, tuple[object, SourceTable, list[Column], Identity]] = field(
        default_factory=dict
    )

    def of(
        self, name: str, source: LoggedTable, facts: Facts, dialect: Dialect
    ) -> tuple[SourceTable, list[Column], Identity]:
        version = facts.oid, facts.attributes, facts.key
        if self._known.get(name, [None])[0] != version:
            table = dialect.describe(str(source.table_name), source.schema)
            assert table is not None
            key = list(source.key) or facts.key
            key = [] if any(map(source.how.excludes, key)) else key
            described = listing.source_table(table, key, None, source.engine)
            has_money = any(column.declared.startswith("money") for column in table.columns)
            if has_money and not dialect.run(_PLAIN_MONEY).scalar():
                described = replace(described, system="")  # The log spells it in the locale's way.
            location = identity.location_of(dialect, source.schema, table.name)
            columns = [one for one in table.columns if not source.how.excludes(one.name)]
            told = replace(described, location=location), columns, source.identity()
            self._known[name] = (version, *told)
        return self._known[name][1:]


@dataclass
class _Case:
    """One subscriber, and what has been decided for it so far."""

    subscriber: Subscriber
    standing: Standing
    identity: Identity
    why_whole: str | None = None
    fault: str | None = None
    warnings: list[str] = field(default_factory=list)
    put_off: str | None = None
    """Why it is to be loaded whole in the next round, once it has had the versions so far."""
    pieces: Sequence[Piece] = ()
    dropped: Sequence[Column] = ()

    @property
    def follows(self) -> bool:
        return not (self.why_whole or self.fault or self.standing.facts.obstacle)

    @property
    def merges(self) -> bool:
        return self.subscriber.wants != "changes"

    def lacks(self, reason: str | None) -> None:
        """Note that the log does not tell all that has happened to the rows."""
        if reason and self.merges:
            self.why_whole = self.why_whole or reason
        elif reason:
            self.warnings.append(f"{reason}, and the log does not say what that did to its rows")


class Round:
    """Made from the catalogue as `dialect` sees it. Raises ValueError if the slot has a gap."""

    def __init__(
        self,
        subscribers: Mapping[str, Subscriber],
        dialect: Dialect,
        slot: str,
        publication: str,
        descriptions: Descriptions,
    ) -> None:
        self._dialect, self._run = dialect, descriptions.run
        sources: dict[str, LoggedTable] = {name: one.source for name, one in subscribers.items()}
        places = {name: dialect.quote(one.schema, one.table_name) for name, one in sources.items()}
        tables = survey(dialect, set(places.values()))
        self._publication = Publication.find(dialect, publication, slot)
        self._cases: dict[str, _Case] = {}
        for name in (name for name in subscribers if places[name] in tables):
            facts, position = tables[places[name]], subscribers[name].position or {}
            described, columns, own = descriptions.of(name, sources[name], facts, dialect)
            membership = self._publication.membership(facts)
            standing = Standing(facts, described, columns, membership, position)
            self._cases[name] = _Case(subscribers[name], standing, own)
        self._is_complete = len(self._cases) == len(subscribers)
        found = Slot.find(dialect, slot)
        positions = (case.standing.position for case in self._cases.values())
        require_unbroken(
            found, slot, max((p["lsn"] for p in positions if "lsn" in p), default=None)
        )
        for case in self._cases.values():
            self._judge(case, found.confirmed or 0 if found else 0)

    @property
    def start(self) -> int | None:
        """From where the log is needed, if at all."""
        return min((case.standing.position["lsn"] for case in self._following()), default=None)

    @property
    def needs_exact_moment(self) -> bool:
        """Whether a table is to be loaded, and then followed."""
        loaded = (case for case in self._cases.values() if case.why_whole and not case.fault)
        return any(not case.standing.facts.obstacle for case in loaded)

    @property
    def has_changed(self) -> bool:
        """Whether any table differs in the catalogue, or is to be loaded."""
        changed = any(case.standing.has_changed for case in self._following())
        return changed or any(case.why_whole for case in self._cases.values())

    @property
    def has_put_off_a_load(self) -> bool:
        return any(case.put_off for case in self._following())

    def refuse_loads(self, reason: str) -> None:
        """Have the tables fail that need an exact moment."""
        for case in self._cases.values():
            if case.why_whole and not case.standing.facts.obstacle:
                case.fault = case.fault or reason

    def problems(self) -> Iterator[str]:
        """What keeps the publication from being made, or from being complete."""
        return self._publication.problems(self._publishable(), self._dialect)

    def statements(self, *, prunes: bool) -> list[str]:
        """What brings the publication up to date. If it `prunes`, no other tables stay in it."""
        publication, tables = self._publication, self._publishable()
        sound = {case.standing.facts.oid for case in self._cases.values() if not case.fault}
        wanted = [table for table in tables if table.oid in sound]
        known = {case.standing.facts.oid for case in self._cases.values()}
        among = publication.members.keys() if prunes and self._is_complete else known
        unwanted = among - {table.oid for table in tables}
        return list(publication.statements(wanted, unwanted, self._dialect))

    def knows(self, relations: Collection[Relation]) -> bool:
        """Whether the catalogue has these tables, and the followed ones with these columns."""
        tables = (case.standing.facts for case in self._cases.values())
        by_leaf = {leaf.oid: table for table in tables for leaf in table.leaves}
        ours = (one for one in relations if one.oid in by_leaf)
        if not all(by_leaf[one.oid].agrees_with(one) for one in ours):
            return False
        return not self._missing([one for one in relations if one.oid not in by_leaf])

    def warnings(self, backlog: Backlog) -> Iterator[str]:
        """Of the changes that no subscriber can be given, if any is to have them all."""
        if not all(case.merges for case in self._cases.values()):
            ours = {oid for case in self._cases.values() for oid in case.standing.relations}
            for name in self._missing([one for one in backlog.relations if one.oid not in ours]):
                yield f"table {quoted(name)} was dropped before its last changes were delivered"

    def _missing(self, relations: Sequence[Relation]) -> set[str]:
        oids = {"oids": [one.oid for one in relations]}
        found = set(self._dialect.connection.scalars(_EXISTING, oids) if relations else ())
        return {one.name for one in relations if one.oid not in found}

    def foreseen(self) -> dict[str, Changes]:
        """What is known without reading the log."""
        return {
            name: Changes(why_whole=case.why_whole, fault=case.fault, warnings=case.warnings)
            for name, case in self._cases.items()
        }

    def examine(self, backlog: Backlog, moment: Moment) -> None:
        """Find each one's events. They may show that it has to be loaded whole."""
        for case in list(self._following()):
            standing = case.standing
            pieces = backlog.pieces(standing.relations, standing.position["lsn"])
            if pieces and case.subscriber.wants == "whole":
                case.lacks("it has changed")
            case.lacks(next(standing.unlogged_partitions(backlog, moment), None))
            added = standing.only_added if case.put_off else ()
            case.lacks(next(standing.unmergeable(pieces, added), None) if case.merges else None)
            case.pieces = [
                one for one in pieces if not one.emptied or one.emptied >= standing.relations
            ]
            if case.pieces and case.follows:
                case.dropped = [] if case.merges else self._dropped(case)
                self._complete(case, backlog, moment)

    def changes(
        self, backlog: Backlog, moment: Moment, names: Mapping[str, Any]
    ) -> dict[str, Changes]:
        """Call after `examine`. The positions get `names`."""
        found = {}
        for name, case in self._cases.items():
            standing, wants = case.standing, case.subscriber.wants
            since = standing.position["lsn"] if case.follows else 0
            where = {"lsn": max(backlog.end, since), **standing.layout}
            where |= {"load_due": case.put_off} if case.put_off and case.follows else {}
            skips = "lsn" in standing.position and "load_due" not in standing.position
            if case.why_whole and wants == "versions" and skips:
                case.warnings.append("any versions since its last checkpoint are not kept")
            batches = partial(backlog.events, case.pieces, since)
            read = moment.dialect, moment.snapshot, batches, case.dropped
            found[name] = Changes(
                {**names, **({"run": self._run} if standing.facts.obstacle else where)},
                any_rows=bool(case.pieces),
                why_whole=None if case.fault else case.why_whole,
                as_of=moment.time,
                altered=case.follows and standing.is_altered,
                fault=case.fault,
                warnings=case.warnings,
                content=Due(standing, case.identity, wants, *read),
            )
        return found

    def _following(self) -> Iterator[_Case]:
        return (case for case in self._cases.values() if case.follows)

    def _publishable(self) -> list[Facts]:
        tables = {case.standing.facts.oid: case.standing.facts for case in self._cases.values()}
        return [table for table in tables.values() if not table.obstacle]

    def _judge(self, case: _Case, confirmed: int) -> None:
        standing, facts = case.standing, case.standing.facts
        if not facts.readable:
            account = self._dialect.run("SELECT quote_ident(current_user)").scalar()
            case.fault = (
                f"this account may not read it; run: GRANT SELECT ON {facts.name} TO {account}"
            )
        elif facts.obstacle and not case.merges:
            case.fault = f"its changes cannot be followed: {facts.obstacle}"
        elif facts.obstacle:
            if standing.position.get("run") != self._run:
                case.why_whole = "its changes cannot be followed"
                only = "it is read whole when a run starts, and not followed"
                case.warnings.append(f"{only}: {facts.obstacle}")
        elif fault := self._publication.fault(facts, self._dialect):
            case.fault = fault
        elif "lsn" not in standing.position:
            case.why_whole = "it has no position in the log"
        elif "load_due" in standing.position:
            case.why_whole = standing.position["load_due"]
        elif (gap := standing.gap(confirmed)) and not case.merges:
            case.fault = f"changes may be lost, since {gap}; {_START_OVER}"
        else:
            misfit = standing.misfit(self._dialect) if case.merges else None
            if misfit and standing.only_added and case.subscriber.wants == "versions":
                case.put_off, misfit = misfit, None
            case.why_whole = gap or misfit
            case.lacks(standing.unlogged())

    def _complete(self, case: _Case, backlog: Backlog, moment: Moment) -> None:
        standing, facts = case.standing, case.standing.facts
        names = {column.name for column in (*standing.columns, *case.dropped)}
        generated = [name for name in facts.generated if name in names]
        names |= {one.name for name in generated for one in facts.inputs_of(name)}
        large = names & {name for piece in case.pieces for name in piece.unsent}
        if not (large or generated):
            return
        events = partial(backlog.events, case.pieces, standing.position["lsn"])
        # What a table has after a rewrite says nothing of its earlier rows.
        completer = Completer(facts, moment, large, generated, may_ask=not standing.unlogged())
        case.pieces = backlog.keep(completer.completed(events))
        if completer.has_missed and case.merges:
            case.why_whole = "a value is neither in the log nor to be had from the table"

    def _dropped(self, case: _Case) -> list[Column]:
        current, found = {one.name for one in case.standing.facts.attributes}, dict[str, Column]()
        for relation in filter(None, dict.fromkeys(piece.relation for piece in case.pieces)):
            for name, oid, modifier in relation.columns:
                if name not in current and not case.subscriber.source.how.excludes(name):
                    values = {"type": oid, "modifier": modifier}
                    found[name] = column_of(
                        name, self._dialect.connection.scalar(_TYPE_NAME, values)
                    )
        return list(found.values())
