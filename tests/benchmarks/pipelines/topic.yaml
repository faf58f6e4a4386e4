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
  orders: {type: kafka, brokers_env: KAFKA_BROKERS, topic: orders, contract: Order}
  archive: {type: file, path: archive/, format: parquet, mode: append}
flows:
  main: [read: orders, write: archive]
