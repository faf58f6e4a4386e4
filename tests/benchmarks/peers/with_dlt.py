import os
import sys
from pathlib import Path

import dlt
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv


def filter_orders():
    # Arrow batches are dlt's fast path: it writes them to Parquet without normalizing rows.
    @dlt.resource(name="large")
    def large():
        for batch in csv.open_csv("orders.csv", csv.ReadOptions(block_size=8 << 20)):
            yield pa.table(batch).filter(pc.field("quantity") >= 5)

    _to_files(large())


def to_table():
    from pyarrow import parquet
    from sqlalchemy import make_url

    url = make_url(os.environ["DB_URL"])
    if url.get_backend_name() == "postgresql":
        # dlt insists on a password, though the throw-away server asks for none.
        plain = url.set(drivername="postgresql", password=url.password or "none").render_as_string(
            hide_password=False
        )
        destination, dataset = dlt.destinations.postgres(plain, create_indexes=False), "public"
    else:
        destination = dlt.destinations.sqlalchemy(os.environ["DB_URL"])
        dataset = "main" if url.get_backend_name() == "sqlite" else url.database
    # Parquet goes in through ADBC where dlt has a driver, which is its fastest way.
    batches = parquet.ParquetFile("orders.parquet").iter_batches()
    pipeline = dlt.pipeline("bench", ".dlt_work_dlt", destination=destination, dataset_name=dataset)
    pipeline.run(batches, table_name="orders", loader_file_format="parquet")


def from_table():
    from dlt.sources.sql_database import sql_table

    table = sql_table(
        os.environ["DB_URL"].replace("+psycopg", "+psycopg2"), "orders", backend="connectorx"
    )
    _to_files(table)


def mirror():
    from dlt.sources.sql_database import sql_database
    from sqlalchemy import make_url

    source = sql_database(
        os.environ["SHOP_URL"].replace("+psycopg", "+psycopg2"), backend="pyarrow"
    )
    url = make_url(os.environ["WAREHOUSE_URL"])
    url = url.set(drivername="postgresql", password=url.password or "none")
    destination = dlt.destinations.postgres(url.render_as_string(False), create_indexes=False)
    pipeline = dlt.pipeline("bench", ".dlt_work_dlt", destination=destination, dataset_name="raw")
    pipeline.run(source, loader_file_format="csv")


def api():
    from dlt.sources.rest_api import rest_api_source

    client = {"base_url": os.environ["API_URL"], "paginator": "header_link"}
    orders = {"name": "orders", "endpoint": {"path": "orders", "data_selector": "data"}}
    destination = dlt.destinations.duckdb(os.environ["DB_URL"].partition(":///")[2])
    pipeline = dlt.pipeline("api", ".dlt_work_dlt", destination=destination, dataset_name="main")
    source = rest_api_source({"client": client, "resources": [orders]})
    pipeline.run(source, loader_file_format="parquet")


def _to_files(resource):
    destination = dlt.destinations.filesystem(Path("loaded").absolute().as_uri())
    pipeline = dlt.pipeline(
        "bench", ".dlt_work_dlt", destination=destination, dataset_name="orders"
    )
    dlt.config["load.delete_completed_jobs"] = True
    pipeline.run(resource, loader_file_format="parquet")


JOBS = {"filter": filter_orders, "to": to_table, "from": from_table, "mirror": mirror, "api": api}
JOBS[sys.argv[1]]()
