version: 2
datasets:
  in: {type: file, path: orders.parquet}
  out: {type: sql, connection_url_env: DB_URL, table_name: orders}
flows: {a: [read: in, write: out]}
