server.sql: |
  CREATE TABLE `_etlrelay_state` (
    `name` varchar(255) NOT NULL,
    `pipeline` text NOT NULL,
    `format_version` int(11) NOT NULL,
    `value` text DEFAULT NULL,
    PRIMARY KEY (`name`)
  ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
  INSERT INTO `_etlrelay_state` VALUES
  ('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{\"source\": {\"column\": \"changed\", \"source\": \"705a87f6b37f9e26\", \"wording\": \"4f53cda18c2baa0c\", \"kind\": \"timestamptz\", \"since\": \"2026-03-14 23:54:00+00:00\", \"last\": \"2026-03-15 00:04:00+00:00\", \"identity\": [\"n\", \"changed\", \"code\", \"price\"], \"seen\": \"Q3mQOWFbT85LCtTSsjuKioqTtddd/N6KuS8rappM5y7qROHaQyNWGA==\"}}'),
  ('published:20261226T085743330298-44e7b2:2cab953f2b3607b36259abeb3703329d','p.yaml',1,NULL);
  CREATE TABLE `loaded` (
    `n` int(11) DEFAULT NULL,
    `changed` datetime(6) DEFAULT NULL COMMENT 'UTC',
    `code` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL,
    `price` decimal(9,2) DEFAULT NULL
  ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
  INSERT INTO `loaded` VALUES
  (3,NULL,'é003',3.50),
  (2,'2026-03-14 23:45:00.000000','é002',2.50),
  (1,'2026-03-14 23:50:00.000000','é001',1.50),
  (4,'2026-03-14 23:57:00.000000','é004',4.50),
  (13,NULL,'é013',13.50),
  (12,'2026-03-14 23:52:00.000000','é012',12.50),
  (11,'2026-03-14 23:57:00.000000','é011',11.50),
  (14,'2026-03-15 00:04:00.000000','é014',14.50);
  CREATE TABLE `orders` (
    `n` int(11) DEFAULT NULL,
    `changed` timestamp NULL DEFAULT NULL,
    `code` varchar(9) DEFAULT NULL,
    `price` decimal(9,2) DEFAULT NULL
  ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
  INSERT INTO `orders` VALUES
  (1,'2026-03-14 23:50:00','é001',1.50),
  (2,'2026-03-14 23:45:00','é002',2.50),
  (3,NULL,'é003',3.50),
  (4,'2026-03-14 23:57:00','é004',4.50),
  (11,'2026-03-14 23:57:00','é011',11.50),
  (12,'2026-03-14 23:52:00','é012',12.50),
  (13,NULL,'é013',13.50),
  (14,'2026-03-15 00:04:00','é014',14.50);
.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/journal.json: |-
  {
   "format_version": 1,
   "run": "20261226T085743330298-44e7b2",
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
     "publication": "20261226T085743330298-44e7b2",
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
     "publication": "20261226T085743330298-44e7b2",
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
     "publication": "20261226T085743330298-44e7b2",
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
     "publication": "20261226T085743330298-44e7b2",
     "critical": true,
     "appends": true,
     "durable": true
    }
   ],
   "publishing": true,
   "fingerprint": "1582fc2c95bb4d5b42221bf051690bf1014c3de1fbffcc75aa2ed9949f01a261",
   "positions": {
    "source": {
     "column": "changed",
     "source": "705a87f6b37f9e26",
     "wording": "4f53cda18c2baa0c",
     "kind": "timestamptz",
     "since": "2026-03-14 23:54:00+00:00",
     "last": "2026-03-15 00:04:00+00:00",
     "identity": [
      "n",
      "changed",
      "code",
      "price"
     ],
     "seen": "Q3mQOWFbT85LCtTSsjuKioqTtddd/N6KuS8rappM5y7qROHaQyNWGA=="
    }
   }
  }
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085741735028-a253e0/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085741735028-a253e0",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:41+00:00",
   "seconds": 0.363,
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
.etlrelay/p.yaml/default/runs/20261226T085743330298-44e7b2/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085743330298-44e7b2",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "running",
   "started": "2026-12-26T08:57:43+00:00",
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
     "source": "705a87f6b37f9e26",
     "wording": "4f53cda18c2baa0c",
     "kind": "timestamptz",
     "since": "2026-03-14 23:47:00+00:00",
     "last": "2026-03-14 23:57:00+00:00",
     "identity": [
      "n",
      "changed",
      "code",
      "price"
     ],
     "seen": "Q3mQOWFbT86onU61WGqkbbkvK2qaTOcu"
    }
   },
   "delivered": {},
   "fingerprint": null
  }
