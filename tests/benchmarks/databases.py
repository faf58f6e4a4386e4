"""The database of a job, on a throw-away server. The tools find it in DB_URL."""

import os
from contextlib import ExitStack, contextmanager

import duckdb
import sqlalchemy as sa

from tests.support import servers

COLUMNS = """order_id BIGINT, customer_id BIGINT, region TEXT, email TEXT, quantity BIGINT,
             price DOUBLE PRECISION, ordered_at {timestamp}, note TEXT"""
TOTALS = """
    SELECT count(*), sum(order_id), sum(customer_id), sum(length(region)), sum(length(email)),
           sum(quantity), sum(round(price * 100)), count(DISTINCT ordered_at), sum(length(note))
    FROM orders
"""


class Database:
    def __init__(self, url):
        self._engine = sa.create_engine(url, poolclass=sa.NullPool)

    def reset(self):
        """Leave only an empty table `orders`."""
        name = self._engine.name
        columns = COLUMNS.format(timestamp="DATETIME(6)" if name == "mysql" else "TIMESTAMP")
        tables = sa.inspect(self._engine).get_table_names()
        servers.execute(
            self._engine,
            *(f"DROP TABLE {table}" for table in tables),
            f"CREATE TABLE orders ({columns})",
            *["CHECKPOINT"] * (name == "postgresql"),
        )

    def require_the_rows_of(self, file, tool):
        with duckdb.connect() as db:
            db.read_parquet(str(file)).create_view("orders")
            expected = db.sql(TOTALS).fetchall()
        if servers.execute(self._engine, TOTALS) != expected:
            raise SystemExit(f"{tool} did not load the rows of {file.name}")


class DuckDbFile:
    """As `Database`, through DuckDB's own client."""

    def __init__(self, file):
        self._file = file

    def reset(self):
        self._file.unlink(missing_ok=True)
        with duckdb.connect(self._file) as db:
            db.execute(f"CREATE TABLE orders ({COLUMNS.format(timestamp='TIMESTAMP')})")

    def require_the_rows_of(self, file, tool):
        with duckdb.connect(self._file) as db:
            given = f"FROM '{file}'"
            differing = (
                f"({given} EXCEPT ALL FROM orders) UNION ALL (FROM orders EXCEPT ALL {given})"
            )
            if db.sql(differing).limit(1).fetchall():
                raise SystemExit(f"{tool} did not load the rows of {file.name}")


@contextmanager
def open_database(kind, folder):
    if kind is None:
        yield None
        return
    with ExitStack() as stack:
        url = f"{kind}:///{folder / f'bench.{kind}'}"
        if kind not in servers.EMBEDDED:
            server = stack.enter_context(
                servers.new_mysql() if kind == "mysql" else getattr(servers, kind)()
            )
            url = stack.enter_context(servers.scratch_database(server))
        os.environ["DB_URL"] = url
        yield DuckDbFile(folder / "bench.duckdb") if kind == "duckdb" else Database(url)
