.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085634354352-2439a3/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085634354352-2439a3",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:34+00:00",
   "seconds": 0.069,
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
.etlrelay/p.yaml/default/runs/20261226T085635465677-ca9d5e/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085635465677-ca9d5e",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:35+00:00",
   "seconds": 0.066,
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
p.yaml: |
  version: 2
  datasets:
    source: {type: file, path: ./in/*.csv, incremental: true}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, write: table]
