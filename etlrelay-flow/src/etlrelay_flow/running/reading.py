"""Reading a dataset: from a source's records to rows that meet the contract, and rejects."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import (
    as_array,
    empty_table,
    null_where,
    require_distinct,
    with_column,
    without_views,
)
from etlrelay.contracts import Contract, Field, match_names
from etlrelay.diagnostics import CommandError, ExitStatus, Problem, plural, quoted, suggestion
from etlrelay.plugins import (
    REJECTED,
    Chunk,
    DeclaresSchema,
    Extent,
    Mark,
    OptionsError,
    Output,
    ReadRequest,
    Scans,
    Splits,
    Violation,
    bad_rows,
    describe_row,
)
from etlrelay.types import type_name
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.contracts import Uniqueness, conform, mismatches, readable, without_nulls
from etlrelay_arrow.jsontext import encode_rows
from etlrelay_arrow.tables import ReadsTable
from etlrelay_flow.checking.columns import READ_REJECTS, read_schema
from etlrelay_flow.loading.nested_names import renamed
from etlrelay_flow.loading.time_formats import parse_times
from etlrelay_flow.plan import Dataset, External
from etlrelay_flow.publishing.retrying.digest import Digest
from etlrelay_flow.running.drift import Drift


@dataclass(frozen=True, kw_only=True)
class ReadRejects(Output):
    """The bad rows of a read."""

    decoded: pa.Table
    """The values of the bad rows that could be decoded. The rest are null."""


class NoColumnsError(OptionsError):
    """A source with no contract gave no batch."""


@dataclass(frozen=True)
class _Decoded:
    chunk: Chunk
    given: pa.Table
    """The values as the source had them, under our names."""
    table: pa.Table
    violations: list[Violation]


def require_min_rows(dataset: Dataset, rows: int) -> None:
    """CommandError if a source gave fewer good rows than its `min_rows`."""
    if rows < (least := dataset.min_rows):
        message = f"{dataset.title} gave {plural(rows, 'row')}, below its min_rows of {least:,}"
        raise CommandError(ExitStatus.RUN, dataset.place.diagnostic(message, "contract-violation"))


def excluded_among(columns: Sequence[str], dataset: Dataset) -> list[str]:
    """The columns to leave out; ValueError if one seems misspelt, since its values would leak."""
    excludes, folded = dataset.reading.excludes, {name.casefold() for name in columns}
    rest = [name for name in columns if not excludes(name)]
    for name in map(str, dataset.must_exclude):
        if name.casefold() not in folded and (hint := suggestion(name, rest)):
            raise ValueError(f"exclude_columns: there is no column {quoted(name)}{hint}")
    return list(filter(excludes, columns))


class Reading:
    """How far a dataset has been read, here or by a back end's workers."""

    def __init__(self, dataset: Dataset, source: Any, position: Any) -> None:
        self.dataset, self.source = dataset, source
        self.rows = 0
        """How many records have come, good or bad."""
        self.position = position
        """Where the next run would resume."""
        self.lag: int | None = None
        """How many rows are unread, if the source can tell."""
        self.excluded: set[str] = set()
        """The columns that the source has given, and `exclude_columns` has dropped."""
        self.idle = False
        """Set for the only source of a run if it has never had a row, and so has no columns."""


