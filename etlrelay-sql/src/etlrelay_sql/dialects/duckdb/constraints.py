"""Finding out whether DuckDB would refuse some rows, before it sees them.

It has no savepoints, so a row that it does refuse ends the transaction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay_sql.dialects.duckdb import catalog
from etlrelay_sql.tables import Column, Table

if TYPE_CHECKING:
    from etlrelay_sql.dialects.duckdb.dialect import DuckDb

TRIAL = "_etlrelay_trial"


@dataclass(frozen=True)
class _Rule:
    reason: str
    columns: Sequence[str]
    breach: str
    """A query of `TRIAL` that has rows if the rule is broken."""


class Constraints:
    """Those that rows with some `names` can break, when they are added or else merged by `key`.

    What depends on a default, or on an index of expressions, is left to DuckDB.
    """

    def __init__(
        self, dialect: "DuckDb", table: Table, names: Sequence[str], key: Sequence[str]
    ) -> None:
        self._dialect, self._table, self._names, self._key = dialect, table, names, key
        self._whole = dialect.quote(table.schema, table.name)
        rules = (*self._of_merging(), *self._declared(), *self._of_indexes())
        self._rules = [rule for rule in rules if {*rule.columns} <= {*names}]

    def null_in(self, rows: pa.Table) -> str | None:
        """A NOT NULL that `rows` break, in words."""
        nulls = (name for name in self._names if rows[name].null_count)
        columns = self._table.by_name
        return next((f"{quoted(n)} is NOT NULL" for n in nulls if not columns[n].nullable), None)

    def broken_by(self, rows: pa.Table) -> str | None:
        """Another constraint that `rows` break, in words."""
        if not self._rules:
            return None
        used = {*self._key, *(name for rule in self._rules for name in rule.columns)}
        dialect, columns = self._dialect, [c for c in self._table.columns if c.name in used]
        trial = Table(TRIAL, None, columns)
        dialect.create_scratch(trial, self._table, (), unique=False)
        dialect.insert(trial, rows.select(list(trial.by_name)))
        broken = dialect.row("SELECT " + ", ".join(f"EXISTS ({r.breach})" for r in self._rules))
        return next(
            (rule.reason for rule, hit in zip(self._rules, broken, strict=True) if hit), None
        )

    def _of_merging(self) -> Iterator[_Rule]:
        key = [self._table.by_name[name] for name in self._key]
        if not all(map(_has_one_spelling, key)):  # Halving the batch loads such rows apart.
            twins = f"SELECT 1 FROM {TRIAL} GROUP BY {self._dialect.listed(self._key)}"
            yield _Rule("its key is repeated", self._key, f"{twins} HAVING count(*) > 1")
        for column in self._table.columns if key else ():
            if column.required and column.name not in self._names:
                new = self._unmatched(self._whole, self._key, self._key)
                yield _Rule(f"a new row needs {quoted(column.name)}", self._key, new)

    def _declared(self) -> Iterator[_Rule]:
        dialect, table = self._dialect, self._table
        for found in dialect.ask(catalog.CONSTRAINTS, table):
            reason, columns = f"it breaks {found.text}", found.columns
            if found.kind == "CHECK":
                yield _Rule(
                    reason, columns, f"SELECT 1 FROM {TRIAL} WHERE NOT ({found.expression})"
                )
            elif found.kind == "FOREIGN KEY":
                parent = dialect.quote(table.schema, found.parent)
                yield _Rule(reason, columns, self._unmatched(parent, columns, found.parent_columns))
            else:
                yield from self._unique(f"it is a duplicate under {found.text}", columns)

    def _of_indexes(self) -> Iterator[_Rule]:
        for index in self._dialect.ask(catalog.INDEXES, self._table):
            columns = [text.strip('"').replace('""', '"') for text in index.expressions]
            if index.is_unique:
                yield from self._unique(f"it breaks the unique index {quoted(index.name)}", columns)

    def _unique(self, reason: str, columns: Sequence[str]) -> Iterator[_Rule]:
        """An index compares bytes, whatever the collation."""
        if {*columns} <= {*self._names} and not (self._key and {*self._key} <= {*columns}):
            new, old = self._values("new", columns), self._values("old", columns)
            given = " AND ".join(f"{value} IS NOT NULL" for value in new)
            twins = f"SELECT 1 FROM {TRIAL} AS new WHERE {given} GROUP BY {', '.join(new)}"
            yield _Rule(reason, columns, f"{twins} HAVING count(*) > 1")
            same = " AND ".join(f"{one} = {other}" for one, other in zip(new, old, strict=True))
            itself = f" WHERE NOT ({self._same(self._key, self._key)})" if self._key else ""
            both = f"{self._whole} AS old JOIN {TRIAL} AS new ON {same}"
            yield _Rule(reason, columns, f"SELECT 1 FROM {both}{itself}")

    def _values(self, alias: str, names: Sequence[str]) -> list[str]:
        is_text = (self._table.by_name[name].declared == "VARCHAR" for name in names)
        quote = self._dialect.quote
        return [
            f"{alias}.{quote(n)}{' COLLATE C' * t}" for n, t in zip(names, is_text, strict=True)
        ]

    def _unmatched(self, other: str, own: Sequence[str], theirs: Sequence[str]) -> str:
        given = " AND ".join(f"new.{self._dialect.quote(name)} IS NOT NULL" for name in own)
        absent = f"ANTI JOIN {other} AS old ON {self._same(own, theirs)}"
        return f"SELECT 1 FROM {TRIAL} AS new {absent} WHERE {given}"

    def _same(self, own: Sequence[str], theirs: Sequence[str]) -> str:
        quote, pairs = self._dialect.quote, zip(own, theirs, strict=True)
        return " AND ".join(f"new.{quote(one)} = old.{quote(other)}" for one, other in pairs)


def _has_one_spelling(column: Column) -> bool:
    """Whether values that DuckDB finds equal are equal in Arrow too."""
    return not (column.type == pa.string() or pa.types.is_floating(column.type))
