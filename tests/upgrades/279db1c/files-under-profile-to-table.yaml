.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/profile-live/lock: ''
.etlrelay/p.yaml/profile-live/runs/20261226T085641961194-c41647/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085641961194-c41647",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": "live",
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:41+00:00",
   "seconds": 0.088,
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
.etlrelay/p.yaml/profile-live/runs/20261226T085643179197-5683be/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085643179197-5683be",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": "live",
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:43+00:00",
   "seconds": 0.092,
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
.etlrelay/p.yaml/profile-live/state.json: |-
  {
   "format_version": 1,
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
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:d7967392d70e31255a2f0935edff9416:000000','p.yaml --profile live',1,'{"source": {"in/0.csv": {"size": 10, "version": "1700000000000000000", "sha256": "df060fb353d5d804cc1120e45de9491f36dfaaac646f0ddfb9c333067547dc8a"}, "in/1.csv": {"size": 14, "version": "1700000000000000000", "sha256": "09e2facec82003511f5bb1872c6a7e7d8fbea97caec9d815f186585ed3faf82a"}}}');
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
p.yaml: |
  version: 2
  profiles: {live: {datasets: {source: {path: in/*.csv}}}}
  datasets:
    source: {type: file, path: samples/*.csv, incremental: true}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, write: table]
