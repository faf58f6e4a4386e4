"""What a step can say about itself, for lineage and for those who rely on its outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from etlrelay.contracts import Contract
from etlrelay.core.steps import MAIN


@dataclass(frozen=True)
class Origin:
    """Where the values of an output column come from. What only picks rows does not count."""

    columns: tuple[tuple[str, str], ...] = ()
    """Each as an input's port and a column's name. With none, as for a count, no column's do."""
    copied: bool = False
    """Whether the values are unchanged."""
    logic: str = ""
    """How they are computed, in SQL or in words."""
    query: str | None = None
    """In place of `columns`: a DuckDB SELECT over the table `input`, to work them out from."""

    @classmethod
    def copy(cls, column: str, port: str = MAIN) -> Self:
        """The very values of an input column."""
        return cls(((port, column),), copied=True)

    @classmethod
    def computed(cls, columns: Iterable[str], logic: str = "") -> Self:
        """Values that are made from some columns of the main input."""
        return cls(tuple((MAIN, name) for name in columns), logic=logic)


@dataclass(frozen=True)
class Interface:
    """A step's named inputs and outputs, each with a contract. The first of each is the main one.

    Its outputs have just their contracts' columns, even one that is named `rejected`.
    """

    name: str
    version: str
    inputs: Mapping[str, Contract]
    outputs: Mapping[str, Contract]
    description: str = ""

    def identity(self, output: str) -> str:
        """The name by which an output is known in every pipeline."""
        return f"{self.name}@{self.version}#{output}"
