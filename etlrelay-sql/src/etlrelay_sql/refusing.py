"""Finding the rows that a database refuses, while the others load."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.plugins import Violation, bad_rows
from etlrelay_sql.dialects import Dialect

_MAX_REASONS = 50
REFUSED = "the database refused it"


@dataclass(frozen=True)
class SelfLinks:
    """A table's foreign keys to itself, which may refuse a row that comes before its parent."""

    keys: Sequence[Sequence[tuple[str, str]]]
    """Each key as pairs of column and referenced column."""
    merge_key: Sequence[str]

    def retried(
        self,
        refused: dict[int, str],
        load: Callable[[pa.Table], object],
        rows: pa.Table,
        dialect: Dialect,
    ) -> Iterator[tuple[int, str]]:
        """Retry each `refused` row after the rows that it refers to. Yields those still refused."""
        parents = self._parents(rows) if refused else {}
        waiting = {row for row in refused if parents[row]}
        if waiting and self.merge_key:  # Any other row would now overwrite a later one of its key.
            last = {key: index for index, key in enumerate(_values(rows, self.merge_key))}
            waiting &= set(last.values())
        while waiting:
            # With none ready, they refer to each other, and can go in only together.
            ready = sorted(row for row in waiting if not (parents[row] - {row}) & waiting)
            turn = ready or sorted(waiting)
            still = dict(_refused(load, rows.take(turn), 0, dialect))
            for place, index in enumerate(turn):
                if place not in still:
                    del refused[index]
            waiting -= set(turn)
        yield from sorted(refused.items())

    def _parents(self, rows: pa.Table) -> dict[int, set[int]]:
        """For each row, the rows of the same batch that it refers to."""
        parents: dict[int, set[int]] = {index: set() for index in range(rows.num_rows)}
        for key in self.keys:
            own, referred = zip(*key, strict=True)
            if {*own, *referred} <= set(rows.column_names):
                places = {value: index for index, value in enumerate(_values(rows, referred))}
                for index, value in enumerate(_values(rows, own)):
                    if value in places:
                        parents[index].add(places[value])
        return parents


def _values(rows: pa.Table, names: Sequence[str]) -> Iterator[tuple[object, ...]]:
    return zip(*(rows[name].to_pylist() for name in names), strict=True)


def good_rows(rows: pa.Table, violations: Sequence[Violation]) -> pa.Array:
    """The mask of the rows that no violation names."""
    bad = bad_rows(violations)
    return pa.repeat(pa.scalar(True), rows.num_rows) if bad is None else pc.invert(bad)


def load_what_fits(
    load: Callable[[pa.Table], object],
    rows: pa.Table,
    among: pa.Array,
    dialect: Dialect,
    *,
    go_on: bool,
    links: SelfLinks | None = None,
) -> list[Violation]:
    """Give `load` the rows in the mask `among`, in order, and report those that are refused.

    Without `go_on`, it stops at the first refused row.
    """
    chosen = rows if not among.false_count else rows.filter(among)
    if not (go_on or dialect.has_savepoints):
        load(chosen)
        return []
    by_reason: dict[str, list[int]] = {}
    refusals = _refused(load, chosen, 0, dialect)
    if links is not None:
        refusals = links.retried(dict(refusals), load, chosen, dialect)
    for index, reason in islice(refusals, None if go_on else 1):
        # A trigger may word each one differently, and every reason takes a mask.
        known = reason in by_reason or len(by_reason) < _MAX_REASONS
        by_reason.setdefault(reason if known else REFUSED, []).append(index)
    violations = []
    for reason, indices in by_reason.items():
        refused = pc.is_in(pa.arange(0, chosen.num_rows), pa.array(indices, pa.int64()))
        violations.append(Violation(pc.replace_with_mask(among, among, refused), "refused", reason))
    return violations


def _refused(
    load: Callable[[pa.Table], object], rows: pa.Table, start: int, dialect: Dialect
) -> Iterator[tuple[int, str]]:
    if not rows.num_rows:
        return
    try:
        with dialect.savepoint():
            load(rows)
        return
    except sa.exc.DBAPIError as error:
        if (reason := dialect.refusal(error)) is None:
            raise
    if rows.num_rows == 1:
        yield start, f"{REFUSED}: {reason}"
        return
    half = rows.num_rows // 2
    yield from _refused(load, rows.slice(0, half), start, dialect)
    yield from _refused(load, rows.slice(half), start + half, dialect)
