"""Making an engine from a URL, with a default driver and connection timeouts."""

import socket
from importlib.util import find_spec
from typing import Any

import sqlalchemy as sa

CONNECT_SECONDS = 10

# For a URL with no driver: use the first one installed, or else the one that our extra installs.
_DRIVERS = {
    "postgresql": {"psycopg": "psycopg", "psycopg2": "psycopg2"},
    "mysql": {"pymysql": "pymysql", "mysqldb": "MySQLdb"},
    "mariadb": {"pymysql": "pymysql", "mysqldb": "MySQLdb"},
}
# The keepalives find a server that has vanished, in two minutes rather than two hours.
_KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10}
# A SQL_ASCII database would otherwise send bytes.
_LIBPQ = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8", **_KEEPALIVES}
_DEFAULTS: dict[str, dict[str, object]] = {
    # Behind a pool such as PgBouncer, a prepared statement would stay with another connection.
    "psycopg": _LIBPQ | {"prepare_threshold": None},
    "psycopg2": _LIBPQ,
    "pymysql": {"connect_timeout": CONNECT_SECONDS},
    "mysqldb": {"connect_timeout": CONNECT_SECONDS},
}


def create_engine(text: str) -> sa.Engine:
    """Make an engine for the URL `text`. Settings in the URL override the defaults."""
    url = sa.make_url(text.strip())
    backend, _, driver = url.drivername.partition("+")
    backend = "postgresql" if backend == "postgres" else backend
    if url.drivername == "duckdb":
        return sa.create_engine(url.set(drivername="duckdb+etlrelay"), max_overflow=-1)
    if backend not in _DRIVERS:
        in_a_file = backend == "sqlite" and url.database not in (None, "", ":memory:")
        pool = {"poolclass": sa.QueuePool, "max_overflow": -1} if in_a_file else {}
        return sa.create_engine(url, **pool)
    installed = (name for name, module in _DRIVERS[backend].items() if find_spec(module))
    driver = driver or next(installed, next(iter(_DRIVERS[backend])))
    settings = _DEFAULTS.get(driver, {})
    defaults = {key: value for key, value in settings.items() if key not in url.query}
    # Each source of a flow holds a connection, so a limit on their number could only deadlock.
    engine = sa.create_engine(
        url.set(drivername=f"{backend}+{driver}"), connect_args=defaults, max_overflow=-1
    )
    if driver == "pymysql" and "read_timeout" not in url.query:
        sa.event.listen(engine, "do_connect", _connect_within_timeout)
    return engine


def _connect_within_timeout(dialect: Any, _record: object, args: Any, options: Any) -> Any:
    """PyMySQL's connect timeout does not cover a server that accepts but never answers."""
    connection = dialect.connect(*args, **options, read_timeout=options["connect_timeout"])
    connection._read_timeout = None
    if hasattr(socket, "TCP_KEEPIDLE") and not connection.unix_socket:
        names = socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL
        for name, seconds in zip(names, _KEEPALIVES.values(), strict=True):
            connection._sock.setsockopt(socket.IPPROTO_TCP, name, seconds)
    return connection
