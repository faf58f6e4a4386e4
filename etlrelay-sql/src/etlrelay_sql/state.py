"""The table `_etlrelay_state`: what has to commit together with the rows.

A journal cannot tell whether a commit went through before a crash. A marker in here can; it is
deleted once the run is over. The positions of sources stay, beside the rows that they led to.

In format version 1 a marker has no value, and positions have no identity.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from etlrelay.plugins import Publication
from etlrelay_sql.dialects import dialect_for
from etlrelay_sql.errors import is_embedded
from etlrelay_sql.tables import Table

FORMAT_VERSION = 2
NAME = "_etlrelay_state"

_PIECE = 60_000
"""MariaDB's TEXT holds little more, so a longer value takes several rows."""


class StateTable:
    """What the state table of `schema` holds about `table`."""

    def __init__(self, connection: sa.Connection, schema: str | None, table: str) -> None:
        self._connection = connection
        self._subject = _hashed(table.lower() if is_embedded(connection.engine) else table)
        self._table = _definition(schema)

    def exists(self) -> bool:
        """Whether the state table exists; OSError if it does but this run cannot use it."""
        if (usable := dialect_for(self._connection).usable(NAME, self._table.schema)) is None:
            return False
        if not usable:
            raise OSError(
                f"this account may not use {NAME}, which the loads of a schema share; have its "
                f"owner run: GRANT SELECT, INSERT, UPDATE, DELETE ON {NAME} TO the account"
            )
        return True

    def create(self) -> None:
        if not self.exists():
            self._table.create(self._connection)
            dialect_for(self._connection).share(Table(NAME, self._table.schema, ()))

    def mark(self, publication: Publication) -> None:
        """Add the marker; IntegrityError if it has been committed."""
        self._insert(self._marker(publication), publication.pipeline, None)

    def annotate(self, publication: Publication) -> None:
        """Put the publication's journal in its marker."""
        self.unmark(publication)
        value = json.dumps(publication.journal)
        self._insert(self._marker(publication), publication.pipeline, value)

    def marked(self) -> list[Publication]:
        """The publications that have a marker."""
        columns = self._table.c
        query = sa.select(columns.name, columns.pipeline, columns.value, columns.format_version)
        query = query.where(columns.name.like(f"published:%:{self._subject}"))
        rows = self._connection.execute(query.order_by(columns.name)).all()
        _require_known(row[3] for row in rows)
        return [
            Publication(name.split(":")[1], pipeline, journal=json.loads(value or "{}"))
            for name, pipeline, value, _ in rows
        ]

    def unmark(self, publication: Publication) -> None:
        self._delete(self._marker(publication))

    def _marker(self, publication: Publication) -> str:
        return f"published:{publication.id}:{self._subject}"

    def positions(self, pipeline: str, *, lock: bool = False) -> dict[str, Any]:
        """Where the sources stood when `pipeline` last wrote to the table."""
        columns, rows = self._table.c, list[Any]()
        for name in self._names(pipeline):
            query = sa.select(columns.format_version, columns.value).where(columns.name == name)
            rows += self._connection.execute(query.with_for_update() if lock else query)
        _require_known(row[0] for row in rows)
        return dict(json.loads("".join(row[1] for row in rows) or "{}"))

    def pipelines(self) -> list[str]:
        columns = self._table.c
        query = sa.select(columns.pipeline).where(columns.name.like(self._prefix(None) + "%"))
        return sorted(set(self._connection.scalars(query)))

    def store(self, pipeline: str, positions: Mapping[str, Any]) -> None:
        self.forget(pipeline)
        text = json.dumps(positions)
        for index, start in enumerate(range(0, len(text), _PIECE)):
            name = f"{self._prefix(pipeline)}{index:06}"
            self._insert(name, pipeline, text[start : start + _PIECE])

    def forget(self, pipeline: str | None = None) -> None:
        """Delete the positions of one pipeline, or of all."""
        for name in self._names(pipeline):
            self._delete(name)

    def _names(self, pipeline: str | None) -> Sequence[str]:
        """Callers lock rows by name, since a range lock in MariaDB waits for every run's marker."""
        name = self._table.c.name
        query = sa.select(name).where(name.like(self._prefix(pipeline) + "%")).order_by(name)
        return self._connection.scalars(query).all()

    def _delete(self, name: str) -> None:
        self._connection.execute(self._table.delete().where(self._table.c.name == name))

    def _insert(self, name: str, pipeline: str, value: str | None) -> None:
        row = {"name": name, "pipeline": pipeline, "format_version": FORMAT_VERSION, "value": value}
        self._connection.execute(self._table.insert(), row)

    def _prefix(self, pipeline: str | None) -> str:
        return f"positions:{self._subject}:" + ("" if pipeline is None else f"{_hashed(pipeline)}:")


def _require_known(versions: Iterable[int]) -> None:
    if (version := max(versions, default=0)) > FORMAT_VERSION:
        raise ValueError(f"{NAME} has format version {version}, from a later ETLRelay; upgrade")


def _hashed(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]


@cache
def _definition(schema: str | None) -> sa.Table:
    """One object for each schema, or SQLAlchemy would compile every statement anew."""
    return sa.Table(
        NAME,
        sa.MetaData(),
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("pipeline", sa.Text, nullable=False),
        sa.Column("format_version", sa.Integer, nullable=False),
        sa.Column("value", sa.Text),
        schema=schema,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
    )
