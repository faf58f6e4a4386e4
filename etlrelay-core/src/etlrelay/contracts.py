"""Contracts as plain data: their fields, types and constraints."""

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
    """The column's name."""
    type: pa.DataType
    """The column's Arrow type."""
    optional: bool = False
    """Whether it may be null."""
    constraints: Mapping[str, object] = field(default_factory=dict)
    """Keyed by YAML name. Bounds are Arrow scalars of the field's type; `enum` is an array."""
    unique: bool = False
    """Whether no two rows may have the same value."""
    sensitive: bool = False
    """Whether its values are kept out of messages."""
    parts: tuple["Field", ...] = ()
    """The fields of a record, or the one item of a list."""
    description: str = field(default="", repr=False)
    """What it means, for exported contracts."""
    mixed: bool = field(default=False, repr=False)
    """Whether the type is `json` only because the column held values of several types."""
    provisional: bool = field(default=False, repr=False)
    """Whether the type is text only because the column had no values to infer it from."""
    physical_name: str | None = field(default=None, repr=False)
    """The field's name in files, tables and messages, if that differs from `name`."""

    @classmethod
    def of(cls, name: str, dtype: pa.DataType) -> "Field":
        """An optional field of type `dtype`, with no constraints."""
        if pa.types.is_struct(dtype):
            parts = tuple(cls.of(part.name, part.type) for part in dtype)
            return cls(name, dtype, True, parts=parts)
        if pa.types.is_list(dtype):
            return cls(name, dtype, True, parts=(cls.of("item", dtype.value_type),))
        return cls(name, dtype, True)

    @property
    def hidden(self) -> bool:
        """Whether the field, or any field nested in it, is sensitive."""
        return self.sensitive or any(part.hidden for part in self.parts)

    @property
    def arrow(self) -> pa.Field:
        """The Arrow field. It is always nullable: required fields are checked on the rows."""
        column = pa.field(self.name, self.type)
        column = mixed(column) if self.mixed else column
        column = provisional(column) if self.provisional else column
        return sensitive(column) if self.hidden else column


@dataclass(frozen=True)
class Contract:
    """A named, ordered list of the fields that rows must have."""

    name: str
    """What pipelines call it."""
    fields: tuple[Field, ...]
    """In the order of the columns."""
    version: str = field(default="1.0.0", repr=False)
    """The version under which it is exported."""
    description: str = field(default="", repr=False)
    """What a row means, for export."""
    judge: Callable[[pa.Table, pa.Array | None], Sequence["Violation"]] | None = field(
        default=None, repr=False
    )
    """Custom validation. It gets the table, and a mask of the bad rows to skip (or None)."""

    @property
    def names(self) -> list[str]:
        """The fields' names."""
        return [field.name for field in self.fields]

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema of a table that meets the contract."""
        return pa.schema(field.arrow for field in self.fields)


@dataclass(frozen=True)
class Spelling:
    """How a system writes values as text."""

    null_values: tuple[str, ...] = ()
    """The strings that mean null in a field that is not text."""
    base64: bool = False
    """Whether binary values are written in base64. If not, they are the text's UTF-8 bytes."""


def match_names(wanted: Iterable[str], available: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to its column, leaving out the names that have none.

    An exact match wins, or else the only column that differs just in case, spaces and underscores.
    """
    wanted = list(wanted)
    candidates: dict[str, list[str]] = {}
    for name in set(available) - set(wanted):
        candidates.setdefault(_normalized(name), []).append(name)
    found = {name: name for name in wanted if name in available}
    unmatched = [_normalized(name) for name in wanted if name not in found]
    for name in wanted:
        key = _normalized(name)
        if name not in found and len(candidates.get(key, ())) == unmatched.count(key) == 1:
            found[name] = candidates[key][0]
    return found


def _normalized(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()
