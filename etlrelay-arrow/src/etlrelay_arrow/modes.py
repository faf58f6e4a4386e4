"""The write modes of table sinks, and the columns that each mode needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import Violation, outside_slice
from etlrelay.types import is_number, is_text, type_name, value_type
from etlrelay_arrow.changes import COMMITTED_AT, OPERATION
from etlrelay_arrow.contracts import convert_option
from etlrelay_arrow.values import UTC

ModeName = Literal["append", "replace", "upsert", "scd2", "mirror"]
VALID_FROM = "valid_from"
VALID_TO = "valid_to"


@dataclass(frozen=True)
class Mode:
    """A sink's write mode, and the options that go with it."""

    name: ModeName = "append"
    key: Sequence[str] = ()
    replace_where: Mapping[str, Any] = field(default_factory=dict)
    newer_by: str | None = None
    delete_when: str | None = None
    delete_missing: bool = False
    adds_columns: bool = False
    cascade: bool = False
    widens_columns: bool = False
    keeps_deleted: bool = False
    logged: bool = False
    """As in `SourceTable`."""

    @property
    def merges(self) -> bool:
        """Whether rows are matched to existing rows by key."""
        return self.name in ("upsert", "scd2")

    @property
    def deletes_unseen(self) -> bool:
        """Whether the keys that a run does not write are deleted when it ends."""
        return self.delete_missing and not self.logged

    @property
    def history(self) -> pa.Schema:
        """The columns that the mode adds to the table: `valid_from` and `valid_to` for scd2."""
        return pa.schema({VALID_FROM: UTC, VALID_TO: UTC} if self.name == "scd2" else {})

    def stored(self, schema: pa.Schema) -> pa.Schema:
        """The columns of `schema` that are stored: all but those that say what to do with a row."""
        flags = (self.delete_when, OPERATION, COMMITTED_AT) if self.logged else (self.delete_when,)
        return pa.schema(field for field in schema if field.name not in flags)

    def leaving(self, rows: pa.Table) -> pa.Array:
        """The mask of the rows that delete their key."""
        leaves = pa.repeat(False, rows.num_rows)
        if self.delete_when is not None:
            leaves = as_array(rows[self.delete_when]).cast(pa.bool_()).fill_null(False)
        if self.logged:
            leaves = pc.or_(leaves, pc.equal(as_array(rows[OPERATION]), "delete"))
        return leaves

    def slice(self, schema: pa.Schema) -> dict[str, pa.Array]:
        """The one value of each column in `replace_where`, in that column's type."""
        return {
            name: convert_option(given, schema.field(name).type, "replace_where")
            for name, given in self.replace_where.items()
        }

    def refusals(self, schema: pa.Schema) -> list[str]:
        """The reasons why rows with `schema` cannot be written in this mode, to any table."""
        if not (found := list(self._column_problems(schema))):
            try:
                self.slice(schema)
            except ValueError as error:
                found.append(str(error))
        return found

    def _column_problems(self, schema: pa.Schema) -> Iterator[str]:
        roles = {
            "key": (self.key, _is_flat, "a plain value"),
            "replace_where": (self.replace_where, _is_flat, "a plain value"),
            "newer_by": ([self.newer_by], _is_ordered, "a number, a time or text"),
            "delete_when": ([self.delete_when], pa.types.is_boolean, "a bool"),
        }
        for option, (names, fits, needed) in roles.items():
            for name in filter(None, names):
                if name not in schema.names:
                    yield f"{option}: {no_such('column', name, schema.names, 'no')}"
                elif not (fits(dtype := value_type(schema.field(name).type)) or dtype == pa.null()):
                    yield f"{option}: {quoted(name)} is {type_name(dtype)}, not {needed}"
        for name in sorted({*self.history.names} & {*schema.names}):
            yield f"scd2 fills {quoted(name)} itself; rename that column"

    def violations(self, rows: pa.Table, within: Mapping[str, pa.Array]) -> Iterator[Violation]:
        """Find the rows with a null key, a null `newer_by`, or a value outside the slice."""
        for name in (*self.key, *filter(None, [self.newer_by])):
            if rows[name].null_count:
                role = "part of the key" if name in self.key else "the newer_by column"
                message = f"{name} is null, but is {role}"
                yield Violation(as_array(rows[name]).is_null(), "required", message, name)
        for name, value in within.items():
            yield outside_slice(as_array(rows[name]), value, name)


def _is_flat(dtype: pa.DataType) -> bool:
    return not (pa.types.is_nested(dtype) or dtype == pa.json_())


def _is_ordered(dtype: pa.DataType) -> bool:
    return is_number(dtype) or is_text(dtype) or bool(pa.types.is_temporal(dtype))
