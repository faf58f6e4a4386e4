import os
import re

import connectorx
from pyarrow import parquet

url = re.sub(r"\+\w+", "", os.environ["DB_URL"], count=1)
orders = connectorx.read_sql(url, "SELECT * FROM orders", return_type="arrow")
parquet.write_table(orders, "copy.parquet")
