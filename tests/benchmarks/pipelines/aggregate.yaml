version: 2
datasets:
  orders: {type: file, path: orders.parquet}
  customers: {type: file, path: customers.parquet}
flows:
  main:
    - read: orders
    - aggregate: {by: [customer_id], columns: {orders: count(*), total: sum(price)}}
    - write: customers