class Feed(Reading):
    """A dataset's rows, read once however many steps want them: `connect`, then `read`."""

    def __init__(self, dataset: Dataset, source: Any, request: ReadRequest) -> None:
        super().__init__(dataset, source, request.position)
        self._request = replace(request, contract=self._wanted())
        self._resources = ExitStack()
        self._names: dict[str, str] = {}
        self._ours: dict[str, str] = {}
        self._skipped: set[str] = set()
        self._chunks = self._resources.enter_context(closing(self._scan()))
        self._peeked: list[Chunk] = []
        self._awaited: set[str] = set()
        self._inferred: pa.Schema | None = None
        self.drift = Drift(dataset.id, request.notify)
        """Keeps its chunks to one schema."""

    def parts(self, wanted: int) -> Sequence[Any]:
        """As `Splits.parts`. A source that cannot split has a single part."""
        splits = isinstance(self.source, Splits)
        return (self.source.parts(self._request, wanted) if splits else ()) or [None]

    def narrow(self, part: Any) -> None:
        """Read only this one of the `parts`. Call it before `connect`."""
        self._request = replace(self._request, part=part)

    def connect(self) -> pa.Schema:
        """The columns that the flow will see; OptionsError if the system has others."""
        found = self.source.declared_schema() if isinstance(self.source, DeclaresSchema) else None
        first = None
        if self.drift.seen:
            self._inferred = found = self.drift.seen.schema
        elif (
            found is None
            or self._request.at_once
            or (self.dataset.contract is None and pa.null() in found.types)
        ):
            if (first := next(self._chunks, None)) is None:
                if self.dataset.contract is None:
                    message = (
                        "it has nothing to read, so its columns are unknown; give it a contract"
                    )
                    raise NoColumnsError([Problem((), message, "contract-violation")])
                return read_schema(self.dataset)
            self._peeked, found = [first], first.table.schema
            if self.dataset.contract is None:
                self._inferred = found
        require_distinct(found.names, "the source", "give each its own")
        if first and self.dataset.contract and not isinstance(self.source, Scans):
            found = self._with_awaited(found)
        if not isinstance(self.source, ReadsTable):  # Which has left them out already.
            self.excluded.update(excluded_among([*found.names, *self.excluded], self.dataset))
        found = pa.schema(column for column in found if column.name not in self.excluded)
        if problems := list(self._match(found, first)):
            raise OptionsError(problems)
        self._ours = {theirs: name for name, theirs in self._names.items()}
        return read_schema(self.dataset, self._as_ours(empty_table(found)).schema)

    def read(
        self,
        digest: Digest | None = None,
        on_chunk: Callable[[str, Chunk], None] = lambda *_: None,
    ) -> Iterator[tuple[list[Output], Mark | None]]:
        """The good and the bad rows of each chunk, which also go into `digest`."""
        chunks: Iterator[Chunk] = chain(self._peeked, self._chunks)
        self._peeked = []
        if self._inferred is not None:
            chunks = self.drift.aligned(chunks, self._inferred)
        endless = self.dataset.source and self.dataset.source.traits.extent is Extent.ENDLESS
        # Decoding ahead would hold a stream's rows back until the next ones came.
        decoded: Iterator[_Decoded] = (
            map(self._decode, chunks)
            if endless
            else self._resources.enter_context(closing(ordered_map(self._decode, chunks)))
        )
        judged = None if self.dataset.gives_changes else self.dataset.contract
        uniqueness = Uniqueness(judged or Contract("", ()))
        for batch in decoded:
            outputs = list(self._split(batch, uniqueness.check(batch.table, batch.violations)))
            self._account(batch.chunk)
            on_chunk(self.dataset.id, batch.chunk)
            if digest is not None:
                digest.add(batch.chunk, outputs)
            mark = batch.chunk.mark
            yield outputs, mark
            waits = not (batch.chunk.table.num_rows or (mark and mark.active))
            if endless and waits and self._request.until_caught_up:
                return
        for name in sorted(self._awaited) if self.rows else ():
            self._request.warn(f"no batch had the column {quoted(name)}, so it is null")

    def look_ahead(self) -> None:
        """After a failed check, raise ColumnsGrew if later batches have further columns."""
        if self._inferred is not None and not isinstance(self.source, Scans):
            self.drift.look_ahead(chain(self._peeked, self._chunks), self._inferred)

    def close(self) -> None:
        """Stop reading."""
        self._resources.close()

    def _scan(self) -> Any:
        if isinstance(self.source, Scans):
            records = iter(self.source.scan(self._request))
        else:
            records = iter(self.source.read())
        try:
            for record in records:
                chunk = record if isinstance(record, Chunk) else Chunk(record.table)
                yield self._without_excluded(chunk) if self.dataset.reading.excluded else chunk
        finally:
            if callable(close := getattr(records, "close", None)):
                close()

    def _without_excluded(self, chunk: Chunk) -> Chunk:
        """The record as it arrived would show them too, so a bad row shows its other values."""
        excludes = self.dataset.reading.excludes

        def rest(table: pa.Table) -> pa.Table:
            self.excluded.update(filter(excludes, table.column_names))
            return table.select(
                [n for n, name in enumerate(table.column_names) if not excludes(name)]
            )

        self.excluded.update(filter(excludes, chunk.skipped))
        return replace(
            chunk,
            table=rest(chunk.table),
            undecoded=None if chunk.undecoded is None else rest(chunk.undecoded),
            violations=[one for one in chunk.violations if not excludes(one.field or "")],
            origin={fact: make for fact, make in chunk.origin.items() if fact != "raw"},
            skipped=[name for name in chunk.skipped if not excludes(name)],
        )

    def _stored(self) -> Iterator[tuple[Field, External]]:
        """The contract's fields that come from columns, not from metadata."""
        for field in self.dataset.contract.fields if self.dataset.contract else ():
            if field.name not in self.dataset.metadata:
                external = self.dataset.fields.get(field.name, External(field.name))
                yield external.nested or field, external

    def _wanted(self) -> Contract | None:
        if self.dataset.contract is None:
            return None
        fields = (
            Field.of(external.name, pa.string())
            if external.format
            else replace(field, name=external.name)
            for field, external in self._stored()
        )
        return Contract(self.dataset.contract.name, tuple(fields))

    def _with_awaited(self, found: pa.Schema) -> pa.Schema:
        """Add absent optional columns, which a later batch may bring, unless they seem misspelt."""
        theirs = {external.name: field for field, external in self._stored()}
        matched = match_names(theirs, found.names)
        spare = [name for name in found.names if name not in matched.values()]
        self._awaited = {
            name
            for name, field in theirs.items()
            if field.optional and name not in matched and not suggestion(name, spare)
        }
        return pa.schema([*found, *(pa.field(name, pa.null()) for name in sorted(self._awaited))])

    def _match(self, found: pa.Schema, first: Chunk | None) -> Iterator[Problem]:
        """Work out which column is which field."""
        wanted = {name: external.name for name, external in self.dataset.fields.items()}
        wanted |= {field.name: external.name for field, external in self._stored()}
        matched = match_names(wanted.values(), found.names)
        self._names = {ours: matched[name] for ours, name in wanted.items() if name in matched}
        spare = [name for name in found.names if name not in matched.values()]
        for name, theirs in wanted.items():
            if name not in self._names:
                hint = suggestion(theirs, [*spare, *(first.skipped if first else ())])
                hint = hint or "; if it has another name there, give that under fields"
                yield Problem((), f"it has no column {quoted(theirs)}{hint}", "contract-violation")
        if first is None or first.spelling is None:
            columns = [found.field(theirs).with_name(ours) for ours, theirs in self._names.items()]
            for field, column in mismatches((f for f, _ in self._stored()), columns, readable):
                if column is not None:
                    message = f'column "{field.name}" is {type_name(column.type)} there, but the'
                    message += f" contract says {type_name(field.type)}"
                    yield Problem((), message, "type-mismatch")
        if self.dataset.contract is None:
            for name in {*self._names, *self.dataset.metadata} & set(spare):
                yield Problem((), f"it has a column {quoted(name)} already; choose another name")
        else:
            self._note_skipped([*spare, *(first.skipped if first else ())])

    def _as_ours(self, table: pa.Table) -> pa.Table:
        if self.dataset.contract is not None:
            for name in self._ours.keys() - table.column_names:
                table = table.append_column(name, pa.nulls(len(table)))
            table = table.select(list(self._ours))
        names = [self._ours.get(name, name) for name in table.column_names]
        # Renaming no columns would lose the number of rows.
        return without_views(table).rename_columns(names) if names else table

    def _decode(self, chunk: Chunk) -> _Decoded:
        given, ours = self._as_ours(chunk.table), self._ours
        for name, fact in self.dataset.metadata.items():
            values = self._origin(chunk, fact)
            given = with_column(given, pa.field(name, values.type), values)
        violations = [violation.renamed(ours) for violation in chunk.violations]
        if self.dataset.contract is None:
            return _Decoded(chunk, given, given, violations)
        parsed = self._with_formats(given, chunk, violations)
        table, violations = self._conform(parsed, self.dataset.contract, chunk, violations)
        if chunk.absent is not None:
            violations = [
                replace(violation, rows=pc.and_not(violation.rows, chunk.absent))
                if violation.field not in self.dataset.metadata
                else violation
                for violation in violations
            ]
        for name in self.dataset.metadata:
            if name not in table.column_names:
                table = table.append_column(name, given[name])
        return _Decoded(chunk, given, table, violations)

    def _conform(
        self, table: pa.Table, contract: Contract, chunk: Chunk, known: list[Violation]
    ) -> tuple[pa.Table, list[Violation]]:
        """Nested values are judged under the system's names, and then given the contract's."""
        nested = {name: ext.nested for name, ext in self.dataset.fields.items() if ext.nested}
        stored = replace(contract, fields=tuple(nested.get(f.name, f) for f in contract.fields))
        table, violations = conform(table, stored, chunk.spelling, known)
        for field in (field for field in contract.fields if field.name in nested):
            values = renamed(as_array(table[field.name]), field.type)
            table = with_column(table, field.arrow, values)
        return table, violations

    def _with_formats(self, table: pa.Table, chunk: Chunk, violations: list[Violation]) -> pa.Table:
        for field, external in self._stored():
            if external.format:
                text = without_nulls(as_array(table[field.name]), chunk.spelling)
                times = parse_times(text, external.format, field.type)
                message = f"{field.name} does not follow the format {quoted(external.format)}"
                unfit = pc.and_(text.is_valid(), times.is_null())
                violations.append(Violation(unfit, "type", message, field.name, (field.name,)))
                table = with_column(table, pa.field(field.name, times.type), times)
        return table

    def _split(self, decoded: _Decoded, violations: list[Violation]) -> Iterator[Output]:
        bad = bad_rows(violations)
        if bad is None:
            yield Output(decoded.table)
            return
        chunk, first = decoded.chunk, pc.indices_nonzero(bad)[0].as_py()
        if "position" in chunk.origin:
            positions = chunk.origin["position"]().filter(bad)
        else:
            numbers = pc.indices_nonzero(bad).to_pylist()
            positions = pa.array([f"row {self.rows + row + 1}" for row in numbers], pa.string())
        given = decoded.given if chunk.undecoded is None else self._as_ours(chunk.undecoded)
        marked = {field.name: field for field in read_schema(self.dataset, given.schema)}
        schema = pa.schema(marked[field.name].with_type(field.type) for field in given.schema)
        fault = describe_row(pa.table(given.columns, schema=schema), violations, first)
        rejects = pa.table([positions, self._origin(chunk, "raw", bad)], schema=READ_REJECTS)
        reasons = [violation.among(bad) for violation in violations]
        partly = _null_malformed(
            decoded.table.filter(bad), [v.among(bad) for v in chunk.violations]
        )
        fault = f"{positions[0]}: {fault}"
        yield ReadRejects(rejects, REJECTED, reasons, first, fault, decoded=partly)
        yield Output(decoded.table.filter(pc.invert(bad)))

    def _origin(self, chunk: Chunk, fact: str, rows: pa.Array | None = None) -> pa.Array:
        if fact == "raw" and fact not in chunk.origin:
            table = chunk.table if chunk.undecoded is None else chunk.undecoded
            return encode_rows(table if rows is None else table.filter(rows), strict=False)
        return chunk.origin[fact]() if rows is None else chunk.origin[fact]().filter(rows)

    def _account(self, chunk: Chunk) -> None:
        self.rows += chunk.table.num_rows
        self._note_skipped(list(chunk.skipped))
        if self._awaited:
            self._awaited -= set(chunk.table.column_names)
        if chunk.mark is not None and chunk.mark.position is not None:
            self.position = chunk.mark.position
        self.lag = chunk.mark.lag if chunk.mark else None

    def _note_skipped(self, names: list[str]) -> None:
        if new := [name for name in dict.fromkeys(names) if name not in self._skipped]:
            self._skipped.update(new)
            self._request.notify(f"the contract leaves out {', '.join(map(quoted, new))}")


def _null_malformed(table: pa.Table, violations: Sequence[Violation]) -> pa.Table:
    """Set every column to null in the rows whose record is malformed as a whole."""
    malformed = bad_rows([violation for violation in violations if violation.field is None])
    if malformed is None:
        return table
    return table.take(null_where(pa.arange(0, table.num_rows), malformed))
