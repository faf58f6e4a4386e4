"""Slots and publications that a pipeline may have left behind."""

from collections.abc import Collection, Iterator, Sequence

import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay_sql.cdc.publication import signed_for
from etlrelay_sql.dialects import Dialect

_SLOTS = sa.text("""
    SELECT slot_name FROM pg_replication_slots
    WHERE (starts_with(slot_name, :family) OR slot_name = ANY (CAST(:former AS text[])))
      AND slot_name <> :slot AND NOT active AND database = current_database() ORDER BY 1
""")


def find(
    dialect: Dialect, family: str, former: Collection[str], slot: str, publication: str
) -> Iterator[str]:
    """Warnings of `former` slots, those of the `family`, and the slot's old publications."""
    names = {"family": family, "former": list(former), "slot": slot}
    for other in dialect.connection.scalars(_SLOTS, names).all():
        maybe = "another copy of this pipeline, or this one with other settings, has made a slot"
        yield f"{maybe}: {in_words(other, signed_for(dialect, other))}"
    for other in (name for name in signed_for(dialect, slot) if name != publication):
        yield f"the publication {quoted(other)} is no longer used; run: {_dropping(other)}"


def in_words(slot: str, publications: Sequence[str]) -> str:
    """What the slot does, and how to be rid of it and of `publications`."""
    fix = "; ".join([f"SELECT pg_drop_replication_slot('{slot}')", *map(_dropping, publications)])
    return f"{quoted(slot)} holds the log back; if no job will read it again, run: {fix}"


def _dropping(publication: str) -> str:
    return 'DROP PUBLICATION "' + publication.replace('"', '""') + '"'
