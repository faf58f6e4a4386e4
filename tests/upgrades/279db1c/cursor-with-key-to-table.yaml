.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085659162933-77419b/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085659162933-77419b",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:59+00:00",
   "seconds": 0.123,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "table": {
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
.etlrelay/p.yaml/default/runs/20261226T085700329039-7c86ce/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085700329039-7c86ce",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:00+00:00",
   "seconds": 0.14,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "table": {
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
     "source": "89876bb65413abc0",
     "wording": "4f53cda18c2baa0c",
     "kind": "timestamp",
     "since": "2026-03-14 23:54:00",
     "last": "2026-03-15 00:04:00",
     "identity": [
      "n",
      "changed"
     ],
     "seen": "YOu9D2ALRLGJhRPpwlksQpT3UCCZUT4RpkqFTr/hxVbWSs1FDQfxLQ=="
    }
   },
   "delivered": {},
   "fingerprint": null
  }
first.db: |
  BEGIN TRANSACTION;
  CREATE TABLE _etlrelay_state (
  	name VARCHAR(255) NOT NULL, 
  	pipeline TEXT NOT NULL, 
  	format_version INTEGER NOT NULL, 
  	value TEXT, 
  	PRIMARY KEY (name)
  );
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": {"column": "changed", "source": "89876bb65413abc0", "wording": "4f53cda18c2baa0c", "kind": "timestamp", "since": "2026-03-14 23:54:00", "last": "2026-03-15 00:04:00", "identity": ["n", "changed"], "seen": "YOu9D2ALRLGJhRPpwlksQpT3UCCZUT4RpkqFTr/hxVbWSs1FDQfxLQ=="}}');
  CREATE TABLE "loaded" ("n" INTEGER, "changed" TIMESTAMP, "code" TEXT, "price" DECIMAL(9,2));
  INSERT INTO "loaded" VALUES(3,NULL,'é003',3.5);
  INSERT INTO "loaded" VALUES(2,'2026-03-14 23:45:00.000000','é002',2.5);
  INSERT INTO "loaded" VALUES(1,'2026-03-14 23:50:00.000000','é001',1.5);
  INSERT INTO "loaded" VALUES(4,'2026-03-14 23:57:00.000000','é004',4.5);
  INSERT INTO "loaded" VALUES(13,NULL,'é013',13.5);
  INSERT INTO "loaded" VALUES(12,'2026-03-14 23:52:00.000000','é012',12.5);
  INSERT INTO "loaded" VALUES(11,'2026-03-14 23:57:00.000000','é011',11.5);
  INSERT INTO "loaded" VALUES(14,'2026-03-15 00:04:00.000000','é014',14.5);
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
p.yaml: |
  version: 2
  datasets:
    source: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, table_name: orders, key: n}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, write: table]
