"""How a table differs from the columns that it is to get, for mirrors and `on_schema_change`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from etlrelay.columns import common_type
from etlrelay.diagnostics import quoted
from etlrelay.types import is_provisional, is_text, value_type
from etlrelay_arrow.modes import Mode
from etlrelay_arrow.tables import SourceTable
from etlrelay_sql import shaping
from etlrelay_sql.dialects import Dialect, verbatim_kind
from etlrelay_sql.tables import Column, Table, holds, split_declaration


@dataclass
class Changes:
    """What has to be done to `table`. Each list has the columns as they are to be."""

    table: Table
    key: Sequence[str]
    gained: list[Column] = field(default_factory=list)
    widened: list[Column] = field(default_factory=list)
    retyped: list[Column] = field(default_factory=list)
    """Those that can have their new type only once the table is empty."""
    relaxed: list[Column] = field(default_factory=list)
    """Those that only lose their NOT NULL."""
    lost: list[Column] = field(default_factory=list)
    old_key: Sequence[str] | None = None
    """Set if the key changes."""

    @property
    def renews(self) -> bool:
        """Whether the table has to be loaded anew."""
        return bool(self.retyped) or self.old_key is not None

    def renewed(self) -> Table:
        """The table once it has been."""
        changed = {c.name: c for c in (*self.relaxed, *self.widened, *self.retyped)}
        columns = [changed.get(column.name, column) for column in self.table.columns]
        return replace(self.table, columns=[*columns, *self.gained])

    def in_words(self) -> Iterator[str]:
        """A phrase for each change."""
        yield from (f"gains column {quoted(column.name)}" for column in self.gained)
        for verb, columns in (("widens", self.widened), ("changes", self.retyped)):
            for column in columns:
                old, new = self.table.by_name[column.name].declared, column.declared
                fate = ", and is loaded anew" * (columns is self.retyped)
                yield f"{verb} column {quoted(column.name)} from {old} to {new}{fate}"
        if self.old_key is not None:
            old, new = (", ".join(key) or "none" for key in (self.old_key, self.key))
            yield f"changes its key from {old} to {new}, and is loaded anew"
        lost = [column.name for column in self.lost]
        for column in (column for column in self.relaxed if column.name not in lost):
            yield f"allows nulls in column {quoted(column.name)}"
        for name in lost:
            values = "as nulls" if self.renews or not self.key else "and its old values"
            yield f"keeps column {quoted(name)} {values}, though it no longer gets it"


@dataclass(frozen=True)
class Wanted:
    """The columns that rows of `schema` from `source` need."""

    schema: pa.Schema
    source: SourceTable
    mode: Mode
    dialect: Dialect

    def columns(self) -> list[Column]:
        """Those of a new mirror."""
        return [self._column(field) for field in self.schema]

    def changes(self, table: Table) -> Changes:
        """Other modes than `mirror` only ever add and widen. A view is left as it is."""
        changes, mirrors = Changes(table, self.mode.key), self.mode.name == "mirror"
        for incoming in self.schema:
            new = self._column(incoming)
            if (old := table.by_name.get(incoming.name)) is None:
                changes.gained.append(replace(new, nullable=True))
                continue
            nullable = old.nullable or (mirrors and new.nullable)
            same = replace(old, nullable=nullable)
            if not table.plain or self._suits(old, new, incoming):
                changes.relaxed += [same] * (table.plain and nullable != old.nullable)
            elif wider := self._wider(old, new, incoming):
                changes.widened.append(replace(wider, nullable=nullable))
            elif mirrors:
                changes.retyped.append(new)
        if mirrors and table.plain:
            self._note_the_rest(changes)
        return changes

    def _note_the_rest(self, changes: Changes) -> None:
        """A column that fills itself was added by hand, and was never the source's."""
        table = changes.table
        names = [*table.by_name, *self.schema.names]
        bare = shaping.refusals(replace(table, columns=[]), pa.schema([]), self.mode, self.dialect)
        for refusal in (*bare, *shaping.case_twins(names, self.dialect)):
            raise ValueError(refusal)
        others = (column for column in table.columns if column.name not in self.schema.names)
        changes.lost = [c for c in others if not (c.has_default or c.generated)]
        changes.relaxed += [replace(c, nullable=True) for c in changes.lost if not c.nullable]
        if set(key := self.dialect.primary_key(table)) != set(self.mode.key):
            changes.old_key = key

    def _column(self, incoming: pa.Field) -> Column:
        name = incoming.name
        if (declared := self._own_type(incoming)) is None:
            declared = shaping.new_columns(pa.schema([incoming]), self.mode, self.dialect)[
                0
            ].declared
        names = self.source.declared.get(name, ())
        base = names[-1] if declared in names else declared  # That of a domain.
        nullable = name not in (*self.source.required, *self.mode.key)
        return replace(self.dialect.column(name, base), declared=declared, nullable=nullable)

    def _own_type(self, incoming: pa.Field) -> str | None:
        """The source's name for the type, if this database is of its kind, and it still fits."""
        names, system = self.source.declared.get(incoming.name), self.source.system
        if not (names and system) or system != verbatim_kind(self.dialect.connection.engine):
            return None
        read_as = self.dialect.column(incoming.name, names[-1])
        same = read_as.type == incoming.type or (read_as.guess and is_provisional(incoming))
        if not (same or self.source.verbatim):
            return None
        return self.dialect.known_type(names) or "text" + "[]" * names[-1].endswith("[]")

    def _suits(self, old: Column, new: Column, incoming: pa.Field) -> bool:
        if self.mode.name == "mirror" and self._own_type(incoming):
            return new.declared == (old.domain or old.declared)
        if pa.types.is_null(incoming.type) or (is_provisional(incoming) and is_text(incoming.type)):
            return True  # Its values tell nothing of its type.
        if not self._is_fixed(incoming) and self.source.changes_only and is_text(old.type):
            return True  # The other rows may be of any type.
        if is_provisional(incoming) and _has_more_decimals(old, new):
            return True  # Those of an earlier run needed them.
        if holds(old, new) and holds(new, old):
            return True
        if old.length and (length := self._length(incoming)):
            return length <= old.length
        return holds(old, new) and not (self.mode.name == "mirror" and self._is_fixed(incoming))

    def _wider(self, old: Column, new: Column, incoming: pa.Field) -> Column | None:
        candidates = [new]
        if old.length and (length := self._length(incoming)) and not self._own_type(incoming):
            candidates.insert(0, self.dialect.column(old.name, f"varchar({length})"))
        if self.mode.name != "mirror" or not self._is_fixed(incoming):
            both = common_type(old.type, value_type(incoming.type))
            joint = self._column(incoming.with_type(both or incoming.type))
            candidates += [joint] * holds(joint, new)
        can_widen = (
            self.dialect.can_widen_key if old.name in self.mode.key else self.dialect.can_widen
        )
        return next((c for c in candidates if can_widen(old, c)), None)

    def _is_fixed(self, incoming: pa.Field) -> bool:
        """Whether the source declares its type, which otherwise follows the values of each run."""
        return incoming.name in self.source.declared and not is_provisional(incoming)

    def _length(self, incoming: pa.Field) -> int | None:
        """The most characters that the source's column has, if it declares a limit."""
        kind, numbers = split_declaration(self.source.declared.get(incoming.name, [""])[-1])
        limited = kind in ("character varying", "varchar") and is_text(incoming.type)
        return numbers[0] if limited and numbers else None


def _has_more_decimals(old: Column, new: Column) -> bool:
    """Whether they are decimals of one size, with more of it after the point in `old`."""
    decimals = pa.types.is_decimal(old.type) and pa.types.is_decimal(new.type)
    same_size = decimals and old.type.precision == new.type.precision
    return bool(same_size and old.type.scale > new.type.scale)
