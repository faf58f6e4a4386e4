version: 2
datasets:
  in: {type: file, path: orders.parquet}
  out: {type: sql, connection_url_env: WAREHOUSE_URL, schema: raw, table_name: orders_0, mode: upsert, key: order_id}
flows: {a: [read: in, write: out]}