.etlrelay/p.yaml/default/work/7365636f6e64.rows: !!binary |
  AAAAAAAAATj/////KAEAABAAAAAAAAoADAAGAAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAE
  AAAABAAAAMQAAABwAAAAQAAAAAQAAABc////AAABBxAAAAAgAAAABAAAAAAAAAAFAAAAcHJpY2UA
  AAAIAAwABAAIAAgAAAAJAAAAAgAAAJT///8AAAEFEAAAABwAAAAEAAAAAAAAAAQAAABjb2RlAAAA
  AAQABAAEAAAAwP///wAAAQoQAAAAIAAAAAQAAAAAAAAABwAAAGNoYW5nZWQACAAMAAYACAAIAAAA
  AAACAAQAAAADAAAAVVRDABAAFAAIAAYABwAMAAAAEAAQAAAAAAABAhAAAAAcAAAABAAAAAAAAAAB
  AAAAbgAAAAgADAAIAAcACAAAAAAAAAEgAAAA/////wAAAAAAAAAAAAADEP////8oAQAAEAAAAAAA
  CgAMAAYABQAIAAoAAAAAAQQADAAAAAgACAAAAAQACAAAAAQAAAAEAAAAxAAAAHAAAABAAAAABAAA
  AFz///8AAAEHEAAAACAAAAAEAAAAAAAAAAUAAABwcmljZQAAAAgADAAEAAgACAAAAAkAAAACAAAA
  lP///wAAAQUQAAAAHAAAAAQAAAAAAAAABAAAAGNvZGUAAAAABAAEAAQAAADA////AAABChAAAAAg
  AAAABAAAAAAAAAAHAAAAY2hhbmdlZAAIAAwABgAIAAgAAAAAAAIABAAAAAMAAABVVEMAEAAUAAgA
  BgAHAAwAAAAQABAAAAAAAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgABwAIAAAAAAAA
  ASAAAAD/////KAEAABQAAAAAAAAADAAWAAYABQAIAAwADAAAAAADBAAYAAAAqAAAAAAAAAAAAAoA
  GAAMAAQACAAKAAAArAAAABAAAAAEAAAAAAAAAAAAAAAJAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
  AAAAEAAAAAAAAAAQAAAAAAAAAAEAAAAAAAAAGAAAAAAAAAAgAAAAAAAAADgAAAAAAAAAAAAAAAAA
  AAA4AAAAAAAAABQAAAAAAAAAUAAAAAAAAAAUAAAAAAAAAGgAAAAAAAAAAAAAAAAAAABoAAAAAAAA
  AEAAAAAAAAAAAAAAAAQAAAAEAAAAAAAAAAAAAAAAAAAABAAAAAAAAAABAAAAAAAAAAQAAAAAAAAA
  AAAAAAAAAAAEAAAAAAAAAAAAAAAAAAAADQAAAAwAAAALAAAADgAAAA4AAAAAAAAAAAAAAAAAAAAA
  aO6rBE0GAAAL0L0ETQYAALzY1gRNBgAAAAAABQAAAAoAAAAPAAAAFAAAAAAAAADDqTAxM8OpMDEy
  w6kwMTHDqTAxNAAAAABGBQAAAAAAAAAAAAAAAAAA4gQAAAAAAAAAAAAAAAAAAH4EAAAAAAAAAAAA
  AAAAAACqBQAAAAAAAAAAAAAAAAAA/////wAAAAA=
