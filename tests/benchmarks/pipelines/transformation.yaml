version: 2
datasets:
  orders: {type: file, path: orders.csv, contract: "transformation:Order"}
  valid: {type: file, path: valid.parquet}
  rejected: {type: file, path: rejected.parquet}
  metrics: {type: file, path: metrics.jsonl}
flows:
  main: [read: orders, {id: judged, python: "transformation:Judge"}, write: valid]
  rejects: [from: judged.rejected, write: rejected]
  counts: [from: judged.metrics, write: metrics]
