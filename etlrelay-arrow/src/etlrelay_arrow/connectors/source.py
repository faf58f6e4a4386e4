"""The base class of a source that yields dicts or tables."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from etlrelay.columns import empty_table
from etlrelay.diagnostics import Problem
from etlrelay.plugins import (
    Batch,
    Chunk,
    Component,
    Context,
    Extent,
    Identity,
    Mark,
    Names,
    OptionsError,
    ReadRequest,
    Traits,
)
from etlrelay_arrow.cursors import CursorOptions
from etlrelay_arrow.objects import chunks_of
from etlrelay_arrow.resuming import Resuming


def _named(given: object) -> object:
    return {"column": given} if isinstance(given, str) else given


class RecordSource(Component):
    """A source that defines only `records`. With a cursor, each run reads just what is new."""

    default_cursor: ClassVar[str | None] = None
    """The `cursor` of a dataset that gives none."""

    cursor: Annotated[
        CursorOptions | None,
        BeforeValidator(_named, json_schema_input_type=str | CursorOptions | None),
    ] = None
    """In flows: the column that tells which rows are new, or `{column, lookback}`."""
    key: Names = Field(default_factory=list)
    """The columns that tell one row from another."""

    def records(self, context: Context, since: Any) -> Iterable[Any]:
        """Yield dicts or tables, in any order, and at least those whose cursor is after `since`.

        `since` is None in a first run. Rows that an earlier run has had are dropped afterwards.
        """
        raise NotImplementedError(f"{type(self).__name__} has no method records")

    def selection(self) -> object:
        """What is read, as JSON; by default all options. After a change, a position is refused."""
        return self.model_dump(exclude={"cursor", "key"}, exclude_unset=True)

    def traits(self, context: Context) -> Traits:
        """With a cursor, it resumes."""
        if type(self).records is RecordSource.records:
            raise OptionsError([Problem(("type",), f"{type(self).__name__} has no method records")])
        extent = Extent.PARTIAL if _cursor_of(self) else Extent.FINITE
        return Traits(extent=extent, whole={"cursor": None})

    def build(self, context: Context) -> Any:
        """The source, which calls `records`."""
        if self.cursor and context.version == 1:
            raise OptionsError([Problem(("cursor",), "is an option of version 2 only")])
        return _Records(self, context)


def _cursor_of(options: RecordSource) -> CursorOptions | None:
    if "cursor" in options.model_fields_set or options.default_cursor is None:
        return options.cursor
    return CursorOptions(column=options.default_cursor)


@dataclass(frozen=True)
class _Records:
    options: RecordSource
    context: Context

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        cursor, last = _cursor_of(self.options), None
        resuming = cursor and Resuming(cursor, self.options.key, request, sparse=True)
        with closing(self._chunks(request, resuming.bound() if resuming else None)) as chunks:
            for last in chunks:
                yield resuming.fresh(last) if resuming else last
        if resuming and last is not None:
            mark = Mark(resuming.position())
            yield Chunk(empty_table(last.table.schema), mark=mark)

    def read(self) -> Iterator[Batch]:
        with closing(self._chunks(ReadRequest(), None)) as chunks:
            yield from (Batch(chunk.table) for chunk in chunks)

    def identity(self) -> Identity:
        text = json.dumps(self.options.selection(), default=str, sort_keys=True)
        return Identity("records", hashlib.sha256(text.encode()).hexdigest()[:16])

    def adopt(self, positions: Sequence[Any]) -> Any:
        return positions[0]

    def _chunks(self, request: ReadRequest, since: object) -> Any:
        return chunks_of(self.options.records(self.context, since), request.contract, request.warn)
