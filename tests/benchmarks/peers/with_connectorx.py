import os

import connectorx
from pyarrow import parquet

url = os.environ["DB_URL"].replace("+psycopg", "")
orders = connectorx.read_sql(url, "SELECT * FROM orders", return_type="arrow")
parquet.write_table(orders, "copy.parquet")
