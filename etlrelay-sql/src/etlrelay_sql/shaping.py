"""Whether a table can take some columns, and making one that can."""

from collections.abc import Iterator

import pyarrow as pa

from etlrelay.columns import common_type
from etlrelay.diagnostics import no_such, quoted, suggestion
from etlrelay.types import is_provisional, is_text, value_type
from etlrelay_arrow.modes import VALID_FROM, Mode
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.fitting import mismatch
from etlrelay_sql.tables import Column, Table


def new_columns(schema: pa.Schema, mode: Mode, dialect: Dialect) -> list[Column]:
    """New columns that hold the fields of `schema` exactly."""

    def declared(field: pa.Field) -> str:
        dtype = value_type(field.type)
        if is_provisional(field) and (pa.types.is_decimal(dtype) or pa.types.is_integer(dtype)):
            return dialect.declaration_with_room(dtype)
        return dialect.declaration(dtype, len(mode.key) * (field.name in mode.key))

    return [Column(field.name, declared(field)) for field in schema]


def primary_key(mode: Mode) -> list[str]:
    """The primary key of a new table."""
    return [*mode.key, VALID_FROM] if mode.name == "scd2" else list(mode.key)


def overlong(names: list[str], dialect: Dialect) -> Iterator[str]:
    """A message for each name that the database would truncate."""
    most = dialect.longest_name
    for name in names:
        if most is not None and len(name.encode()) > most:
            yield f"the name {quoted(name)} is longer than the database's limit of {most} bytes"


def case_twins(names: list[str], dialect: Dialect) -> Iterator[str]:
    """A message for each column whose name the database would take for another's."""
    first: dict[str, str] = {}
    folds = dialect.connection.dialect.name in ("sqlite", "duckdb", "mysql", "mariadb")
    for name in names if folds else ():
        if name.isascii() and (twin := first.setdefault(name.lower(), name)) != name:
            yield f"the database takes {quoted(twin)} and {quoted(name)} for one column; rename one"


def refusals_of_new_table(name: str, schema: str | None, dialect: Dialect) -> Iterator[str]:
    """Why a table that is missing should not be made."""
    if schema is not None and schema not in (schemas := dialect.schemas()):
        missing = no_such("schema", schema, schemas, "this account finds no")
        yield f"{missing}; a load creates tables, but not schemas"
    elif twins := [t for t in dialect.table_names(schema) if t.casefold() == name.casefold()]:
        yield f"there is no table {quoted(name)}; did you mean {quoted(twins[0])}?"
    elif schema is None and "." in name:
        otherwise = "To create one with a dot in its name, give a schema too"
        yield f"there is no table {quoted(name)}{schema_hint(name)}. {otherwise}"


def schema_hint(name: str) -> str:
    """Advice for a table name that seems to start with a schema; otherwise an empty string."""
    schema, dot, table = name.partition(".")
    return f"; write schema: {schema} and table_name: {table}" if dot else ""


def refusals(table: Table, schema: pa.Schema, mode: Mode, dialect: Dialect) -> Iterator[str]:
    """Why rows with these columns cannot go into `table`."""
    if not table.transactional:
        engine = "the table's engine" if table.plain else "the engine of a table under this view"
        yield f"{engine} cannot roll back; change it with ALTER TABLE ... ENGINE = InnoDB"
    yield from mode.left_stale(schema, list(table.by_name))
    folded = {name.casefold() for name in table.by_name}
    for field in schema:
        if (column := table.by_name.get(field.name)) is not None:
            blank = is_provisional(field) and is_text(field.type)
            grows = mode.widens_columns and column.parts and common_type(column.type, field.type)
            dtype = pa.null() if blank or grows else field.type
            yield from filter(None, [mismatch(column, dtype, dialect)])
            if column.generated:
                yield f"the table computes {quoted(field.name)}; leave it out with select_columns"
        elif field.name.casefold() in folded or not mode.adds_columns:
            fix = suggestion(field.name, table.by_name) or "; to add it, set new_columns: add"
            yield f"the table has an unknown column {quoted(field.name)}{fix}"
    for name in mode.history.names:
        if name not in table.by_name or not pa.types.is_timestamp(table.by_name[name].type):
            yield f"scd2 needs a timestamp column {quoted(name)}; add it, or use a new table"
        elif table.by_name[name].changes_on_update:
            yield f"{quoted(name)} has ON UPDATE, which would rewrite the history; drop that clause"
    if mode.name == "scd2" and set() < set(dialect.primary_key(table)) <= set(mode.key):
        yield f"the primary key allows only one version of a row; add {VALID_FROM} to it"
    # An upsert might only update rows. If it does insert, the database refuses those rows.
    for column in table.columns if mode.name != "upsert" else ():
        if column.required and column.name not in (*schema.names, *mode.history.names):
            yield f"the table requires column {quoted(column.name)}, which has no default"
