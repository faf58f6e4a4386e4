.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085852134417-2b7130/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085852134417-2b7130",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:52+00:00",
   "seconds": 0.069,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "sales": {
     "rows_written": 4,
     "status": "published"
    }
   },
   "steps": {
    "main[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[1]": {
     "type": "derive",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[2]": {
     "type": "write",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    }
   },
   "diagnostics": []
  }
.etlrelay/p.yaml/default/runs/20261226T085853140066-048d5b/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085853140066-048d5b",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:53+00:00",
   "seconds": 0.057,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "sales": {
     "rows_written": 4,
     "status": "published"
    }
   },
   "steps": {
    "main[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[1]": {
     "type": "derive",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[2]": {
     "type": "write",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    }
   },
   "diagnostics": []
  }
.etlrelay/p.yaml/default/state.json: |-
  {
   "format_version": 1,
   "positions": {},
   "delivered": {},
   "fingerprint": null
  }
in.csv: |
  n
  11
  12
  13
  14
p.yaml: |
  version: 2
  datasets:
    source: {type: file, path: in.csv}
    sales: {type: file, path: sales/, format: csv, partition_by: [day, shop], mode: append}
  flows:
    main:
      - read: source
      - derive:
          day: date '2026-03-01' + (n // 10 % 2)::int
          shop: case when n % 2 = 1 then '007' end
          price: (n / 4)::decimal(9,2)
      - write: sales
sales/.etlrelay-folder: '{"format_version": 1, "partition_by": ["day", "shop"], "schema": "/////xgBAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAAC0AAAAcAAAAEAAAAAEAAAAbP///wAAAQcQAAAAIAAAAAQAAAAAAAAABQAAAHByaWNlAAAACAAMAAQACAAIAAAACQAAAAIAAACk////AAABBRAAAAAcAAAABAAAAAAAAAAEAAAAc2hvcAAAAAAEAAQABAAAAND///8AAAEIEAAAABwAAAAEAAAAAAAAAAMAAABkYXkAAAAGAAgABgAGAAAAAAAAABAAFAAIAAYABwAMAAAAEAAQAAAAAAABAhAAAAAcAAAABAAAAAAAAAABAAAAbgAAAAgADAAIAAcACAAAAAAAAAFAAAAA"}'
sales/day=2026-03-01/shop=007/part-20261226T085852134417-2b7130.csv: |
  "n","price"
  1,0.25
  3,0.75
sales/day=2026-03-01/shop=__HIVE_DEFAULT_PARTITION__/part-20261226T085852134417-2b7130.csv: |
  "n","price"
  2,0.50
  4,1.00
sales/day=2026-03-02/shop=007/part-20261226T085853140066-048d5b.csv: |
  "n","price"
  11,2.75
  13,3.25
sales/day=2026-03-02/shop=__HIVE_DEFAULT_PARTITION__/part-20261226T085853140066-048d5b.csv: |
  "n","price"
  12,3.00
  14,3.50
