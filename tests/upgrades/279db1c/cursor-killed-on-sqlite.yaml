.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/journal.json: |-
  {
   "format_version": 1,
   "run": "20261226T085737284918-d52fd9",
   "entries": [
    {
     "dataset": "table",
     "title": "dataset \"table\" (table loaded)",
     "config": {
      "type": "sql",
      "connection_url_env": "DB_URL",
      "table_name": "loaded"
     },
     "recipe": "761efde1f411fc6360fdfe83522e5610e4cc475c4a50d3e2a17e9fe9ffc63f6a",
     "folder": ".",
     "publication": "20261226T085737284918-d52fd9",
     "critical": true,
     "appends": true,
     "durable": false
    },
    {
     "dataset": "second",
     "title": "dataset \"second\" (table loaded)",
     "config": {
      "type": "sql",
      "connection_url_env": "SECOND_URL",
      "table_name": "loaded"
     },
     "recipe": "4654da6b4572aa776f199e5bb418a772b0e631783ad5da9482c3a2efe293f9dd",
     "folder": ".",
     "publication": "20261226T085737284918-d52fd9",
     "critical": true,
     "appends": true,
     "durable": false
    },
    {
     "dataset": "file",
     "title": "dataset \"file\" (out.csv)",
     "config": {
      "type": "file",
      "path": "out.csv",
      "mode": "append"
     },
     "recipe": "7ebf2d6d48d818bad14aeb8547219b94533dfaf27da0194e9dface31e2ec813d",
     "folder": ".",
     "publication": "20261226T085737284918-d52fd9",
     "critical": true,
     "appends": true,
     "durable": true
    },
    {
     "dataset": "folder",
     "title": "dataset \"folder\" (out/)",
     "config": {
      "type": "file",
      "path": "out/",
      "format": "jsonl",
      "mode": "append"
     },
     "recipe": "520e11621b6698ae5239cb6259bd4d4924057272620a1c62217357e690b31cc8",
     "folder": ".",
     "publication": "20261226T085737284918-d52fd9",
     "critical": true,
     "appends": true,
     "durable": true
    }
   ],
   "publishing": true,
   "fingerprint": "b2d26dce9bc6ac3a0db1e5e823f5fb910fba5ab00bd12bcd1fd988222994ac46",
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
   }
  }
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085735920261-f0b1ef/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085735920261-f0b1ef",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:35+00:00",
   "seconds": 0.136,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "table": {
     "rows_written": 4,
     "status": "published"
    },
    "second": {
     "rows_written": 4,
     "status": "published"
    },
    "file": {
     "rows_written": 4,
     "status": "published"
    },
    "folder": {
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
    },
    "main[2]": {
     "type": "write",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[3]": {
     "type": "write",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[4]": {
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
.etlrelay/p.yaml/default/runs/20261226T085737284918-d52fd9/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085737284918-d52fd9",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "running",
   "started": "2026-12-26T08:57:37+00:00",
   "seconds": 0.0,
   "datasets": {},
   "steps": {},
   "diagnostics": []
  }
.etlrelay/p.yaml/default/scratch: null
.etlrelay/p.yaml/default/state.json: |-
  {
   "format_version": 1,
   "positions": {
    "source": {
     "column": "changed",
     "source": "89876bb65413abc0",
     "wording": "4f53cda18c2baa0c",
     "kind": "timestamp",
     "since": "2026-03-14 23:47:00",
     "last": "2026-03-14 23:57:00",
     "identity": [
      "n",
      "changed",
      "code",
      "price"
     ],
     "seen": "G0/GNcrc/UtDeZA5YVtPzqIntM6v+6X8"
    }
   },
   "delivered": {},
   "fingerprint": null
  }
