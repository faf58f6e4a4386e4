.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/journal.json: |-
  {
   "format_version": 1,
   "run": "20261226T085804263079-566285",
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
     "publication": "20261226T085804263079-566285",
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
     "publication": "20261226T085804263079-566285",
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
     "publication": "20261226T085804263079-566285",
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
     "publication": "20261226T085804263079-566285",
     "critical": true,
     "appends": true,
     "durable": true
    }
   ],
   "publishing": true,
   "fingerprint": "2adc8d901a650e3c8b32cd8c9b1a7bc109410c08526dfc1b522dfc77d00e673f",
   "positions": {
    "source": {
     "in/0.csv": {
      "size": 10,
      "version": "1700000000000000000",
      "sha256": "df060fb353d5d804cc1120e45de9491f36dfaaac646f0ddfb9c333067547dc8a"
     },
     "in/1.csv": {
      "size": 14,
      "version": "1700000000000000000",
      "sha256": "09e2facec82003511f5bb1872c6a7e7d8fbea97caec9d815f186585ed3faf82a"
     }
    }
   }
  }
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085803224996-c9a5f3/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085803224996-c9a5f3",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:03+00:00",
   "seconds": 0.103,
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
.etlrelay/p.yaml/default/runs/20261226T085804263079-566285/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085804263079-566285",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "running",
   "started": "2026-12-26T08:58:04+00:00",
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
     "in/0.csv": {
      "size": 10,
      "version": "1700000000000000000",
      "sha256": "df060fb353d5d804cc1120e45de9491f36dfaaac646f0ddfb9c333067547dc8a"
     }
    }
   },
   "delivered": {},
   "fingerprint": null
  }
.etlrelay/p.yaml/default/work/7365636f6e64.rows: !!binary |
  AAAAAAAAAIj/////eAAAABAAAAAAAAoADAAGAAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAE
  AAAAAQAAABQAAAAQABQACAAGAAcADAAAABAAEAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4A
  AAAIAAwACAAHAAgAAAAAAAABQAAAAP////8AAAAAAAAAAAAAATj/////eAAAABAAAAAAAAoADAAG
  AAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAEAAAAAQAAABQAAAAQABQACAAGAAcADAAAABAA
  EAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAABQAAAAP////+I
  AAAAFAAAAAAAAAAMABYABgAFAAgADAAMAAAAAAMEABgAAAAgAAAAAAAAAAAACgAYAAwABAAIAAoA
  AAA8AAAAEAAAAAQAAAAAAAAAAAAAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAgAAAAAAAA
  AAAAAAABAAAABAAAAAAAAAAAAAAAAAAAAAsAAAAAAAAADAAAAAAAAAANAAAAAAAAAA4AAAAAAAAA
  /////wAAAAA=
.etlrelay-762069bc07a6e1b5.20261226T085804263079-566285.ready/.20261226T085804263079-566285: ''
.etlrelay-762069bc07a6e1b5.20261226T085804263079-566285.ready/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////3gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgABwAIAAAAAAAAAUAAAAA="}'
.etlrelay-762069bc07a6e1b5.20261226T085804263079-566285.ready/part-20261226T085804263079-566285.jsonl: |
  {"n":11}
  {"n":12}
  {"n":13}
  {"n":14}
.etlrelay-762069bc07a6e1b5.lock: ''
.etlrelay-bad417daf9268570.12.adding: |
  11
  12
  13
  14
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
  INSERT INTO "_etlrelay_state" VALUES('published:20261226T085804263079-566285:2cab953f2b3607b36259abeb3703329d','p.yaml',1,NULL);
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": {"in/0.csv": {"size": 10, "version": "1700000000000000000", "sha256": "df060fb353d5d804cc1120e45de9491f36dfaaac646f0ddfb9c333067547dc8a"}, "in/1.csv": {"size": 14, "version": "1700000000000000000", "sha256": "09e2facec82003511f5bb1872c6a7e7d8fbea97caec9d815f186585ed3faf82a"}}}');
  CREATE TABLE "loaded" ("n" INTEGER);
  INSERT INTO "loaded" VALUES(1);
  INSERT INTO "loaded" VALUES(2);
  INSERT INTO "loaded" VALUES(3);
  INSERT INTO "loaded" VALUES(4);
  INSERT INTO "loaded" VALUES(11);
  INSERT INTO "loaded" VALUES(12);
  INSERT INTO "loaded" VALUES(13);
  INSERT INTO "loaded" VALUES(14);
  COMMIT;
in/0.csv: |
  n
  1
  2
  3
  4
in/1.csv: |
  n
  11
  12
  13
  14
out/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////3gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgABwAIAAAAAAAAAUAAAAA="}'
out/part-20261226T085803224996-c9a5f3.jsonl: |
  {"n":1}
  {"n":2}
  {"n":3}
  {"n":4}
out.csv: |-
  "n"
  1
  2
  3
  4
  11
  1
p.yaml: |
  version: 2
  datasets:
    source: {type: file, path: in/*.csv, incremental: true}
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
  INSERT INTO "_etlrelay_state" VALUES('published:20261226T085804263079-566285:2cab953f2b3607b36259abeb3703329d','p.yaml',1,NULL);
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": {"in/0.csv": {"size": 10, "version": "1700000000000000000", "sha256": "df060fb353d5d804cc1120e45de9491f36dfaaac646f0ddfb9c333067547dc8a"}, "in/1.csv": {"size": 14, "version": "1700000000000000000", "sha256": "09e2facec82003511f5bb1872c6a7e7d8fbea97caec9d815f186585ed3faf82a"}}}');
  CREATE TABLE "loaded" ("n" INTEGER);
  INSERT INTO "loaded" VALUES(1);
  INSERT INTO "loaded" VALUES(2);
  INSERT INTO "loaded" VALUES(3);
  INSERT INTO "loaded" VALUES(4);
  INSERT INTO "loaded" VALUES(11);
  INSERT INTO "loaded" VALUES(12);
  INSERT INTO "loaded" VALUES(13);
  INSERT INTO "loaded" VALUES(14);
  COMMIT;
