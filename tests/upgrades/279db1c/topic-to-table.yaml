.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085713147191-1e5df2/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085713147191-1e5df2",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:13+00:00",
   "seconds": 0.346,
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
.etlrelay/p.yaml/default/runs/20261226T085714407978-2ad3ff/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085714407978-2ad3ff",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:14+00:00",
   "seconds": 0.342,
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
    "stream=layout": {
     "format_version": 1,
     "sources": [
      "source"
     ],
     "windows": []
    },
    "source": {
     "format_version": 1,
     "topic": "etlrelay_upgrades",
     "offsets": {
      "0": 2,
      "1": 6
     },
     "columns": "/////3gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgABwAIAAAAAAAAAUAAAAA="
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
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": {"format_version": 1, "topic": "etlrelay_upgrades", "offsets": {"0": 2, "1": 6}, "columns": "/////3gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgABwAIAAAAAAAAAUAAAAA="}, "stream=layout": {"format_version": 1, "sources": ["source"], "windows": []}}');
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
p.yaml: |
  version: 2
  datasets:
    source: {type: kafka, brokers_env: KAFKA_BROKERS, topic: etlrelay_upgrades}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, write: table]
