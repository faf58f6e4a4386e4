version: 1
source: {type: file, path: orders.csv, format: csv, storage: {type: local}}
processors:
  - {type: filter_rows, column: quantity, operator: ">=", value: 5}
sink: {type: file, path: large.parquet, format: parquet, storage: {type: local}}
