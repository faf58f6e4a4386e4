version: 2
datasets:
  shop: {type: sql, connection_url_env: SHOP_URL, tables: ["*"]}
  warehouse: {type: sql, connection_url_env: WAREHOUSE_URL, schema: raw, table_name: "${table}", mode: mirror}
flows:
  nightly: [read: shop, write: warehouse]
