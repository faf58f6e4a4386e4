version: 1
source: {type: sql, connection_url_env: DB_URL, query: SELECT * FROM orders}
processors: []
sink: {type: file, path: copy.parquet, format: parquet, storage: {type: local}}