.etlrelay-762069bc07a6e1b5.20261226T085743330298-44e7b2.ready/.20261226T085743330298-44e7b2: ''
.etlrelay-762069bc07a6e1b5.20261226T085743330298-44e7b2.ready/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////ygBAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAADEAAAAcAAAAEAAAAAEAAAAXP///wAAAQcQAAAAIAAAAAQAAAAAAAAABQAAAHByaWNlAAAACAAMAAQACAAIAAAACQAAAAIAAACU////AAABBRAAAAAcAAAABAAAAAAAAAAEAAAAY29kZQAAAAAEAAQABAAAAMD///8AAAEKEAAAACAAAAAEAAAAAAAAAAcAAABjaGFuZ2VkAAgADAAGAAgACAAAAAAAAgAEAAAAAwAAAFVUQwAQABQACAAGAAcADAAAABAAEAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAABIAAAAA=="}'
.etlrelay-762069bc07a6e1b5.20261226T085743330298-44e7b2.ready/part-20261226T085743330298-44e7b2.jsonl: |
  {"n":13,"changed":null,"code":"é013","price":13.50}
  {"n":12,"changed":"2026-03-14T23:52:00Z","code":"é012","price":12.50}
  {"n":11,"changed":"2026-03-14T23:57:00Z","code":"é011","price":11.50}
  {"n":14,"changed":"2026-03-15T00:04:00Z","code":"é014","price":14.50}
.etlrelay-762069bc07a6e1b5.lock: ''
.etlrelay-bad417daf9268570.20261226T085743330298-44e7b2.ready: |
  13,,"é013",13.50
  12,2026-03-14 23:52:00.000000Z,"é012",12.50
  11,2026-03-14 23:57:00.000000Z,"é011",11.50
  14,2026-03-15 00:04:00.000000Z,"é014",14.50
.etlrelay-bad417daf9268570.lock: ''
out/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////ygBAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAADEAAAAcAAAAEAAAAAEAAAAXP///wAAAQcQAAAAIAAAAAQAAAAAAAAABQAAAHByaWNlAAAACAAMAAQACAAIAAAACQAAAAIAAACU////AAABBRAAAAAcAAAABAAAAAAAAAAEAAAAY29kZQAAAAAEAAQABAAAAMD///8AAAEKEAAAACAAAAAEAAAAAAAAAAcAAABjaGFuZ2VkAAgADAAGAAgACAAAAAAAAgAEAAAAAwAAAFVUQwAQABQACAAGAAcADAAAABAAEAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAABIAAAAA=="}'
out/part-20261226T085741735028-a253e0.jsonl: |
  {"n":3,"changed":null,"code":"é003","price":3.50}
  {"n":2,"changed":"2026-03-14T23:45:00Z","code":"é002","price":2.50}
  {"n":1,"changed":"2026-03-14T23:50:00Z","code":"é001","price":1.50}
  {"n":4,"changed":"2026-03-14T23:57:00Z","code":"é004","price":4.50}
out.csv: |
  "n","changed","code","price"
  3,,"é003",3.50
  2,2026-03-14 23:45:00.000000Z,"é002",2.50
  1,2026-03-14 23:50:00.000000Z,"é001",1.50
  4,2026-03-14 23:57:00.000000Z,"é004",4.50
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
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": {"column": "changed", "source": "705a87f6b37f9e26", "wording": "4f53cda18c2baa0c", "kind": "timestamptz", "since": "2026-03-14 23:47:00+00:00", "last": "2026-03-14 23:57:00+00:00", "identity": ["n", "changed", "code", "price"], "seen": "Q3mQOWFbT86onU61WGqkbbkvK2qaTOcu"}}');
  CREATE TABLE "loaded" ("n" INTEGER, "changed" TIMESTAMPTZ, "code" TEXT, "price" DECIMAL(9,2));
  INSERT INTO "loaded" VALUES(3,NULL,'é003',3.5);
  INSERT INTO "loaded" VALUES(2,'2026-03-14 23:45:00.000000Z','é002',2.5);
  INSERT INTO "loaded" VALUES(1,'2026-03-14 23:50:00.000000Z','é001',1.5);
  INSERT INTO "loaded" VALUES(4,'2026-03-14 23:57:00.000000Z','é004',4.5);
  COMMIT;
