"""What a step can declare about itself: column lineage, and contracts for its ports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from etlrelay.contracts import Contract
from etlrelay.core.steps import MAIN


@dataclass(frozen=True)
class Origin:
    """The lineage of an output column. Columns that only filter or select rows do not count."""

    columns: tuple[tuple[str, str], ...] = ()
    """The input columns, as (port, name) pairs. Empty if there are none, as for a count."""
    copied: bool = False
    """Whether the values are copied unchanged."""
    logic: str = ""
    """How the values are computed, in SQL or in words."""
    query: str | None = None
    """Instead of `columns`: a DuckDB SELECT over the table `input`, to derive them from."""

    @classmethod
    def copy(cls, column: str, port: str = MAIN) -> Self:
        """The origin of a column that is an unchanged copy of an input column."""
        return cls(((port, column),), copied=True)

    @classmethod
    def computed(cls, columns: Iterable[str], logic: str = "") -> Self:
        """The origin of a column that is computed from `columns` of the main input."""
        return cls(tuple((MAIN, name) for name in columns), logic=logic)


@dataclass(frozen=True)
class Interface:
    """A step's named inputs and outputs, with their contracts. The first of each is the main one.

    Each output has only its contract's columns, even an output that is named `rejected`.
    """

    name: str
    """Such as `clean-customers`."""
    version: str
    """Such as `1.0.0`."""
    inputs: Mapping[str, Contract]
    """The contract of each input, the main one first."""
    outputs: Mapping[str, Contract]
    """The contract of each output, the main one first."""
    description: str = ""
    """What the step does, for exported contracts."""

    def identity(self, output: str) -> str:
        """The output's id in every pipeline: `name@version#output`."""
        return f"{self.name}@{self.version}#{output}"
