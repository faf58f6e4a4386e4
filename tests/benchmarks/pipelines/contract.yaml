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
  orders: {type: file, path: orders.csv, contract: Order}
  large: {type: file, path: large.parquet}
flows:
  main:
    - read: orders
    - filter_rows: {column: quantity, operator: ">=", value: 5}
    - write: large
