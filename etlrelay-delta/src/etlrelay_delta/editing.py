"""Working out a commit's files. One that loses some rows is written again without them."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.plugins import outside_slice
from etlrelay_delta.parts import Parts
from etlrelay_delta.snapshot import DataFile, Snapshot

Going = Callable[[DataFile], pa.Array | None]
"""The mask of a file's rows that go, or None if it has none."""


def rewrite(
    snapshot: Snapshot, going: Going, parts: Parts, schema: pa.Schema, *, every_file: bool
) -> tuple[list[str], int]:
    """Give `parts` what stays of the files that change. Returns their paths, and the rows gone."""
    removed, gone = [], 0
    for file in snapshot.files:
        mask, start = going(file), 0
        if not (every_file or (mask is not None and mask.true_count)):
            continue
        removed.append(file.path)
        gone += 0 if mask is None else mask.true_count
        for rows in snapshot.read(file, schema) if mask is None or mask.false_count else ():
            staying = None if mask is None else pc.invert(mask.slice(start, rows.num_rows))
            parts.write(rows if staying is None else rows.filter(staying))
            start += rows.num_rows
    return removed, gone


def in_slice(snapshot: Snapshot, schema: pa.Schema, within: Mapping[str, pa.Array]) -> Going:
    """The rows that have these values."""

    def going(file: DataFile) -> pa.Array | None:
        known = {name: value for name, value in within.items() if name in file.partition}
        if any(file.partition[name] != value[0].as_py() for name, value in known.items()):
            return None
        if len(known) == len(within) and file.rows is not None:
            return pa.repeat(True, file.rows)
        rows = snapshot.columns_of(file, schema, list(within))
        outside = (outside_slice(as_array(rows[n]), value, n).rows for n, value in within.items())
        return pc.invert(reduce(pc.or_, outside))

    return going


def in_slices(snapshot: Snapshot, schema: pa.Schema, slices: Sequence[pa.Table]) -> Going:
    """The rows that have the values of any row of `slices`."""
    names = slices[0].column_names
    on = [str(number) for number in range(len(names))]
    wanted = pa.concat_tables(pa.table(one.columns, on) for one in slices)

    def going(file: DataFile) -> pa.Array:
        rows = snapshot.columns_of(file, schema, names)
        places = pa.arange(0, rows.num_rows)
        found = wanted.join(
            pa.table([*rows.columns, places], [*on, "at"]), on, join_type="right semi"
        )
        return pc.is_in(places, as_array(found["at"]))

    return going
