"""Finding the rows that a database refuses, while the others load."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.plugins import Violation, bad_rows
from etlrelay_sql.dialects import Dialect

_MOST_REASONS = 50
REFUSED = "the database refused it"


def good_rows(rows: pa.Table, violations: Sequence[Violation]) -> pa.Array:
    """The mask of those that no violation names."""
    bad = bad_rows(violations)
    return pa.repeat(pa.scalar(True), rows.num_rows) if bad is None else pc.invert(bad)


def load_what_fits(
    load: Callable[[pa.Table], None],
    rows: pa.Table,
    among: pa.Array,
    dialect: Dialect,
    *,
    go_on: bool,
) -> list[Violation]:
    """Give `load` the rows in the mask `among`, in order, and leave out those that it fails on.

    Unless it is to `go_on`, it stops at the first of those.
    """
    chosen = rows if not among.false_count else rows.filter(among)
    if not (go_on or dialect.has_savepoints):
        load(chosen)
        return []
    by_reason: dict[str, list[int]] = {}
    for index, reason in islice(_refused(load, chosen, 0, dialect), None if go_on else 1):
        # A trigger may word each one differently, and every reason takes a mask.
        known = reason in by_reason or len(by_reason) < _MOST_REASONS
        by_reason.setdefault(reason if known else REFUSED, []).append(index)
    violations = []
    for reason, indices in by_reason.items():
        refused = pc.is_in(pa.arange(0, chosen.num_rows), pa.array(indices, pa.int64()))
        violations.append(Violation(pc.replace_with_mask(among, among, refused), "refused", reason))
    return violations


def _refused(
    load: Callable[[pa.Table], None], rows: pa.Table, start: int, dialect: Dialect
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
