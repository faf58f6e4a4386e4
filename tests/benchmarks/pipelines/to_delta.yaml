version: 2
datasets:
  in: {type: file, path: orders.parquet}
  out: {type: delta, path: lake}
flows: {a: [read: in, write: out]}
