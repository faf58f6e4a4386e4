"""Which database a connection has reached, whatever its address and account.

Every fact is hashed, since some come from the URL.
"""

import hashlib
import json
import re
from pathlib import Path

import sqlalchemy as sa

from etlrelay.plugins import Identity
from etlrelay_sql.dialects import Dialect

_POSTGRES_SCHEMA = sa.text("""
    SELECT COALESCE(
        (SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
         WHERE c.oid = to_regclass(quote_ident(:table))),
        current_schema())
""")
_FILES = {
    "sqlite": "PRAGMA database_list",
    "duckdb": "SELECT path FROM duckdb_databases() WHERE database_name = current_database()",
}
_MYSQL_VARIABLES = sa.text("""
    SHOW GLOBAL VARIABLES WHERE Variable_name IN (
        'hostname', 'datadir', 'server_id', 'server_uid', 'gtid_slave_pos')
""")


def hashed(*facts: object) -> str:
    """A short hash that is the same in every release."""
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def system_of(connection: sa.Connection) -> Identity:
    """The identity of the database, with no `name`."""
    url = connection.engine.url
    address = url.host, url.port, url.query.get("host"), url.query.get("unix_socket")
    match connection.dialect.name:
        case "sqlite" | "duckdb" as kind:
            file = connection.exec_driver_sql(_FILES[kind]).all()[0][-1] or ""
            path = file and str(Path(file).resolve())
            return Identity(hashed(path), path=path)
        case "postgresql":
            return _postgres(connection, address)
        case "mysql" | "mariadb":
            return _mariadb(connection, address)
    return Identity(hashed(address, url.database))


def location_of(dialect: Dialect, schema: str | None, table: str) -> str:
    """Equal for one table of a running server, whatever the address and the account."""
    connection = dialect.connection
    if "etlrelay_server" not in connection.info:  # It lasts as long as the connection.
        if connection.dialect.name == "postgresql":  # A clone has the same system identifier.
            query = "SELECT extract(epoch FROM pg_postmaster_start_time()), current_database()"
            server = str(connection.exec_driver_sql(query).one())
        else:
            server = system_of(connection).system
        connection.info["etlrelay_server"] = server, dialect.folds_names()
    server, folds = connection.info["etlrelay_server"]
    names = schema or connection.dialect.default_schema_name or "", table
    return hashed(server, *(name.lower() if folds else name for name in names))


def schema_of(connection: sa.Connection, table: str | None) -> str | None:
    """The schema in which this account finds `table`, or with None the tables of a query."""
    if connection.dialect.name == "postgresql":
        schema: str | None = connection.scalar(_POSTGRES_SCHEMA, {"table": table})
        return schema
    return connection.dialect.default_schema_name


def _postgres(connection: sa.Connection, address: object) -> Identity:
    """A standby has the system identifier of its primary, and the same number for each database."""
    query = "SELECT oid FROM pg_database WHERE datname = current_database()"
    database = int(connection.exec_driver_sql(query).scalar_one())
    place = [hashed(address, database)]
    try:
        with connection.begin_nested():
            query = "SELECT system_identifier FROM pg_control_system()"
            cluster = int(connection.exec_driver_sql(query).scalar_one())
    except (sa.exc.ProgrammingError, sa.exc.NotSupportedError):  # A host may withhold it.
        return Identity(place[0], aliases=place, succeeds=place)
    return Identity(hashed(cluster, database), aliases=place)


def _mariadb(connection: sa.Connection, address: object) -> Identity:
    """A replica shares no identifier with its primary, but knows whose changes it has applied."""
    facts = {name: value for name, value in connection.execute(_MYSQL_VARIABLES).all()}  # noqa: C416
    home = facts["hostname"], facts["datadir"]
    places = [hashed(address), hashed(home)]
    primaries = re.findall(r"\d+-(\d+)-\d+", facts.get("gtid_slave_pos", ""))
    return Identity(
        hashed(home, facts.get("server_uid")),
        aliases=[*places, hashed(facts["server_id"])],
        succeeds=[*places, *map(hashed, primaries)],
    )
