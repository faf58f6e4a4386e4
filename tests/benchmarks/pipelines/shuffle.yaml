version: 2
contracts:
  Order:
    order_id: int
    customer_id: int
    region: text
    email: text
    quantity: int
    price: float
    ordered_at: timestamp
    note: optional text
datasets:
  orders: {type: file, path: orders.part*.csv, contract: Order}
  customers: {type: file, path: customers/, format: parquet}
flows:
  main:
    - read: orders
    - aggregate:
        by: [customer_id, region]
        columns: {orders: count(*), items: sum(quantity), latest: max(ordered_at)}
    - write: customers
