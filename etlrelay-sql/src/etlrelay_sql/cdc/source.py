"""The source `sql` with `cdc`."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table
from etlrelay.plugins import Chunk, Identity, Mark, ReadRequest
from etlrelay_arrow.changes import COMMITTED_AT, OPERATION, Log, LogRequest, Wants
from etlrelay_arrow.tables import NeedsAllRows, SourceTable
from etlrelay_arrow.values import UTC
from etlrelay_sql.cdc import events
from etlrelay_sql.cdc.backlog import LSN, SEQUENCE, column
from etlrelay_sql.cdc.judging import Standing
from etlrelay_sql.cdc.moment import fix_spelling
from etlrelay_sql.cdc.options import METADATA, CdcOptions, spelt_lsn
from etlrelay_sql.cdc.pgoutput import NEW
from etlrelay_sql.cdc.survey import survey
from etlrelay_sql.decoding import decode, infer_types, schema_of
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.dialects.postgres import column_of
from etlrelay_sql.scan import TableScan
from etlrelay_sql.tables import Column, Table, as_text

_AS_CHANGES = ("insert", "update", "delete", "truncate")
_AS_EFFECTS = ("put", "put", "delete", "truncate")


@dataclass(frozen=True)
class Due:
    """The `Changes.content`. With it, reading a table's changes needs no connection."""

    standing: Standing
    identity: Identity
    wants: Wants
    dialect: Dialect
    snapshot: str
    batches: Callable[[], Iterator[pa.Table]]
    dropped: Sequence[Column]
    """The columns that only earlier events have."""


@dataclass(frozen=True)
class LoggedTable(TableScan):
    """Reads what a round of the log has for its table; or with no round, the table as it is."""

    names: CdcOptions = field(default_factory=CdcOptions)

    def log(self, request: LogRequest) -> Log:
        from etlrelay_sql.cdc.log import PostgresLog

        return PostgresLog(self.engine, self.names, self.retries, request)

    def source_table(self) -> SourceTable:
        changes = self.how.changes
        return changes.content.standing.described if changes else super().source_table()

    def identity(self) -> Identity:
        return self.how.changes.content.identity if self.how.changes else super().identity()

    def scan(self, request: ReadRequest) -> Generator[Chunk, None, None]:
        """An output that was dropped since the round began has taken its position with it."""
        changes = self.how.changes
        if changes is None or changes.why_whole:
            chunks = self._whole(request)
        elif request.position is None:
            raise NeedsAllRows("an output has lost its position")
        else:
            chunks = self._changes(changes.content, request)
        with closing(chunks):
            yield (first := next(chunks))  # It has the columns, and no rows.
            yield from chunks
        if changes is not None:
            yield replace(first, mark=Mark(changes.position))

    def _key_of(self, table: Table, dialect: Dialect) -> list[str]:
        name = dialect.quote(table.schema, table.name)
        return survey(dialect, [name])[name].key

    def _prepare(self, dialect: Dialect) -> None:
        super()._prepare(dialect)
        fix_spelling(dialect)

    def _whole(self, request: ReadRequest) -> Generator[Chunk, None, None]:
        changes, facts = self.how.changes, dict[str, Any](operation="snapshot", sequence=0)
        how = replace(self.how, snapshot=changes.content.snapshot) if changes else self.how
        if changes is not None:  # The first change that follows may be at the position itself.
            facts["lsn"] = changes.position.get("lsn", 1) - 1
            facts["committed_at"] = datetime.fromisoformat(str(changes.as_of))
        scalars = {name: pa.scalar(facts.get(name), dtype) for name, dtype in METADATA.items()}
        with closing(TableScan.scan(replace(self, how=how), request)) as chunks:
            for chunk in chunks:
                rows = len(chunk.table)
                origin = {name: partial(pa.repeat, value, rows) for name, value in scalars.items()}
                yield replace(chunk, origin=origin)

    def _changes(self, due: Due, request: ReadRequest) -> Generator[Chunk, None, None]:
        standing, key = due.standing, list(due.standing.described.key)
        offered = {one.name: one for one in (*standing.columns, *due.dropped)}
        needed = {*(request.needed(list(offered)) or offered), *key}
        found = [_as_selected(one) for name, one in offered.items() if name in needed]
        columns = self._typed(found, None, request, due.dialect)
        columns = [as_text(one) for one in columns] if self.how.verbatim else columns
        sent = partial(_sent, columns=columns)
        if any(one.guess for one in columns):
            columns = infer_types(columns, map(sent, self._batches(due)))
        schema = schema_of(columns)
        left_out = [name for name in offered if name not in needed]
        yield Chunk(
            empty_table(schema), skipped=left_out * bool(request.contract), origin=_NO_ORIGIN
        )
        for batch in self._batches(due):
            versions, merges = due.wants == "versions", due.wants != "changes"
            for part in events.netted(batch, key, versions=versions) if merges else [batch]:
                unknown = events.unknown_columns(part, schema.names)
                if unknown.null_count < len(part):
                    _warn_of_unknown(unknown.drop_null()[0].as_py(), due.wants, request)
                    part = part.filter(unknown.is_null()) if merges else part
                chunk = decode(sent(part), schema, due.dialect.decode)
                yield _effects(chunk, part, key) if merges else _every_change(chunk, part, unknown)

    def _batches(self, due: Due) -> Iterator[pa.Table]:
        facts, key = due.standing.facts, due.standing.described.key
        is_sure = set(key) in (set(facts.identity), set(facts.primary_key))
        by = key if not facts.identity or set(key) <= set(facts.identity) else facts.identity
        for batch in due.batches():
            changed = events.rekeyed(batch, by)
            if changed.true_count and due.wants != "changes" and not is_sure:
                # One statement may pass a key from row to row, if no index forbids it.
                raise NeedsAllRows("a row's key was changed, and that is not its primary key")
            yield events.with_key_changes_split(batch, changed)


