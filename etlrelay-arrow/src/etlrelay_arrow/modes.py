"""The write modes of table sinks, and the columns that each mode needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self, get_args

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, Field

from etlrelay.columns import as_array
from etlrelay.diagnostics import Problem, no_such, quoted
from etlrelay.plugins import (
    Component,
    Context,
    Names,
    OptionsError,
    Text,
    Traits,
    Violation,
    outside_slice,
    single_value,
)
from etlrelay.types import is_number, is_text, type_name, value_type
from etlrelay_arrow.changes import COMMITTED_AT, OPERATION
from etlrelay_arrow.contracts import convert_option
from etlrelay_arrow.tables import SourceTable
from etlrelay_arrow.values import UTC

ModeName = Literal["append", "replace", "upsert", "scd2", "mirror"]
"""The values of `mode`."""
VALID_FROM = "valid_from"
"""The column that says when a version of a row began."""
VALID_TO = "valid_to"
"""The column that says when it ended; null for the current one."""


@dataclass(frozen=True)
class Mode:
    """A sink's write mode, and the options that go with it."""

    name: ModeName = "append"
    """The option `mode`."""
    key: Sequence[str] = ()
    """The columns by which rows are matched."""
    replace_where: Mapping[str, Any] = field(default_factory=dict)
    """The values of the one slice that is replaced."""
    newer_by: str | None = None
    """A column that keeps a row from being replaced by an older one."""
    delete_when: str | None = None
    """A column that is true in the rows to delete."""
    delete_missing: bool = False
    """Whether the keys that do not come are deleted."""
    adds_columns: bool = False
    """Whether the table may gain columns."""
    cascade: bool = False
    """Whether deleting may reach the rows that refer to these."""
    widens_columns: bool = False
    """Whether columns that are too narrow may be widened."""
    keeps_deleted: bool = False
    """Whether a mirror keeps the rows that its source has lost."""
    logged: bool = False
    """As in `SourceTable`."""
    replace_by: Sequence[str] = ()
    """The columns whose values name the slices that are replaced."""

    @property
    def empties(self) -> bool:
        """Whether all the old rows go."""
        return self.name in ("replace", "mirror") and not (self.replace_where or self.replace_by)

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

    def latest(self, rows: pa.Table) -> pa.Array:
        """The indices, in order, of each key's last row; or with `newer_by`, of its newest."""
        order = pa.arange(0, rows.num_rows)
        if self.newer_by is not None:
            order = pc.sort_indices(as_array(rows[self.newer_by]))  # It is stable.
        keys = (as_array(rows[name]) for name in self.key)
        named = {str(n): getattr(key, "storage", key).take(order) for n, key in enumerate(keys)}
        groups = pa.table(named | {"row": order}).group_by(list(named), use_threads=False)
        return as_array(groups.aggregate([("row", "last")])["row_last"]).cast(pa.int64()).sort()

    def following(self, source: SourceTable) -> Self:
        """This mode for the rows of `source`. If it needs a key and has none, it takes theirs."""
        needs_key = not self.key and (self.merges or self.name == "mirror")
        closes = not source.logged and bool(source.as_of) and self.name == "scd2"
        return replace(
            self,
            key=source.key if needs_key else self.key,
            logged=self.logged or source.logged,
            delete_missing=self.delete_missing or closes,
        )

    def lacking_key(self) -> list[str]:
        """Once it is `following` its source: a refusal, if it needs a key and still has none."""
        if self.merges and not self.key:
            return [f"{self.name} needs a key, and the source has none; set one under per_table"]
        if self.keeps_deleted and not self.key:
            return [
                "deletes: keep needs a key, and the source has none; set key, or deletes: follow"
            ]
        return []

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

    def left_stale(self, schema: pa.Schema, existing: Sequence[str]) -> list[str]:
        """A refusal for each record that was flattened before, and now comes as one column."""
        kept = [name for name in existing if name not in schema.names] if self.merges else []
        pairs = (
            (name, old) for name in schema.names for old in kept if old.startswith(f"{name}__")
        )
        return [
            f"column {quoted(name)} has no fields this time, so {quoted(old)} would keep its old "
            "values; give the source a contract"
            for name, old in dict(pairs).items()
            if name not in existing
        ]

    def _column_problems(self, schema: pa.Schema) -> Iterator[str]:
        roles = {
            "key": (self.key, _is_flat, "a plain value"),
            "replace_where": (self.replace_where, _is_flat, "a plain value"),
            "replace_by": (self.replace_by, _is_flat, "a plain value"),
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
        """Find the rows with a null where the mode needs a value, or that are outside the slice."""
        roles = {
            **dict.fromkeys(self.replace_by, "in replace_by"),
            **dict.fromkeys(filter(None, [self.newer_by]), "the newer_by column"),
            **dict.fromkeys(self.key, "part of the key"),
        }
        for name, role in roles.items():
            if rows[name].null_count:
                message = f"{name} is null, but is {role}"
                yield Violation(as_array(rows[name]).is_null(), "required", message, name)
        for name, value in within.items():
            yield outside_slice(as_array(rows[name]), value, name)


class ModeOptions(Component):
    """The options of a sink that writes a table in one of these modes, in one transaction."""

    mode: ModeName = "append"
    """In flows: how the rows are combined with the table's. `upsert` and `scd2` need a key."""
    key: Names = Field(default_factory=list)
    """In flows: the columns that tell one row from another."""
    replace_where: Mapping[str, Annotated[Any, AfterValidator(single_value)]] = Field(
        default_factory=dict
    )
    """With `replace`: replace only the rows that have these values."""
    replace_by: Names = Field(default_factory=list)
    """With `replace`: replace only the rows that share their values here with incoming rows."""
    newer_by: Text | None = None
    """When merging by key: a column by which an older row never overwrites a newer one."""
    delete_when: Text | None = None
    """When merging by key: a bool column, not itself stored, that deletes the row's key."""
    delete_missing: bool = False
    """When merging by key: delete the keys that the run does not write."""
    new_columns: Literal["fail", "add"] = "fail"
    """In flows: what to do about a column that the table lacks."""
    on_schema_change: Literal["fail", "evolve"] | None = None
    """In flows: whether to add and widen columns to suit the rows. A mirror does by default."""
    deletes: Literal["follow", "keep"] = "follow"
    """With `mirror`: `keep` leaves in place the rows that the source has deleted."""

    def write_mode(self) -> Mode:
        """The mode that these options describe."""
        merging = self.newer_by, self.delete_when, self.delete_missing
        evolves = self.mode == "mirror" or self.on_schema_change == "evolve"
        mode = Mode(self.mode, self.key, self.replace_where, *merging, replace_by=self.replace_by)
        adds, keeps = evolves or self.new_columns == "add", self.deletes == "keep"
        return replace(mode, adds_columns=adds, widens_columns=evolves, keeps_deleted=keeps)

    def traits(self, context: Context) -> Traits:
        """Those that follow from the mode. A subclass adds its label, destination and guarantee."""
        if problems := list(self._mode_problems(context)):
            raise OptionsError(problems)
        mode, mirrors = self.write_mode(), self.mode == "mirror"
        deletes = self.delete_missing or (mirrors and self.deletes == "follow")
        return Traits(
            appends=self.mode == "append",
            replaces_all=deletes or (self.mode == "replace" and mode.empties),
            replaces_by=self.replace_by,
            replaces_slice=bool(self.replace_where),
            emptying={"mode": "replace"},
            transactional=True,
            last_wins=mode.merges,
            deletes_missing_by=self.key if deletes else (),
            mirrors=mirrors,
            keeps_history=self.mode == "scd2",
            on_schema_change=(self.on_schema_change or "evolve") if mode.widens_columns else None,
        )

    def offline_refusals(self, schema: pa.Schema) -> list[str]:
        return self.write_mode().refusals(schema)

    def _mode_problems(self, context: Context) -> Iterator[Problem]:
        merges = self.write_mode().merges
        if merges and not self.key and context.table is None:
            yield Problem(("mode",), f"{self.mode} needs a key, such as key: [id]")
        if self.deletes == "keep" and self.mode != "mirror":
            yield Problem(("deletes",), "needs mode: mirror")
        if self.on_schema_change == "fail" and self.new_columns == "add":
            yield Problem(("new_columns",), "contradicts on_schema_change: fail; remove one")
        for option in ("replace_where", "replace_by"):
            if getattr(self, option) and self.mode != "replace":
                yield Problem((option,), "needs mode: replace")
        if self.replace_where and self.replace_by:
            yield Problem(("replace_by",), "cannot go with replace_where; list its columns here")
        offered = get_args(type(self).model_fields["mode"].annotation)
        merging = " or ".join(name for name in offered if Mode(name).merges)
        for option in ("newer_by", "delete_when", "delete_missing"):
            if getattr(self, option) and not merges:
                yield Problem((option,), f"needs mode: {merging}")
        if self.delete_when is not None and self.delete_when in self.key:
            yield Problem(("delete_when",), "cannot be part of the key")


def _is_flat(dtype: pa.DataType) -> bool:
    return not (pa.types.is_nested(dtype) or dtype == pa.json_())


def _is_ordered(dtype: pa.DataType) -> bool:
    return is_number(dtype) or is_text(dtype) or bool(pa.types.is_temporal(dtype))
