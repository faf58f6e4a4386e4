"""A local API of nested orders, and the DuckDB file that it is loaded into."""

import json
import os
from contextlib import contextmanager

import duckdb

from tests.support.apis import Api, Reply, serving

PAGE = 1000


def _order(n):
    customer = {"name": f"Customer {n % 5000}", "address": {"city": f"City {n % 97}", "zip": n % 9}}
    items = [
        {"sku": f"S{(n + k) % 900}", "quantity": k + 1, "price": k + 0.25} for k in range(n % 5)
    ]
    return {"id": n, "status": "paid", "total": n % 999 + 0.5, "customer": customer, "items": items}


class Target:
    def __init__(self, file, rows):
        self._file, self._rows = file, rows

    def reset(self):
        self._file.unlink(missing_ok=True)

    def require_the_rows_of(self, _, tool):
        query = """
            SELECT count(*), sum(id), count(customer__address__city),
                   (SELECT count(*) FROM orders__items)
            FROM orders
        """
        ids = range(self._rows)
        with duckdb.connect(self._file) as db:
            if db.sql(query).fetchall() != [
                (len(ids), sum(ids), len(ids), sum(n % 5 for n in ids))
            ]:
                raise SystemExit(f"{tool} did not load the API's orders")


@contextmanager
def open_api(rows, folder):
    starts = range(0, rows, PAGE)
    orders = (list(map(_order, range(start, min(start + PAGE, rows)))) for start in starts)
    pages = [json.dumps({"data": page}).encode() for page in orders]

    def answer(asked):
        number = int(asked.query.get("page", 0))
        link = {"Link": f'<{api.url}/orders?page={number + 1}>; rel="next"'}
        return Reply(pages[number], headers=link if number + 1 < len(pages) else {})

    with serving(Api()) as api:
        api.answer, file = answer, folder / "bench.duckdb"
        os.environ.update(API_URL=api.url, DB_URL=f"duckdb:///{file}")
        yield Target(file, rows)
