# Every built-in step, with and without its optional settings, each into an output of its own.
version: 2
params:
  least: {type: int, default: 1}
contracts:
  Sale:
    n: {type: int, gt: 0, le: 99, unique: true}
    shop: {type: text, enum: [a, b, c]}
    day: {type: date, ge: 2026-01-01}
    sold: {type: timestamptz, lt: "2030-01-01T00:00:00Z"}
    price: {type: "decimal(9,2)", ge: 0.01}
    mail: {type: text, pattern: "@", min_length: 3, max_length: 40, sensitive: true}
    tags: {type: list<text>, max_length: 5}
    buyer: Buyer
    lines: list<Line>
    flag: optional bool
    share: {type: optional float, lt: 1.5}
    opens: optional time
    local: optional timestamp
    extra: optional json
    photo: optional bytes
    origin: text
  Buyer: {name: text, card: {type: text, sensitive: true}}
  Line: {sku: text, count: {type: int16, ge: 1}}
  Number: {n: {type: int, lt: 1000}}
  Typed: "shop:Number"
datasets:
  sales:
    type: file
    path: sales.jsonl
    contract: Sale
    fields: {day: {name: Tag, format: "%d.%m.%Y"}}
    metadata: {origin: file}
  shops: {type: file, path: shops.csv}
  read: {type: file, path: out/read.jsonl, mode: append}
  unread: {type: file, path: out/unread.jsonl, mode: append}
  untyped: {type: file, path: out/untyped.jsonl, mode: append}
  select: {type: file, path: out/select.jsonl, mode: append}
  rename: {type: file, path: out/rename.jsonl, mode: append}
  filter: {type: file, path: out/filter.jsonl, mode: append}
  filter_text: {type: file, path: out/filter_text.jsonl, mode: append}
  filter_parameter: {type: file, path: out/filter_parameter.jsonl, mode: append}
  derive: {type: file, path: out/derive.jsonl, mode: append}
  where: {type: file, path: out/where.jsonl, mode: append}
  where_true: {type: file, path: out/where_true.jsonl, mode: append}
  validate: {type: file, path: out/validate.jsonl, mode: append}
  validate_class: {type: file, path: out/validate_class.jsonl, mode: append}
  validate_rules: {type: file, path: out/validate_rules.jsonl, mode: append}
  invalid: {type: file, path: out/invalid.jsonl, mode: append}
  metrics: {type: file, path: out/metrics.jsonl, mode: append}
  join: {type: file, path: out/join.jsonl, mode: append}
  join_list: {type: file, path: out/join_list.jsonl, mode: append}
  join_left: {type: file, path: out/join_left.jsonl, mode: append}
  unmatched: {type: file, path: out/unmatched.jsonl, mode: append}
  aggregate: {type: file, path: out/aggregate.jsonl, mode: append}
  aggregate_by: {type: file, path: out/aggregate_by.jsonl, mode: append}
  deduplicate: {type: file, path: out/deduplicate.jsonl, mode: append}
  deduplicate_last: {type: file, path: out/deduplicate_last.jsonl, mode: append}
  duplicates: {type: file, path: out/duplicates.jsonl, mode: append}
  sql: {type: file, path: out/sql.jsonl, mode: append}
  explode: {type: file, path: out/explode.jsonl, mode: append}
  limit: {type: file, path: out/limit.jsonl, mode: append}
  window: {type: file, path: out/window.jsonl, mode: append}
  window_zoned: {type: file, path: out/window_zoned.jsonl, mode: append}
  partition: {type: file, path: out/partition.jsonl, mode: append}
  partition_list: {type: file, path: out/partition_list.jsonl, mode: append}
  function: {type: file, path: out/function.jsonl, mode: append}
  function_set: {type: file, path: out/function_set.jsonl, mode: append}
  transformation: {type: file, path: out/transformation.jsonl, mode: append}
  transformation_set: {type: file, path: out/transformation_set.jsonl, mode: append}
  unknown: {type: file, path: out/unknown.jsonl, mode: append}
  merged: {type: file, path: out/merged.jsonl, mode: append}
  renamed: {type: file, path: out/renamed.jsonl, mode: append, contract: Number, fields: {n: number}}
