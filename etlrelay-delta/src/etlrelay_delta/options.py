"""The options of the source and the sink `delta`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pyarrow as pa
from pydantic import Field

from etlrelay.diagnostics import Problem, quoted
from etlrelay.plugins import Component, Context, Names, OptionsError, Text, Traits
from etlrelay.security import PathValidationError
from etlrelay.storage import RemoteFileSystem, SharesAccess, StagingFileSystem
from etlrelay_arrow.modes import ModeOptions
from etlrelay_delta import columns

if TYPE_CHECKING:  # These import deltalake, which `check` can do without.
    from etlrelay_delta.folder import Folder
    from etlrelay_delta.sink import TableSink
    from etlrelay_delta.source import TableSource

_MISREAD = re.compile(r"%[0-9A-Fa-f]{2}|[][\\^|]")


class _DeltaOptions(Component):
    path: Text
    """The table's folder, or a URL that starts with `s3://`."""
    storage: Mapping[str, Any] | None = None
    """Where the table is kept, as for a file."""

    def lineage_name(self, context: Context) -> tuple[str, str]:
        scheme, _, rest = self._locate(context).rpartition("://")
        bucket, _, key = rest.partition("/")
        return (f"{scheme}://{bucket}", key) if scheme else ("file", rest)

    def _storage(self, context: Context) -> Any:
        usual = {"type": self.path.partition("://")[0] if "://" in self.path else "local"}
        try:
            return context.parse("storage", self.storage or usual).build(context)
        except OptionsError as error:
            key = "storage" if self.storage else "path"
            raise OptionsError([problem.under(key) for problem in error.problems]) from error

    def _locate(self, context: Context) -> str:
        storage = self._storage(context)
        hidden = isinstance(storage, RemoteFileSystem) and not isinstance(storage, SharesAccess)
        if hidden or not isinstance(storage, StagingFileSystem):
            raise OptionsError(
                [Problem(("storage",), "cannot hold a Delta table; use local or s3")]
            )
        try:
            location = storage.locate(self.path).rstrip("/")
        except (PathValidationError, ValueError) as error:
            raise OptionsError([Problem(("path",), str(error))]) from error
        if odd := _MISREAD.search(location):
            message = (
                f"deltalake cannot open a folder with {quoted(odd[0])} in its path; use another"
            )
            raise OptionsError([Problem(("path",), message)])
        return location

    def _folder(self, context: Context) -> "Folder":
        from etlrelay_delta.folder import Folder

        storage = self._storage(context)
        return Folder(self._locate(context), storage if isinstance(storage, SharesAccess) else None)


class DeltaSource(_DeltaOptions):
    """Reads the rows that a Delta table's log says it has."""

    version: Annotated[int, Field(ge=0)] | None = None
    """The version of the table to read; by default its latest."""

    def traits(self, context: Context) -> Traits:
        return Traits(self.path, destination=self._locate(context))

    def build(self, context: Context) -> "TableSource":
        from etlrelay_delta.source import TableSource

        return TableSource(self._folder(context), self.version)


class DeltaSink(ModeOptions, _DeltaOptions):
    """Writes to a Delta table, in one commit. The table is created if it is missing."""

    mode: Literal["append", "replace", "upsert", "mirror"] = "append"
    """How the rows are combined with the table's. `upsert` merges them by key."""
    partition_by: Names = Field(default_factory=list)
    """The columns by which a new table is partitioned."""

    def traits(self, context: Context) -> Traits:
        return replace(
            super().traits(context),
            label=self.path,
            destination=self._locate(context),
            guarantee="one commit to the table's log: wholly old or wholly new",
        )

    def offline_refusals(self, schema: pa.Schema) -> list[str]:
        stored = self.write_mode().stored(schema)
        return [*super().offline_refusals(schema), *columns.refusals(stored, self.partition_by)]

    def build(self, context: Context) -> "TableSink":
        from etlrelay_delta.sink import TableSink

        parquet = context.plugins.format("parquet").parse({}, context)
        return TableSink(self._folder(context), self.write_mode(), self.partition_by, parquet)