.etlrelay/p.yaml/default/work/7365636f6e64.rows: !!binary |
  AAAAAAAAATD/////IAEAABAAAAAAAAoADAAGAAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAE
  AAAABAAAALgAAABwAAAAQAAAAAQAAABo////AAABBxAAAAAgAAAABAAAAAAAAAAFAAAAcHJpY2UA
  AAAIAAwABAAIAAgAAAAJAAAAAgAAAKD///8AAAEFEAAAABwAAAAEAAAAAAAAAAQAAABjb2RlAAAA
  AAQABAAEAAAAzP///wAAAQoQAAAAIAAAAAQAAAAAAAAABwAAAGNoYW5nZWQAAAAGAAgABgAGAAAA
  AAACABAAFAAIAAYABwAMAAAAEAAQAAAAAAABAhAAAAAcAAAABAAAAAAAAAABAAAAbgAAAAgADAAI
  AAcACAAAAAAAAAFAAAAAAAAAAP////8AAAAAAAAAAAAAAxj/////IAEAABAAAAAAAAoADAAGAAUA
  CAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAEAAAABAAAALgAAABwAAAAQAAAAAQAAABo////AAAB
  BxAAAAAgAAAABAAAAAAAAAAFAAAAcHJpY2UAAAAIAAwABAAIAAgAAAAJAAAAAgAAAKD///8AAAEF
  EAAAABwAAAAEAAAAAAAAAAQAAABjb2RlAAAAAAQABAAEAAAAzP///wAAAQoQAAAAIAAAAAQAAAAA
  AAAABwAAAGNoYW5nZWQAAAAGAAgABgAGAAAAAAACABAAFAAIAAYABwAMAAAAEAAQAAAAAAABAhAA
  AAAcAAAABAAAAAAAAAABAAAAbgAAAAgADAAIAAcACAAAAAAAAAFAAAAAAAAAAP////8oAQAAFAAA
  AAAAAAAMABYABgAFAAgADAAMAAAAAAMEABgAAAC4AAAAAAAAAAAACgAYAAwABAAIAAoAAACsAAAA
  EAAAAAQAAAAAAAAAAAAAAAkAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAgAAAAAAAAACAAAAAA
  AAAAAQAAAAAAAAAoAAAAAAAAACAAAAAAAAAASAAAAAAAAAAAAAAAAAAAAEgAAAAAAAAAFAAAAAAA
  AABgAAAAAAAAABQAAAAAAAAAeAAAAAAAAAAAAAAAAAAAAHgAAAAAAAAAQAAAAAAAAAAAAAAABAAA
  AAQAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAEAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAQAAAAAAAAA
  AAAAAAAAAAANAAAAAAAAAAwAAAAAAAAACwAAAAAAAAAOAAAAAAAAAA4AAAAAAAAAAAAAAAAAAAAA
  aO6rBE0GAAAL0L0ETQYAALzY1gRNBgAAAAAABQAAAAoAAAAPAAAAFAAAAAAAAADDqTAxM8OpMDEy
  w6kwMTHDqTAxNAAAAABGBQAAAAAAAAAAAAAAAAAA4gQAAAAAAAAAAAAAAAAAAH4EAAAAAAAAAAAA
  AAAAAACqBQAAAAAAAAAAAAAAAAAA/////wAAAAA=
.etlrelay-762069bc07a6e1b5.20261226T085737284918-d52fd9.ready/.20261226T085737284918-d52fd9: ''
.etlrelay-762069bc07a6e1b5.20261226T085737284918-d52fd9.ready/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////yABAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAAC4AAAAcAAAAEAAAAAEAAAAaP///wAAAQcQAAAAIAAAAAQAAAAAAAAABQAAAHByaWNlAAAACAAMAAQACAAIAAAACQAAAAIAAACg////AAABBRAAAAAcAAAABAAAAAAAAAAEAAAAY29kZQAAAAAEAAQABAAAAMz///8AAAEKEAAAACAAAAAEAAAAAAAAAAcAAABjaGFuZ2VkAAAABgAIAAYABgAAAAAAAgAQABQACAAGAAcADAAAABAAEAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAABQAAAAAAAAAA="}'
.etlrelay-762069bc07a6e1b5.20261226T085737284918-d52fd9.ready/part-20261226T085737284918-d52fd9.jsonl: |
  {"n":13,"changed":null,"code":"é013","price":13.50}
  {"n":12,"changed":"2026-03-14T23:52:00","code":"é012","price":12.50}
  {"n":11,"changed":"2026-03-14T23:57:00","code":"é011","price":11.50}
  {"n":14,"changed":"2026-03-15T00:04:00","code":"é014","price":14.50}
