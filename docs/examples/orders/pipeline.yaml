# Version 1 paths start from the working directory: run this from the top of the repository.
version: 1

source:
  type: file
  path: orders.csv
  format: csv
  storage: {type: local, base_path: docs/examples/orders}

processors:
  - type: filter_rows
    column: quantity
    operator: ">="
    value: 5
  - type: select_columns
    columns: [order_id, zip, quantity]

sink:
  type: file
  path: large_orders.parquet
  format: parquet
  storage: {type: local, base_path: docs/examples/orders}
