"""The rows of a rejects dataset, as the step that rejected them is to get them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, empty_table
from etlrelay.contracts import Contract, Field, match_names
from etlrelay.plugins import MAIN, Chunk, Component, Context, ReadRequest, Redecodes, Traits
from etlrelay.session import Session
from etlrelay.types import is_sensitive
from etlrelay_arrow import jsontext
from etlrelay_arrow.spool import Spool
from etlrelay_flow.checking.columns import READ_REJECTS
from etlrelay_flow.plan import Binding, Dataset, Node
from etlrelay_flow.running.connecting import open_source
from etlrelay_flow.running.reading import Feed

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
    context: Context
    session: Session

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
        contract = read.contract or contract_of(self.schema)
        return replace(dataset, contract=contract, fields=read.fields, metadata=read.metadata)

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        """All are read before the first is given, since the run goes on to replace them."""
        assert request.contract is not None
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

    def _tables(self, request: ReadRequest) -> Iterator[pa.Table]:
        contract = self.step.contract or (self.step.dataset and self.step.dataset.contract)
        has_unique = contract and any(field.unique for field in contract.fields)
        code = [pa.field(f"{self.step.prefix}reason_code", pa.string())] if has_unique else []
        wanted = contract_of(pa.schema([*self.columns, *code]))
        fields = {name: one for name, one in self.stored.fields.items() if name in wanted.names}
        dataset = replace(self.stored, contract=wanted, fields=fields, metadata={})
        source = open_source(dataset, self.context, self.session)
        self.session.consult(source)
        with closing(Feed(dataset, source, ReadRequest(warn=request.warn))) as feed:
            feed.connect()
            for output in (output for outputs, _ in feed.read() for output in outputs):
                if output.name != MAIN:
                    raise ValueError(f"{output.fault}; mend it, and replay again")
                if code and pc.any(pc.equal(output.table[code[0].name], "unique")).as_py():
                    raise ValueError(
                        "some rows were rejected as duplicates, of rows that a replay does not "
                        f"see; remove them, or mend them and empty their {code[0].name}"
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
                chunk = source.redecode(file, lines, texts, request)
            if chunk is None:
                reader: Any = self.context.plugins.format("jsonl").parse({}, self.context)
                chunk = reader.reader().messages(texts.cast(pa.binary()), request.contract)
            yield _placed(chunk, rows, self._facts)


class _Source(Component):
    rows: Any

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        yield from self.rows.scan(request)


def _has_all(text: str, names: list[str]) -> bool:
    with suppress(ValueError):
        record = jsontext.loads(text) if text.lstrip().startswith("{") else {}
        return len(match_names(names, list(record))) == len(names)
    return False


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
