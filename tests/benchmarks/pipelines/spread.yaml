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
  valid: {type: file, path: valid/, format: parquet}
  rejected: {type: file, path: rejected/, format: parquet}
  metrics: {type: file, path: metrics.jsonl}
flows:
  main:
    - read: orders
    - derive:
        email: lower(email)
        total: quantity * price
    - id: checked
      validate:
        rules:
          - {code: TOO_FEW, require: quantity > 2, reason: below the minimum}
          - {code: NEGATIVE, require: total >= 0, reason: not a sale}
    - write: valid
  rejects:
    - from: checked.rejected
    - write: rejected
  counts:
    - from: checked.metrics
    - write: metrics
