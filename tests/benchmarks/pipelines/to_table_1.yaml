version: 1
source: {type: file, path: orders.parquet, format: parquet, storage: {type: local}}
processors: []
sink: {type: sql, connection_url_env: DB_URL, table_name: orders}
