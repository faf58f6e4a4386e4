version: 2
datasets:
  shop:
    type: sql
    connection_url_env: SHOP_URL
    tables: ["*", "!audit_*"]
    cursor: updated_at
    per_table: {customers: {exclude_columns: [password_hash]}}
  warehouse: {type: sql, connection_url_env: WAREHOUSE_URL, table_name: "${table}", mode: mirror}
flows: {nightly: [read: shop, write: warehouse]}
