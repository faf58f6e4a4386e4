version: 2
datasets:
  in: {type: file, path: in/*.jsonl}
  a: {type: sql, connection_url_env: DB_URL, table_name: a}
  r: {type: sql, connection_url_env: DB_URL, table_name: r, mode: replace}
  u: {type: sql, connection_url_env: DB_URL, table_name: u, mode: upsert, key: id}
  bad: {type: file, path: bad.jsonl}
flows:
  all: [read: in, {id: w, write: a}, write: r, write: u]
  refused: [from: w.rejected, select_columns: [id], write: bad]
