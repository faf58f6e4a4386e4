"""The rows of a rejects dataset, as the step that rejected them is to get them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table, list_items
from etlrelay.contracts import Contract, Field, match_names
from etlrelay.diagnostics import quoted
from etlrelay.plugins import MAIN, Chunk, Component, Context, ReadRequest, Redecodes, Traits
from etlrelay.session import Session
from etlrelay.types import is_mixed, is_number, is_provisional, is_sensitive, is_text
from etlrelay_arrow import jsontext
from etlrelay_arrow.spool import Spool
from etlrelay_flow.checking.columns import READ_REJECTS, reason_fields
from etlrelay_flow.plan import Binding, Dataset, Node
from etlrelay_flow.running.connecting import open_source
from etlrelay_flow.running.reading import Feed, NoColumnsError

_POSITION = re.compile(r"(.*)(?::| row )(\d+)", re.DOTALL)


def contract_of(schema: pa.Schema) -> Contract:
    """Any values of these types."""
    fields = (replace(Field.of(one.name, one.type), sensitive=is_sensitive(one)) for one in schema)
    return Contract("rejects", tuple(fields))


@dataclass(frozen=True)
class Rejected:
    """The rows that `step` has rejected, which the dataset `stored` holds."""

    step: Node
    stored: Dataset
    schema: pa.Schema
    """The columns of the step's input; or for a read, those that it gives."""
    written: Sequence[str] | None
    """The columns that a run writes to `stored`, if they are known."""
    context: Context
    session: Session
    is_inferred: bool
    """Whether `schema` comes from the rows that the source has now, and not from a contract."""
    trusts_headers: bool

    @property
    def columns(self) -> pa.Schema:
        """The columns of `stored` that the rows are made from."""
        if self._read is None:
            return self.schema
        return pa.schema(one.with_name(self.step.prefix + one.name) for one in READ_REJECTS)

    def as_dataset(self) -> Dataset:
        """A dataset with the id of `stored`, whose source gives the rows."""
        read, stored = self._read, self.stored
        offered = read.source.traits.metadata if read and read.source else {}
        traits = Traits(stored.source.traits.label if stored.source else "", metadata=offered)
        source = Binding({}, _Source(rows=self), traits)
        dataset = Dataset(stored.id, stored.place, stored.folder, source, peeks=True)
        if read is None:
            return replace(dataset, contract=contract_of(self.schema))
        return replace(dataset, contract=read.contract, fields=read.fields, metadata=read.metadata)

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        """All are read before the first is given, since the run goes on to replace them."""
        assert request.contract is not None
        self._compare_columns(request)
        with closing(Spool()) as spool:
            for table in self._tables(request):
                spool.add(table)
            for table in spool.drain():
                yield from [Chunk(table)] if self._read is None else self._records(table, request)
        yield _placed(
            Chunk(empty_table(request.contract.schema)), empty_table(READ_REJECTS), self._facts
        )

    @property
    def _read(self) -> Dataset | None:
        return None if self.step.inputs else self.step.dataset

    @property
    def _facts(self) -> Mapping[str, pa.DataType]:
        return self._read.source.traits.metadata if self._read and self._read.source else {}

    def _feed(self, dataset: Dataset, request: ReadRequest) -> Feed:
        source = open_source(dataset, self.context, self.session)
        self.session.consult(source)
        return Feed(dataset, source, ReadRequest(warn=request.warn))

    def _compare_columns(self, request: ReadRequest) -> None:
        """A contract would hide a column that is missing or left over, and convert any number."""
        bare = replace(self.stored, contract=None, fields={}, metadata={})
        with closing(self._feed(bare, request)) as feed:
            try:
                found = feed.connect()
            except NoColumnsError:
                return
        ours = {one.name: self.stored.fields.get(one.name, one).name for one in self.columns}
        for name in (name for name in ours.values() if found and name not in found.names):
            request.warn(f"it has no column {quoted(name)}, so that is null in the replayed rows")
        extra = [name for name in found.names if name not in (self.written or found.names)]
        numbers = {ours[one.name] for one in self.columns if is_number(one.type)}
        texts = [one.name for one in found if one.name in numbers and _is_text_or_mixed(one)]
        if self.is_inferred and (changed := [*extra, *texts]):
            raise ValueError(
                f"its column {quoted(changed[0])} does not fit those that the source has now; "
                "mend its values, or give the source a contract"
            )
        for name in extra:
            request.warn(f"the flow has no column {quoted(name)} there, so that is dropped")

    def _tables(self, request: ReadRequest) -> Iterator[pa.Table]:
        contract = self.step.contract or (self.step.dataset and self.step.dataset.contract)
        has_unique = contract and any(field.unique for field in contract.fields)
        if has_unique:
            request.warn("unique is judged only among the replayed rows, not against earlier ones")
        code, _, violations = reason_fields(self.step.prefix)
        wanted = contract_of(
            pa.schema([*self.columns, *([code, violations] if has_unique else [])])
        )
        fields = {name: one for name, one in self.stored.fields.items() if name in wanted.names}
        dataset = replace(self.stored, contract=wanted, fields=fields, metadata={})
        with closing(self._feed(dataset, request)) as feed:
            feed.connect()
            for output in (output for outputs, _ in feed.read() for output in outputs):
                if output.name != MAIN:
                    raise ValueError(f"{output.fault}; mend it, and replay again")
                if has_unique and _has_duplicates(
                    output.table[code.name], output.table[violations.name]
                ):
                    raise ValueError(
                        "some rows were rejected as duplicates, of rows that a replay does not "
                        f"see; remove them, or mend them and empty their {code.name}"
                    )
                yield output.table.select(self.columns.names)

    def _records(self, table: pa.Table, request: ReadRequest) -> Iterator[Chunk]:
        """Each as its source would decode it. An object with all of the columns is just JSON."""
        assert self._read is not None
        assert request.contract is not None
        table, names = table.rename_columns(READ_REJECTS.names), request.contract.names
        source, start = open_source(self._read, self.context, self.session), 0
        inputs = as_array(table["input"]).fill_null("")  # A tombstone has none.
        if lost := sorted({*self._read.metadata.values()} - {"file", "line", "raw"}):
            request.warn(f"rejected rows do not keep the metadata {', '.join(lost)}; it is null")
        files = (
            None if _has_all(text.as_py(), names) else _file_and_line(at.as_py())[0]
            for at, text in zip(table["position"], inputs, strict=True)
        )
        for file, run in groupby(files):
            rows = table.slice(start, len(list(run)))
            texts, start, chunk = inputs.slice(start, len(rows)), start + len(rows), None
            if file is not None and isinstance(source, Redecodes):
                lines = [_file_and_line(at)[1] or 0 for at in rows["position"].to_pylist()]
                chunk = source.redecode(file, lines, texts, self._for_file(file, request))
            if chunk is None:
                # Records that were not JSON were stored with all the columns of that time.
                if "raw" not in self._facts or isinstance(source, Redecodes):
                    _warn_of_missing(texts, names, request)
                reader: Any = self.context.plugins.format("jsonl").parse({}, self.context)
                chunk = reader.reader().messages(texts.cast(pa.binary()), request.contract)
            yield _placed(chunk, rows, self._facts)

    def _for_file(self, file: str, request: ReadRequest) -> ReadRequest:
        def refuse(doubt: str) -> None:
            raise ValueError(
                f"{doubt}; if it has the same columns in the same order, give --trust-headers"
            )

        warn = request.warn if self.trusts_headers else refuse
        return replace(request, notify=lambda said: request.notify(f"{file}: {said}"), warn=warn)


