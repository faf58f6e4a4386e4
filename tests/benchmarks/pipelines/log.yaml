version: 2
datasets:
  shop: {type: sql, connection_url_env: SHOP_URL, table_name: orders_0, cdc: true}
  warehouse: {type: sql, connection_url_env: WAREHOUSE_URL, schema: raw, table_name: orders_0, mode: mirror}
flows:
  live: [read: shop, write: warehouse]
