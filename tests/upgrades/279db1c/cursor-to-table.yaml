.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085654919058-4c13f3/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085654919058-4c13f3",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:54+00:00",
   "seconds": 0.094,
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
.etlrelay/p.yaml/default/runs/20261226T085655814961-9de052/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085655814961-9de052",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:55+00:00",
   "seconds": 0.101,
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
  CREATE TABLE _etlrelay_state (
  	name VARCHAR(255) NOT NULL, 
  	pipeline TEXT NOT NULL, 
  	format_version INTEGER NOT NULL, 
  	value TEXT, 
  	PRIMARY KEY (name)
  );
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": {"column": "changed", "source": "89876bb65413abc0", "wording": "4f53cda18c2baa0c", "kind": "timestamp", "since": "2026-03-14 23:54:00", "last": "2026-03-15 00:04:00", "identity": ["n", "changed", "code", "price"], "seen": "KsyGb6aYJwxDeZA5YVtPzqIntM6v+6X85jlx90S+70TqROHaQyNWGA=="}}');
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
    source: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, table_name: orders}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, write: table]