class _Source(Component):
    rows: Any

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        yield from self.rows.scan(request)


def _is_text_or_mixed(column: pa.Field) -> bool:
    return (is_text(column.type) and not is_provisional(column)) or is_mixed(column)


def _has_duplicates(codes: pa.ChunkedArray, violations: pa.ChunkedArray) -> bool:
    """Leaving out the rows whose code the user has emptied."""
    kept = as_array(violations.filter(pc.greater(pc.binary_length(codes), 0)))
    return "unique" in pc.struct_field(list_items(kept), "code").unique().to_pylist()


def _present(text: str, names: list[str]) -> Collection[str] | None:
    """Those of `names` that a JSON object has; None for any other text."""
    with suppress(ValueError):
        if text.lstrip().startswith("{"):
            return match_names(names, list(jsontext.loads(text)))
    return None


def _has_all(text: str, names: list[str]) -> bool:
    return len(_present(text, names) or ()) == len(names)


def _warn_of_missing(texts: pa.Array, names: list[str], request: ReadRequest) -> None:
    found = filter(None, (_present(text, names) for text in texts.to_pylist()))
    for name in sorted({name for present in found for name in names if name not in present}):
        request.warn(f"some inputs have no {quoted(name)}, so that is null in their rows")


def _file_and_line(position: str | None) -> tuple[str | None, int | None]:
    found = _POSITION.fullmatch(position or "")
    return (found[1], int(found[2])) if found else (None, None)


def _placed(chunk: Chunk, rows: pa.Table, facts: Mapping[str, pa.DataType]) -> Chunk:
    """A row that is rejected again keeps its first position."""
    places = list(map(_file_and_line, rows["position"].to_pylist()))
    origin = {fact: partial(pa.nulls, len(rows), dtype) for fact, dtype in facts.items()}
    origin["file"] = partial(pa.array, [file for file, _ in places], pa.string())
    origin["line"] = partial(pa.array, [line for _, line in places], pa.int64())
    origin["position"] = partial(as_array, rows["position"])
    origin["raw"] = partial(as_array, rows["input"])
    return replace(chunk, origin=origin, skipped=())
