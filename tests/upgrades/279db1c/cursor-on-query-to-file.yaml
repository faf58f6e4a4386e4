.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085701557981-cb2a78/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085701557981-cb2a78",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {
    "least": "0"
   },
   "status": "succeeded",
   "started": "2026-12-26T08:57:01+00:00",
   "seconds": 0.051,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "file": {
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
.etlrelay/p.yaml/default/runs/20261226T085702810324-a228f7/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085702810324-a228f7",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {
    "least": "0"
   },
   "status": "succeeded",
   "started": "2026-12-26T08:57:02+00:00",
   "seconds": 0.063,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "file": {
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
   "positions": {
    "source": {
     "column": "changed",
     "source": "bbff5e7d9ff26f11",
     "wording": "e08be1bec90951b3",
     "kind": "timestamp",
     "since": "2026-03-14 23:54:00",
     "last": "2026-03-15 00:04:00",
     "identity": [
      "n",
      "changed",
      "code",
      "price"
     ],
     "seen": "KsyGb6aYJwxDeZA5YVtPzqIntM6v+6X85jlx90S+70TqROHaQyNWGA=="
    }
   },
   "delivered": {},
   "fingerprint": null
  }
first.db: |
  BEGIN TRANSACTION;
  CREATE TABLE orders (n INTEGER, changed TIMESTAMP NULL, code VARCHAR(9), price DECIMAL(9,2));
  INSERT INTO "orders" VALUES(1,'2026-03-14 23:50:00','é001',1.5);
  INSERT INTO "orders" VALUES(2,'2026-03-14 23:45:00','é002',2.5);
  INSERT INTO "orders" VALUES(3,NULL,'é003',3.5);
  INSERT INTO "orders" VALUES(4,'2026-03-14 23:57:00','é004',4.5);
  INSERT INTO "orders" VALUES(11,'2026-03-14 23:57:00','é011',11.5);
  INSERT INTO "orders" VALUES(12,'2026-03-14 23:52:00','é012',12.5);
  INSERT INTO "orders" VALUES(13,NULL,'é013',13.5);
  INSERT INTO "orders" VALUES(14,'2026-03-15 00:04:00','é014',14.5);
  COMMIT;
out.csv: |
  "n","changed","code","price"
  3,,"é003",3.50
  2,2026-03-14 23:45:00.000000,"é002",2.50
  1,2026-03-14 23:50:00.000000,"é001",1.50
  4,2026-03-14 23:57:00.000000,"é004",4.50
  13,,"é013",13.50
  12,2026-03-14 23:52:00.000000,"é012",12.50
  11,2026-03-14 23:57:00.000000,"é011",11.50
  14,2026-03-15 00:04:00.000000,"é014",14.50
p.yaml: |
  version: 2
  params: {least: {type: int, default: 0}}
  datasets:
    source: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, query: 'SELECT * FROM orders WHERE n > ${least} AND code <> :code', parameters: {code: none}}
    file: {type: file, path: out.csv, mode: append}
  flows:
    main: [read: source, write: file]
