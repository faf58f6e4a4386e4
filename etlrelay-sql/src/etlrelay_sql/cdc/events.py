"""A table's events as subscribers want them: every change, or what is left of each row."""

from collections.abc import Iterator, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay_arrow.values import UTC, concat
from etlrelay_sql.cdc.backlog import KIND, LSN, SEQUENCE, TIME, column, with_columns
from etlrelay_sql.cdc.pgoutput import (
    DELETE,
    INSERT,
    MICROSECONDS_TO_2000,
    NEW,
    OLD,
    TRUNCATE,
    UNSENT,
    UPDATE,
)

_KINDS = pa.array([INSERT, UPDATE, DELETE, TRUNCATE], pa.uint8())


def rekeyed(batch: pa.Table, key: Sequence[str]) -> pa.Array:
    """The mask of the updates that change the key."""
    sides = ((column(batch, OLD + name), column(batch, NEW + name)) for name in key)
    differences = (pc.not_equal(*pair).fill_null(False) for pair in sides)
    return reduce(pc.or_, differences, pa.repeat(False, batch.num_rows))


def with_key_changes_split(batch: pa.Table, changed: pa.Array) -> pa.Table:
    """Make each `changed` update a deletion of the old key, and then an insert."""
    batch = with_columns(batch, {SEQUENCE: pc.multiply(as_array(batch[SEQUENCE]), 2)})
    if changed.true_count:
        old = batch.filter(changed)
        old = old.drop_columns([n for n in old.column_names if n.startswith((NEW, UNSENT))])
        old = old.rename_columns([_as_new(name) for name in old.column_names])
        old = with_columns(old, {KIND: pa.repeat(_KINDS[2], old.num_rows)})
        kinds = pc.if_else(changed, _KINDS[0], as_array(batch[KIND]))
        places = pc.add(as_array(batch[SEQUENCE]), changed.cast(pa.int64()))
        new = with_columns(batch, {KIND: kinds, SEQUENCE: places})
        both = pa.concat_tables([old, new], promote_options="default")
        return both.sort_by([(LSN, "ascending"), (SEQUENCE, "ascending")]).combine_chunks()
    return batch


def _as_new(name: str) -> str:
    return NEW + name.removeprefix(OLD) if name.startswith(OLD) and name != OLD else name


def operations(batch: pa.Table, names: Sequence[str]) -> pa.Array:
    """Each event by one of `names`, which are those of insert, update, delete and truncate."""
    return pa.array(names).take(pc.index_in(as_array(batch[KIND]), _KINDS))


def has_row(batch: pa.Table) -> pa.Array:
    """The mask of the inserts and the updates."""
    return pc.is_in(as_array(batch[KIND]), _KINDS[:2])


def commit_times(batch: pa.Table) -> pa.Array:
    """When each event's transaction was committed."""
    return pc.add(as_array(batch[TIME]), MICROSECONDS_TO_2000).cast(UTC)


def unknown_columns(batch: pa.Table, names: Sequence[str]) -> pa.Array:
    """For each event, the names of the columns whose value is not known; or null."""
    found = pa.nulls(batch.num_rows, pa.string())
    for name in (name for name in names if UNSENT + name in batch.column_names):
        more = pc.coalesce(concat(found, f", {name}"), name)
        found = pc.if_else(as_array(batch[UNSENT + name]).fill_null(False), more, found)
    return found


def netted(batch: pa.Table, key: Sequence[str], *, versions: bool) -> Iterator[pa.Table]:
    """Parts in which no key repeats, and that have the effect of `batch`. A TRUNCATE is alone."""
    start = 0
    for at in [*pc.indices_nonzero(pc.equal(as_array(batch[KIND]), TRUNCATE)).to_pylist(), None]:
        if (part := batch[start:at]).num_rows:
            yield from _last_of_each(part, key, versions) if key else [part]
        if at is not None:
            yield batch[at : (start := at + 1)]


def _last_of_each(part: pa.Table, key: Sequence[str], versions: bool) -> Iterator[pa.Table]:
    keys = concat(*(column(part, NEW + name) for name in key), separator="\0")
    ids = keys.dictionary_encode(null_encoding="encode").indices
    groups = pa.table({"key": ids, LSN: part[LSN], "row": pa.arange(0, len(part))})
    grouped = groups.group_by(["key", LSN] if versions else ["key"], use_threads=False)
    last = as_array(grouped.aggregate([("row", "last")])["row_last"]).sort()
    if len(last) < len(part):
        part, ids = part.take(last), ids.take(last)
    if not versions:
        yield part
        return
    turns = pc.subtract(*(pc.rank(ids, tiebreaker=tie) for tie in ("first", "min")))
    part, start = part.take(pc.sort_indices(turns)), 0
    for count in pc.value_counts(turns.sort()).field("counts").to_pylist():
        yield part.slice(start, count)
        start += count
