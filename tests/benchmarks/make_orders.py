"""The benchmark data: made-up orders, the same for the same number of rows."""

import duckdb

ORDERS = """
select i as order_id,
       (hash(i) % 200000)::bigint as customer_id,
       ['EU', 'US', 'APAC', 'LATAM', 'MEA'][1 + (hash(i + 1) % 5)::int] as region,
       'user' || (hash(i + 2) % 1000000) || '@example.com' as email,
       (1 + hash(i + 3) % 20)::bigint as quantity,
       (hash(i + 4) % 100000) / 100.0 as price,
       timestamp '2026-01-01' + to_seconds((hash(i + 5) % 31000000)::bigint) as ordered_at,
       case when hash(i + 6) % 10 > 0
            then 'note, ' || substr(md5(i::text), 1, (8 + hash(i + 7) % 24)::int) end as note
from range($rows) r(i)
"""


def make_orders(rows, folder, suffixes):
    """Write `orders.SUFFIX` into `folder`, unless it is there already."""
    for suffix in suffixes:
        if not (file := folder / f"orders.{suffix}").exists():
            with duckdb.connect() as db:
                db.execute("set enable_progress_bar = false")
                db.execute(f"copy ({ORDERS}) to $file", {"rows": rows, "file": str(file)})
