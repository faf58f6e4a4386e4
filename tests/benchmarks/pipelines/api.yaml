version: 2
datasets:
  api: {type: http, base_url_env: API_URL, path: /orders, records: data, paginate: link}
  orders: {type: sql, connection_url_env: DB_URL, table_name: orders}
  items: {type: sql, connection_url_env: DB_URL, table_name: orders__items}
flows:
  orders: [read: api, select_columns: [id, status, total, customer], flatten: true, write: orders]
  items:
    - read: api
    - select_columns: [id, items]
    - explode: {column: items, keep_empty: false}
    - flatten: true
    - write: items
