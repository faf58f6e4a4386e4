"""A contract as a plain value."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from etlrelay.moved import NAMES, moved_name
from etlrelay.types import mixed, provisional, sensitive

if TYPE_CHECKING:
    from etlrelay.core.violations import Violation
    from etlrelay_arrow.contracts import *  # noqa: F403
else:
    __all__ = ["Contract", "Field", "Spelling", "match_names", *NAMES[__name__]]
    __getattr__ = partial(moved_name, __name__)


@dataclass(frozen=True)
class Field:
    """One column, or one part of a nested value."""

    name: str
    type: pa.DataType
    optional: bool = False
    constraints: Mapping[str, object] = field(default_factory=dict)
    """By their YAML names. Bounds are Arrow scalars of the field's type, and `enum` an array."""
    unique: bool = False
    sensitive: bool = False
    parts: tuple["Field", ...] = ()
    """The fields of a record, or the one item of a list."""
    description: str = field(default="", repr=False)
    mixed: bool = field(default=False, repr=False)
    """Whether its `json` was inferred from values of several kinds."""
    provisional: bool = field(default=False, repr=False)
    """Whether it is text only because it has no values."""
    physical_name: str | None = field(default=None, repr=False)
    """What files, tables and messages call it, if not `name`."""

    @classmethod
    def of(cls, name: str, dtype: pa.DataType) -> "Field":
        """An optional field that asks for nothing but `dtype`."""
        if pa.types.is_struct(dtype):
            return cls(
                name, dtype, True, parts=tuple(cls.of(field.name, field.type) for field in dtype)
            )
        if pa.types.is_list(dtype):
            return cls(name, dtype, True, parts=(cls.of("item", dtype.value_type),))
        return cls(name, dtype, True)

    @property
    def hidden(self) -> bool:
        """Whether it, or any part of it, is sensitive."""
        return self.sensitive or any(part.hidden for part in self.parts)

    @property
    def arrow(self) -> pa.Field:
        """The column. It is nullable: that a required field has no nulls is checked on the rows."""
        column = pa.field(self.name, self.type)
        column = mixed(column) if self.mixed else column
        column = provisional(column) if self.provisional else column
        return sensitive(column) if self.hidden else column


@dataclass(frozen=True)
class Contract:
    """Some fields, in order."""

    name: str
    fields: tuple[Field, ...]
    version: str = field(default="1.0.0", repr=False)
    description: str = field(default="", repr=False)
    judge: Callable[[pa.Table, pa.Array | None], Sequence["Violation"]] | None = field(
        default=None, repr=False
    )
    """Finds what constraints cannot say, in the rows that the mask does not already call bad."""

    @property
    def names(self) -> list[str]:
        """The fields' names."""
        return [field.name for field in self.fields]

    @property
    def schema(self) -> pa.Schema:
        """The columns of a table that meets it."""
        return pa.schema(field.arrow for field in self.fields)


@dataclass(frozen=True)
class Spelling:
    """How a system writes values as text."""

    null_values: tuple[str, ...] = ()
    """What means null in a field that is not text."""
    base64: bool = False
    """Whether bytes are written in base 64, rather than being the text's UTF-8."""


def match_names(wanted: Iterable[str], available: Sequence[str]) -> dict[str, str]:
    """For each wanted name that can be found, its column.

    That is the column of that very name, or else the only one that differs from it just in case,
    spaces and underscores.
    """
    wanted = list(wanted)
    spare: dict[str, list[str]] = {}
    for name in set(available) - set(wanted):
        spare.setdefault(_loose(name), []).append(name)
    found = {name: name for name in wanted if name in available}
    unplaced = [_loose(name) for name in wanted if name not in found]
    for name in wanted:
        key = _loose(name)
        if name not in found and len(spare.get(key, ())) == unplaced.count(key) == 1:
            found[name] = spare[key][0]
    return found


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()
