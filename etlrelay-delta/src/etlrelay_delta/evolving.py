"""How a table's columns differ from those that it is to get."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from etlrelay.columns import common_type
from etlrelay.diagnostics import quoted, suggestion
from etlrelay.types import is_provisional, type_name
from etlrelay_arrow.modes import Mode
from etlrelay_arrow.tables import SourceTable
from etlrelay_delta.columns import is_blank, is_untyped, stored_field, stored_type, takes


@dataclass
class Evolution:
    """What becomes of the columns `old`. Each list has the columns as they are to be."""

    old: pa.Schema
    has_key: bool = False
    gained: list[pa.Field] = field(default_factory=list)
    widened: list[pa.Field] = field(default_factory=list)
    """Those that keep their values in another type, for which every file is written again."""
    retyped: list[pa.Field] = field(default_factory=list)
    """Those that can have their new type only if the old rows go."""
    lost: list[pa.Field] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    @property
    def schema(self) -> pa.Schema:
        """The table's columns afterwards."""
        changed = {column.name: column for column in (*self.widened, *self.retyped)}
        return pa.schema([*(changed.get(column.name, column) for column in self.old), *self.gained])

    def in_words(self) -> Iterator[str]:
        """A phrase for each change."""
        yield from (f"gains column {quoted(column.name)}" for column in self.gained)
        for verb, columns in (("widens", self.widened), ("changes", self.retyped)):
            for column in columns:
                types = self.old.field(column.name).type, column.type
                old, new = map(type_name if len({*map(type_name, types)}) > 1 else str, types)
                fate = ", and is loaded anew" * (columns is self.retyped)
                yield f"{verb} column {quoted(column.name)} from {old} to {new}{fate}"
        for column in self.lost:
            values = "as nulls" if self.retyped or not self.has_key else "and its old values"
            yield f"keeps column {quoted(column.name)} {values}, though it no longer gets it"


def evolution(old: pa.Schema, incoming: pa.Schema, mode: Mode, source: SourceTable) -> Evolution:
    """What writing `incoming` columns in `mode` does to a table."""
    found, mirrors = Evolution(old, bool(mode.key)), mode.name == "mirror"
    replaces = mode.empties
    for given in incoming:
        name, new = quoted(given.name), stored_field(given)
        if given.name not in old.names:
            found.gained.append(new)
            if not mode.adds_columns or given.name.lower() in map(str.lower, old.names):
                fix = suggestion(given.name, old.names) or "; to add it, set new_columns: add"
                found.refusals.append(f"the table has an unknown column {name}{fix}")
            continue
        column = old.field(given.name)
        if is_blank(given) or column.type == new.type:
            continue
        exact = mirrors and given.name in source.declared and not is_provisional(given)
        joint = _joint(column.type, new.type) if mode.widens_columns else None
        if is_untyped(column):
            found.widened.append(new)
        elif joint is not None and (joint == new.type or not exact):
            found.widened += [column.with_type(joint)] * (joint != column.type)
        elif replaces and mode.widens_columns and not _has_room(column.type, given):
            found.retyped.append(column.with_type(new.type))
        elif not takes(column.type, given.type):
            types = f"{type_name(given.type)}, but {type_name(column.type)} there"
            found.refusals.append(f"column {name} is {types}; cast it with derive")
    for column in (column for column in old if column.name not in incoming.names):
        found.lost += [column] * mirrors
        if not column.nullable:
            found.refusals.append(f"the table requires column {quoted(column.name)}")
    return found


def _joint(old: pa.DataType, new: pa.DataType) -> pa.DataType | None:
    joint = common_type(old, new)
    alike = pa.types.is_floating(old) == pa.types.is_floating(new)
    holds = alike and joint is not None and stored_type(joint) == joint
    return joint if holds and takes(joint, old) and takes(joint, new) else None


def _has_room(held: pa.DataType, given: pa.Field) -> bool:
    """Whether a decimal whose size follows its values has fewer places than an earlier one."""
    decimals = is_provisional(given) and pa.types.is_decimal(held)
    return bool(decimals and held.scale >= getattr(given.type, "scale", held.scale + 1))
