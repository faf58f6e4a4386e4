version: 2
datasets:
  out: {type: file, path: copy.parquet}
  in: {type: sql, connection_url_env: DB_URL, table_name: orders}
flows: {a: [read: in, write: out]}