flows:
  sale: [{id: sale_read, read: sales, max_rejected: 1, prefix: why_}]
  few: [from: sale, select_columns: [n, shop, sold, price]]
  towns: [read: shops]
  read: [from: sale, write: read]
  unread: [from: sale_read.rejected, select_columns: [why_position, why_reason_code], write: unread]
  untyped: [read: shops, write: untyped]
  select: [from: few, select_columns: [n, shop], write: select]
  rename: [from: few, rename_columns: {n: m}, write: rename]
  filter: [from: few, filter_rows: {column: price, operator: '>', value: 1.5}, write: filter]
  filter_text: [from: few, filter_rows: {column: shop, operator: '==', value: a}, write: filter_text]
  filter_parameter: [from: few, filter_rows: {column: n, operator: '>=', value: '${least}'}, write: filter_parameter]
  derive: [from: few, derive: {twice: n * 2, more: 'twice + ${least}'}, write: derive]
  where: [from: few, where: n < 3, write: where]
  where_true: [from: few, where: true, write: where_true]
  validate: [from: few, validate: {contract: Number}, write: validate]
  validate_class: [from: few, validate: {contract: Typed}, write: validate_class]
  validate_rules:
    - from: few
    - id: checked
      max_rejected: 50%
      validate:
        rules:
          - {code: cheap, require: price < 3, reason: too dear}
          - {code: positive, require: n > 0}
    - write: validate_rules
  invalid: [from: checked.rejected, write: invalid]
  metrics: [from: checked.metrics, write: metrics]
  join: [from: few, join: {with: towns, by: shop}, write: join]
  join_list: [from: few, join: {with: towns, by: [shop], how: inner}, write: join_list]
  join_left:
    - from: few
    - rename_columns: {shop: at_shop}
    - {id: joined, join: {with: towns, by: {at_shop: shop}, how: left}}
    - write: join_left
  unmatched: [from: joined.unmatched, write: unmatched]
  aggregate: [from: few, aggregate: {columns: {total: sum(price)}}, write: aggregate]
  aggregate_by: [from: few, aggregate: {by: shop, columns: {top: max(n)}}, write: aggregate_by]
  deduplicate: [from: few, deduplicate: {by: shop}, write: deduplicate]
  deduplicate_last:
    - from: few
    - {id: last, deduplicate: {by: [shop], keep: last, order_by: [price desc, n]}}
    - write: deduplicate_last
  duplicates: [from: last.duplicates, write: duplicates]
  sql: [from: few, sql: 'SELECT n FROM input WHERE n >= ${least}', write: sql]
  explode: [from: sale, select_columns: [n, tags], explode: tags, write: explode]
  limit: [from: few, limit: 2, write: limit]
  window: [from: few, window: {column: sold, size: 1h}, write: window]
  window_zoned:
    - from: few
    - window: {column: sold, size: 1d, lateness: 5m, timezone: Europe/Berlin, idle_after: 1m}
    - aggregate: {columns: {count: count(*)}}
    - write: window_zoned
  partition: [from: few, partition: shop, deduplicate: {by: n}, write: partition]
  partition_list: [from: few, partition: [shop, n], write: partition_list]
  function: [from: few, python: 'shop:head', write: function]
  function_set:
    - from: few
    - python:
        call: shop:head
        inputs: {towns: towns}
        engine: arrow
        arguments: {count: 2}
        contract: Number
        per_batch: true
        lineage: {n: [n]}
    - write: function_set
  transformation: [from: few, select_columns: [n], python: 'shop:Keep', write: transformation]
  transformation_set:
    - from: sale
    - select_columns: [n, shop, sold, price, tags, buyer]
    - {id: located, python: {call: 'shop:Locate', inputs: {towns: towns}, engine: sql}}
    - write: transformation_set
  unknown: [from: located.unknown, write: unknown]
  merged: [from: [where, limit], write: merged]
  renamed: [from: few, select_columns: [n], write: renamed]