_NO_ORIGIN = {name: partial(pa.array, [], dtype) for name, dtype in METADATA.items()}


def _as_selected(one: Column) -> Column:
    """A query's result has the base type of a domain, but not that of an array of one."""
    return column_of(one.name, one.domain if one.domain.endswith("[]") else one.declared)


def _sent(part: pa.Table, columns: Sequence[Column]) -> pa.Table:
    """The values as a snapshot's COPY sends them, which is without the zone."""
    texts = {one.name: column(part, NEW + one.name) for one in columns}
    for one in (one for one in columns if one.type == UTC):
        texts[one.name] = pc.replace_substring(texts[one.name], "+00", "")
    return pa.table(texts)


def _warn_of_unknown(names: str, wants: Wants, request: ReadRequest) -> None:
    lack = f"the log left out a value of {names}, and a later change has replaced it"
    fix = "REPLICA IDENTITY FULL on the table prevents that"
    if wants == "versions":
        request.warn(f"{lack}, so the version between the two is not kept; {fix}")
    elif wants == "changes" and "unchanged" not in request.metadata:
        request.warn(f"{lack}, so that row has a null; the metadata unchanged marks it, and {fix}")


def _origin(part: pa.Table, unknown: pa.Array) -> dict[str, Callable[[], pa.Array]]:
    def positions() -> pa.Array:
        return pa.array([f"the commit at {spelt_lsn(lsn)}" for lsn in part[LSN].to_pylist()])

    return {
        "operation": partial(events.operations, part, _AS_CHANGES),
        "lsn": partial(as_array, part[LSN]),
        "sequence": partial(as_array, part[SEQUENCE]),
        "committed_at": partial(events.commit_times, part),
        "unchanged": lambda: unknown,
        "position": positions,
    }


def _every_change(chunk: Chunk, part: pa.Table, unknown: pa.Array) -> Chunk:
    absent = pc.or_(pc.invert(events.has_row(part)), unknown.is_valid())
    return replace(chunk, origin=_origin(part, unknown), absent=absent)


def _effects(chunk: Chunk, part: pa.Table, key: Sequence[str]) -> Chunk:
    what = {
        OPERATION: events.operations(part, _AS_EFFECTS),
        COMMITTED_AT: events.commit_times(part),
    }
    happened = pa.table({name: chunk.table[name] for name in key} | what)
    chunk = replace(chunk, origin=_origin(part, pa.nulls(len(part), pa.string())), events=happened)
    return chunk.only(events.has_row(part))
