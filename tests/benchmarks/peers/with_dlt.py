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

    destination = dlt.destinations.filesystem(Path("loaded").absolute().as_uri())
    pipeline = dlt.pipeline(
        "bench", ".dlt_work_dlt", destination=destination, dataset_name="orders"
    )
    dlt.config["load.delete_completed_jobs"] = True
    pipeline.run(large(), loader_file_format="parquet")


{"filter": filter_orders}[sys.argv[1]]()
