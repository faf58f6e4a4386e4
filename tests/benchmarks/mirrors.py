"""Two PostgreSQL databases to mirror, which the tools find in SHOP_URL and WAREHOUSE_URL."""

import io
import os
from contextlib import closing, contextmanager, nullcontext

import sqlalchemy as sa
from pyarrow import csv, parquet

from tests.benchmarks.databases import COLUMNS, TOTALS
from tests.support import servers

DEFINITION = COLUMNS.format(timestamp="TIMESTAMP") + ", PRIMARY KEY (order_id)"


class Mirror:
    def __init__(self, source, target, tables):
        self.source, self.target = (
            sa.create_engine(url, poolclass=sa.NullPool) for url in (source, target)
        )
        self._names = [f"orders_{number}" for number in range(tables)]

    def fill(self, file):
        """Give each table of the source the rows of `file`."""
        first, *others = self._names
        servers.execute(
            self.source, *(f"CREATE TABLE {name} ({DEFINITION})" for name in self._names)
        )
        csv.write_csv(parquet.read_table(file), text := io.BytesIO())
        with closing(self.source.raw_connection()) as db:
            with db.cursor().copy(f"COPY {first} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(text.getvalue())
            db.commit()
        copies = (f"INSERT INTO {name} TABLE {first}" for name in others)
        servers.execute(self.source, *copies, "ANALYZE")

    def reset(self):
        """Leave the target with an empty schema `raw`."""
        drop = "DROP SCHEMA IF EXISTS raw CASCADE"
        servers.execute(self.target, drop, "CREATE SCHEMA raw", "CHECKPOINT")

    def require_the_rows_of(self, file, tool):
        expected = servers.execute(self.source, TOTALS.replace("orders", self._names[0]))
        for name in self._names:
            if servers.execute(self.target, TOTALS.replace("orders", f"raw.{name}")) != expected:
                raise SystemExit(f"{tool} did not load the rows of {file.name} into {name}")


class HalfLoaded:
    """A target that has every other row of the source, with other values."""

    def __init__(self, mirror):
        self._mirror, self.require_the_rows_of = mirror, mirror.require_the_rows_of

    def reset(self):
        self._mirror.reset()
        target = self._mirror.target
        servers.execute(target, f"CREATE TABLE raw.orders_0 ({DEFINITION})")
        with (
            closing(self._mirror.source.raw_connection()) as db,
            closing(target.raw_connection()) as to,
        ):
            with (
                db.cursor().copy("COPY (TABLE halved) TO STDOUT") as rows,
                to.cursor().copy("COPY raw.orders_0 FROM STDIN") as copy,
            ):
                copy.write(b"".join(map(bytes, rows)))
            to.commit()
        servers.execute(target, "ANALYZE", "CHECKPOINT")


@contextmanager
def open_half_loaded(folder):
    with open_mirror(1, folder) as mirror:
        halved = "CREATE TABLE halved AS SELECT * FROM orders_0 WHERE order_id % 2 = 0"
        servers.execute(mirror.source, halved, "UPDATE halved SET quantity = 0")
        yield HalfLoaded(mirror)


@contextmanager
def open_mirror(tables, folder, on=None):
    with (
        nullcontext(on) if on else servers.postgres() as server,
        servers.scratch_database(server) as source,
        servers.scratch_database(server) as target,
    ):
        os.environ.update(SHOP_URL=source, WAREHOUSE_URL=target, DEFINITION=DEFINITION)
        (mirror := Mirror(source, target, tables)).fill(folder / "orders.parquet")
        yield mirror
