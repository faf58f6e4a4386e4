"""Rows that workers stage, each in a table of its own, for the run's transaction to copy."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.plugins import Violation, WriteRequest
from etlrelay_arrow.modes import Mode
from etlrelay_sql import shaping
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.fitting import fit
from etlrelay_sql.refusing import REFUSED, good_rows, load_what_fits
from etlrelay_sql.retries import retrying
from etlrelay_sql.tables import Column, Table
from etlrelay_sql.transaction import connect


@dataclass(frozen=True)
class Pieces:
    """The piece tables of one publication for the table `target`, in the same schema."""

    engine: sa.Engine
    schema: str | None
    target: str
    publication: str

    @property
    def _start(self) -> str:
        digest = hashlib.sha256(f"{self.publication} {self.target}".encode()).hexdigest()
        return f"_etlrelay_piece_{digest[:16]}_"

    def new(self, columns: Sequence[Column]) -> Table:
        """A table with a name that no other attempt has."""
        return Table(self._start + secrets.token_hex(8), self.schema, columns)

    def are_allowed(self) -> bool:
        """Whether this account can create and drop a piece table."""
        try:
            with self.engine.begin() as connection:
                dialect = dialect_for(connection)
                dialect.create_piece(self.new([Column("n", "int")]), None, ())
                self.drop(dialect)
        except sa.exc.DBAPIError:
            return False
        return True

    def copy(
        self, name: str, table: Table, names: Sequence[str], dialect: Dialect
    ) -> tuple[int, int]:
        """Copy the piece `name` into `table`. Returns the rows inserted and the rows offered."""
        if (piece := dialect.describe(name, self.schema)) is None:
            raise ValueError("a worker's rows are not there; its URL must name the same database")
        done = dialect.insert_from(table, names, sa.select(*(piece.c[col] for col in names)))
        return done, dialect.count(piece.sql) if table.may_skip else done

    def drop(self, dialect: Dialect) -> None:
        """Drop all the piece tables."""
        if dialect.stages_pieces:
            for name in sa.inspect(dialect.connection).get_table_names(self.schema):
                if name.startswith(self._start):
                    dialect.limit_waiting()
                    dialect.run(f"DROP TABLE {dialect.quote(self.schema, name)}")


class TablePiece:
    """A worker's table. It has the target's column types, so copying it changes no value."""

    def __init__(self, pieces: Pieces, mode: Mode, retries: int) -> None:
        self._pieces, self._mode = pieces, mode
        self._dialect = retrying(lambda: connect(pieces.engine), retries)
        self._table: Table | None = None

    def begin(self, request: WriteRequest) -> None:
        """The table is not created until the first row arrives."""
        self._request, self._slice = request, self._mode.slice(request.schema)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """The target's constraints are checked only when the piece is copied."""
        if not table.num_rows:
            return ()
        self._table = piece = self._table or self._create()
        rows, unfit = fit(piece, table, self._dialect)
        violations = [*self._mode.violations(table, self._slice), *unfit]
        load, good = partial(self._dialect.insert, piece), good_rows(rows, violations)
        refused = load_what_fits(load, rows, good, self._dialect, go_on=False)
        if self._request.sensitive:
            refused = [replace(violation, message=REFUSED) for violation in refused]
        return [*violations, *refused]

    def receipt(self) -> str | None:
        """Commit, and return the table's name; or None if no row needed a table."""
        self._dialect.connection.commit()
        return self._table.name if self._table else None

    def close(self) -> None:
        """Discard the connection, so that its settings do not go back to the pool."""
        self._dialect.connection.invalidate()
        self._dialect.connection.close()

    def _create(self) -> Table:
        dialect, schema = self._dialect, self._request.schema
        target = dialect.describe(self._pieces.target, self._pieces.schema)
        if target and (unfit := list(shaping.refusals(target, schema, self._mode, dialect))):
            raise ValueError(unfit[0])
        known = target.by_name if target else {}
        missing = pa.schema(field for field in schema if field.name not in known)
        piece = self._pieces.new(shaping.new_columns(missing, self._mode, dialect))
        dialect.create_piece(piece, target, [name for name in schema.names if name in known])
        made = dialect.describe(piece.name, piece.schema)
        assert made is not None
        return replace(made, columns=[known.get(column.name, column) for column in made.columns])
