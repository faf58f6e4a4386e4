"""What a database says of a table or a result, in Arrow's terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import common_type, require_distinct
from etlrelay.types import MAX_PRECISION, is_list, is_number, is_text

MICROSECOND_DIGITS = 6
_ROOMY_PRECISION = 65
"""The most that MariaDB and MySQL have."""

Guess = Callable[[pa.DataType, pa.Array], pa.DataType]
"""Infers a column's type from its type so far (null at first) and more of its values."""


@dataclass(frozen=True)
class Column:
    """A column of a table or of a query's result."""

    name: str
    declared: str = ""
    """The type, in the database's words."""
    type: pa.DataType = field(default_factory=pa.null)
    guess: Guess | None = None
    """Set if the declaration leaves the type open. `type` then applies if there are no values."""
    length: int | None = None
    """The maximum length in characters; or for a list, how many items it has to have."""
    parts: Sequence["Column"] = ()
    """Where each has a declared type: a list's items, a record's fields, or a map's two."""
    digits: int = MICROSECOND_DIGITS
    """How many fractional digits of a second it keeps."""
    opaque: bool = False
    """Whether Arrow lacks its type, so that it is read and written as the database's text."""
    required: bool = False
    """Whether every new row has to give it a value."""
    nullable: bool = True
    has_default: bool = False
    domain: str = ""
    """The name of its type, if that is a domain over `declared`."""
    number: int = 0
    """Where the database has one, a number that is new if the column is dropped and added again."""
    generated: bool = False
    """Whether the database computes it, so that no row may set it."""
    replaces_null: bool = False
    """Whether it would store something else in place of a null."""
    insert_only: bool = False
    """Whether no update may set it, as with GENERATED ALWAYS AS IDENTITY."""
    changes_on_update: bool = False
    """Whether any update of its row changes it, unless the update sets it."""


@dataclass(frozen=True)
class Table:
    """A table or a view."""

    name: str
    schema: str | None
    columns: Sequence[Column]
    plain: bool = True
    """False if it has to be filled with INSERT, as a view does."""
    transactional: bool = True
    may_skip: bool = False
    """Whether a trigger, a rule or a policy could pass over a row without an error."""
    hides_rows: bool = False
    """Whether row security applies to this account."""
    doubts: Sequence[str] = ()
    """Warnings for a load, about what this account cannot find out about the table."""

    @cached_property
    def by_name(self) -> dict[str, Column]:
        """The columns, in order."""
        return {column.name: column for column in self.columns}

    @cached_property
    def sql(self) -> sa.Table:
        """For building statements. It has no types, so values reach the driver as they are."""
        # SQLAlchemy would make bind names from the columns' own, where "a b" and "a_b" collide.
        columns = (
            sa.Column[Any](column.name, key=f"c{index}", quote=True)
            for index, column in enumerate(self.columns)
        )
        return sa.Table(self.name, sa.MetaData(), *columns, schema=self.schema)

    @cached_property
    def c(self) -> dict[str, sa.Column[Any]]:
        """The columns of `sql`, by name."""
        return {column.name: column for column in self.sql.columns}


@dataclass(frozen=True)
class Referrer:
    """A table with a foreign key to another."""

    schema: str | None
    name: str
    cascades: bool
    """Whether deleting a referenced row deletes or changes rows of this table."""


@dataclass(frozen=True)
class Result:
    """The answer to a query."""

    columns: Sequence[Column]
    tables: Iterator[pa.Table]
    """The values as the database sent them, mostly as text. Their types may vary."""


def as_text(column: Column) -> Column:
    """`column`, to be read or written in the database's own spelling."""
    return replace(column, type=pa.string(), guess=None, length=None, opaque=True)


def require_distinct_result(names: Sequence[str]) -> None:
    """Raise ValueError if two columns of a query's result have one name."""
    require_distinct(names, "the query's result", "tell them apart with AS")


def decimal_type(precision: int, scale: int) -> pa.DataType:
    """The narrower of Arrow's decimals that has room."""
    return (pa.decimal128 if precision <= MAX_PRECISION else pa.decimal256)(precision, scale)


def with_room(dtype: pa.DataType) -> pa.DataType:
    """A decimal for the values of `dtype`, and for later ones of more digits on either side."""
    scale = max(getattr(dtype, "scale", 0), _ROOMY_PRECISION - MAX_PRECISION)
    whole = getattr(dtype, "precision", 0) - getattr(dtype, "scale", 0)
    return pa.decimal256(_ROOMY_PRECISION, scale) if whole + scale <= _ROOMY_PRECISION else dtype


def split_declaration(declared: str) -> tuple[str, list[int]]:
    """`time(3) with time zone` as `time with time zone` and `[3]`."""
    name, _, rest = declared.lower().partition("(")
    inside, _, after = rest.rpartition(")")
    try:
        numbers = [int(number) for number in inside.split(",")]
    except ValueError:
        numbers = []
    return " ".join(f"{name} {after}".split()), numbers


def holds(wide: Column, narrow: Column) -> bool:
    """Whether `wide` takes every value of `narrow` as it is, and is of the same kind."""
    if wide.opaque or narrow.opaque:
        return wide.declared == narrow.declared
    outer, inner = wide.type, narrow.type
    if wide.parts and narrow.parts:
        room = {part.name: part for part in wide.parts if outer.id == inner.id}
        fits = all(part.name in room and holds(room[part.name], part) for part in narrow.parts)
        return fits and wide.length in (None, narrow.length)
    if is_list(outer) and is_list(inner):
        outer, inner = outer.value_type, inner.value_type
    if is_text(outer) and is_text(inner):
        fits = wide.length is None or (narrow.length is not None and narrow.length <= wide.length)
        return fits and _is_padded(wide) == _is_padded(narrow)
    if not (is_number(outer) and is_number(inner)):
        return bool(outer == inner) and wide.digits >= narrow.digits
    if pa.types.is_floating(outer) != pa.types.is_floating(inner):
        return False
    if wide.guess or narrow.guess:  # A decimal with no declared size.
        return wide.guess is not None
    return bool(common_type(outer, inner) == outer)


def widens(wide: Column, narrow: Column) -> bool:
    """Whether `wide` holds the values of `narrow`, and more."""
    return holds(wide, narrow) and not holds(narrow, wide)


def _is_padded(column: Column) -> bool:
    return split_declaration(column.declared.removesuffix("[]"))[0] in ("character", "bpchar")