.etlrelay-762069bc07a6e1b5.lock: ''
.etlrelay-bad417daf9268570.20261226T085737284918-d52fd9.ready: |
  13,,"é013",13.50
  12,2026-03-14 23:52:00.000000,"é012",12.50
  11,2026-03-14 23:57:00.000000,"é011",11.50
  14,2026-03-15 00:04:00.000000,"é014",14.50
.etlrelay-bad417daf9268570.lock: ''
first.db: |
  BEGIN TRANSACTION;
  CREATE TABLE _etlrelay_state (
  	name VARCHAR(255) NOT NULL, 
  	pipeline TEXT NOT NULL, 
  	format_version INTEGER NOT NULL, 
  	value TEXT, 
  	PRIMARY KEY (name)
  );
  INSERT INTO "_etlrelay_state" VALUES('published:20261226T085737284918-d52fd9:2cab953f2b3607b36259abeb3703329d','p.yaml',1,NULL);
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
out/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////yABAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAAC4AAAAcAAAAEAAAAAEAAAAaP///wAAAQcQAAAAIAAAAAQAAAAAAAAABQAAAHByaWNlAAAACAAMAAQACAAIAAAACQAAAAIAAACg////AAABBRAAAAAcAAAABAAAAAAAAAAEAAAAY29kZQAAAAAEAAQABAAAAMz///8AAAEKEAAAACAAAAAEAAAAAAAAAAcAAABjaGFuZ2VkAAAABgAIAAYABgAAAAAAAgAQABQACAAGAAcADAAAABAAEAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAABQAAAAAAAAAA="}'
out/part-20261226T085735920261-f0b1ef.jsonl: |
  {"n":3,"changed":null,"code":"é003","price":3.50}
  {"n":2,"changed":"2026-03-14T23:45:00","code":"é002","price":2.50}
  {"n":1,"changed":"2026-03-14T23:50:00","code":"é001","price":1.50}
  {"n":4,"changed":"2026-03-14T23:57:00","code":"é004","price":4.50}
out.csv: |
  "n","changed","code","price"
  3,,"é003",3.50
  2,2026-03-14 23:45:00.000000,"é002",2.50
  1,2026-03-14 23:50:00.000000,"é001",1.50
  4,2026-03-14 23:57:00.000000,"é004",4.50
p.yaml: |
  version: 2
  datasets:
    source: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, table_name: orders}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
    second: {type: sql, connection_url_env: SECOND_URL, table_name: loaded}
    file: {type: file, path: out.csv, mode: append}
    folder: {type: file, path: out/, format: jsonl, mode: append}
  flows:
    main: [read: source, write: table, write: second, write: file, write: folder]
second.db: |
  BEGIN TRANSACTION;
  CREATE TABLE _etlrelay_state (
  	name VARCHAR(255) NOT NULL, 
  	pipeline TEXT NOT NULL, 
  	format_version INTEGER NOT NULL, 
  	value TEXT, 
  	PRIMARY KEY (name)
  );
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": {"column": "changed", "source": "89876bb65413abc0", "wording": "4f53cda18c2baa0c", "kind": "timestamp", "since": "2026-03-14 23:47:00", "last": "2026-03-14 23:57:00", "identity": ["n", "changed", "code", "price"], "seen": "G0/GNcrc/UtDeZA5YVtPzqIntM6v+6X8"}}');
  CREATE TABLE "loaded" ("n" INTEGER, "changed" TIMESTAMP, "code" TEXT, "price" DECIMAL(9,2));
  INSERT INTO "loaded" VALUES(3,NULL,'é003',3.5);
  INSERT INTO "loaded" VALUES(2,'2026-03-14 23:45:00.000000','é002',2.5);
  INSERT INTO "loaded" VALUES(1,'2026-03-14 23:50:00.000000','é001',1.5);
  INSERT INTO "loaded" VALUES(4,'2026-03-14 23:57:00.000000','é004',4.5);
  COMMIT;
