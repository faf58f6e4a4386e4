"""A PostgreSQL table whose log has a backlog, and a mirror of it as it was before."""

from contextlib import contextmanager

from tests.benchmarks.mirrors import DEFINITION, open_mirror
from tests.support import servers


class Backlog:
    """`reset`, take a snapshot, and `change`: half of the rows are updated, and half added."""

    def __init__(self, mirror, rows, per_transaction):
        self._mirror, self._rows, self._size = mirror, rows, min(per_transaction, rows)
        self.require_the_rows_of = mirror.require_the_rows_of
        self._run("ALTER TABLE orders_0 RENAME TO wanted")

    def reset(self):
        self._mirror.reset()
        self._run(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots",
            "DROP TABLE IF EXISTS orders_0",
            f"CREATE TABLE orders_0 ({DEFINITION})",
            "INSERT INTO orders_0 SELECT * FROM wanted WHERE order_id % 2 = 0",
            "UPDATE orders_0 SET quantity = 0",
        )

    def change(self):
        engine = self._mirror.source.execution_options(isolation_level="AUTOCOMMIT")
        servers.execute(
            engine,
            f"""DO $$ BEGIN FOR low IN 0..{self._rows - 1} BY {self._size} LOOP
                INSERT INTO orders_0
                SELECT * FROM wanted WHERE order_id >= low AND order_id < low + {self._size}
                ON CONFLICT (order_id) DO UPDATE SET quantity = excluded.quantity;
                COMMIT;
            END LOOP; END $$""",
            "VACUUM ANALYZE orders_0",
            "CHECKPOINT",
        )

    def _run(self, *statements):
        servers.execute(self._mirror.source, *statements)


@contextmanager
def open_backlog(rows, per_transaction, folder):
    with (
        servers.postgres_cluster(wal_level="logical") as cluster,
        open_mirror(1, folder, cluster.url) as mirror,
    ):
        yield Backlog(mirror, rows, per_transaction)
