version: 2
datasets:
  source: {type: file, path: in.csv}
  sales: {type: file, path: sales/, format: parquet, partition_by: [day, shop], mode: append}
flows:
  main:
    - read: source
    - derive:
        day: date '2026-03-01' + (n // 10 % 2)::int
        shop: case when n % 2 = 1 then '007' end
        price: (n / 4)::decimal(9,2)
    - write: sales
