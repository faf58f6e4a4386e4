"""Running a component in a real flow, whose other end is the kit's own source or sink."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

from etlrelay.cli.pipeline_commands import open_pipeline
from etlrelay.columns import empty_table
from etlrelay.diagnostics import CommandError
from etlrelay.installed import Offer
from etlrelay.plugins import Batch, Chunk, Component, Context, Extent, Mark, ReadRequest, Traits
from etlrelay.report import Request
from etlrelay.session import QuietSession
from etlrelay.types import type_name
from etlrelay_testing.suite import UpstreamError

_KIT = "conformance-kit"
_TABLES: dict[str, list[pa.Table | None]] = {}
"""By the folder of a test, what the kit's source gives, or its sink has got. None is a failure."""


class KitSource(Component):
    """Gives the tables of a test."""

    resumes: bool

    def traits(self, context: Context) -> Traits:
        return Traits(_KIT, Extent.PARTIAL if self.resumes else Extent.FINITE)

    def build(self, context: Context) -> "_End":
        return _End(_TABLES[str(context.folder)], self.resumes)


class KitSink(Component):
    """Adds to the tables of a test."""

    def build(self, context: Context) -> "_End":
        return _End(_TABLES[str(context.folder)], resumes=False)


@dataclass(frozen=True)
class _End:
    tables: list[pa.Table | None]
    resumes: bool

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        for number, table in enumerate(self.tables, 1):
            if table is None:
                raise UpstreamError("the source fails on purpose")
            is_new = number > (request.position or 0)
            yield Chunk(
                table if is_new else table[:0],
                mark=Mark(number) if self.resumes and is_new else None,
            )

    def write(self, batches: Iterable[Batch]) -> None:
        self.tables.extend([batch.table for batch in batches])


@dataclass(frozen=True)
class Runs:
    """The runs of one pipeline in `folder`. `tables` is what the kit's end gives, or has got."""

    folder: Path
    schema: pa.Schema
    tables: list[pa.Table | None] = field(default_factory=list)

    def write(self, sink: Mapping[str, Any], *, resumes: bool, refresh: bool = False) -> None:
        """Load `tables` into the sink; if the source `resumes`, only those that are new."""
        self._run({"type": _KIT, "resumes": resumes}, sink, refresh=refresh)

    def read(self, source: Mapping[str, Any]) -> pa.Table:
        """Run the source, and give the rows of all runs so far."""
        self._run({**source, "contract": "Rows"}, {"type": _KIT}, refresh=False)
        return pa.concat_tables(
            [empty_table(self.schema), *(t.cast(self.schema) for t in self.tables if t)]
        )

    def lose_state(self) -> None:
        """As happens when a container starts anew."""
        shutil.rmtree(self._state)

    @property
    def _state(self) -> Path:
        return self.folder.parent / "state"

    def _run(self, source: Mapping[str, Any], sink: Mapping[str, Any], *, refresh: bool) -> None:
        __tracebackhide__ = True
        session, file = QuietSession(), self.folder / ".conformance.yaml"
        if not any(offer.distribution == "etlrelay-flow" for offer in session.offers):
            pytest.skip("install etlrelay-flow, to test it in a real run")
        for kind, model in (("source", KitSource), ("sink", KitSink)):
            point = EntryPoint(_KIT, f"{__name__}:{model.__name__}", kind)
            session.offers.append(Offer(kind, _KIT, "etlrelay-testing", "", point))
        data = {"version": 2, "datasets": {"from": source, "to": sink}}
        data["contracts"] = dict(_contracts("Rows", self.schema)) if "contract" in source else {}
        data["flows"] = {"main": [{"read": "from"}, {"write": "to"}]}
        file.write_text(json.dumps(data, default=str, ensure_ascii=False), "utf-8")
        _TABLES[str(self.folder.resolve())] = self.tables
        try:
            document, version = open_pipeline(str(file), session)
            request = Request(document, state_dir=str(self._state), until_caught_up=True)
            version.run(replace(request, full_refresh=refresh, replace=refresh), session)
        except CommandError as error:
            if isinstance(error.__cause__, UpstreamError):
                raise error.__cause__ from None
            said = "; ".join(session.redacted(found).message for found in error.diagnostics)
            raise AssertionError(f"a real run failed: {said}") from error.__cause__
        finally:
            del _TABLES[str(self.folder.resolve())]


def _contracts(name: str, fields: Iterable[pa.Field]) -> Iterator[tuple[str, dict[str, str]]]:
    """A contract with these types, after one for each of its records."""
    types = {}
    for number, column in enumerate(fields):
        dtype, depth = column.type, 0
        while pa.types.is_list(dtype):
            dtype, depth = dtype.value_type, depth + 1
        inner = f"{name}{number}x" if pa.types.is_struct(dtype) else type_name(dtype)
        yield from _contracts(inner, dtype) if pa.types.is_struct(dtype) else ()
        types[column.name] = f"optional {'list<optional ' * depth}{inner}{'>' * depth}"
    yield name, types
