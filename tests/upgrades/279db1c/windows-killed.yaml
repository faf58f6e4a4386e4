.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/journal.json: |-
  {
   "format_version": 1,
   "run": "20261226T085840817740-9d137e",
   "entries": [
    {
     "dataset": "table",
     "title": "dataset \"table\" (table loaded)",
     "config": {
      "type": "sql",
      "connection_url_env": "DB_URL",
      "table_name": "loaded"
     },
     "recipe": "471e99bce562161a877a00069ac34517b112ecdcf4398eddd7b8f69f034d9dc7",
     "folder": ".",
     "publication": "20261226T085840817740-9d137e",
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
     "recipe": "8a7b2f4b68d84335378692a3b892c6e9837419f740fd5c138615acf55580ca0d",
     "folder": ".",
     "publication": "20261226T085840817740-9d137e",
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
     "recipe": "8f4dff0307c2620ea52e459205134240cb113b0ad8c95dc99a156dab2411f834",
     "folder": ".",
     "publication": "20261226T085840817740-9d137e",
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
     "recipe": "971e9ced4c5fe8142f87c7e9d3c09b47dfc37752cdd40f95ff6bd4b62ab2d998",
     "folder": ".",
     "publication": "20261226T085840817740-9d137e",
     "critical": true,
     "appends": true,
     "durable": true
    }
   ],
   "publishing": true,
   "fingerprint": null,
   "positions": {
    "source": 2,
    "window=main": {
     "holds": [
      "windows of 39600 s in UTC, by at",
      "b43e4259a197c834"
     ],
     "time": {
      "value": 50400000000,
      "latest": {
       "source/0": 50400000000
      },
      "heard": {
       "source/0": 1798275520.937643
      },
      "began": 1798275519.1380854
     },
     "rows": {
      "folder": "a6a731f8",
      "lengths": {
       "79200000000": 720
      }
     }
    },
    "stream=layout": {
     "format_version": 1,
     "sources": [
      "source"
     ],
     "windows": [
      "window=main"
     ]
    }
   }
  }
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085839154275-19c0a6/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085839154275-19c0a6",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:39+00:00",
   "seconds": 0.252,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "table": {
     "rows_written": 0,
     "status": "published"
    },
    "second": {
     "rows_written": 0,
     "status": "published"
    },
    "file": {
     "rows_written": 0,
     "status": "published"
    },
    "folder": {
     "rows_written": 0,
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
     "type": "window",
     "rows_in": 4,
     "rows_out": {
      "main": 0,
      "late": 0,
      "rejected": 0
     }
    },
    "main[2]": {
     "type": "aggregate",
     "rows_in": 0,
     "rows_out": {
      "main": 0
     }
    },
    "main[3]": {
     "type": "explode",
     "rows_in": 0,
     "rows_out": {
      "main": 0
     }
    },
    "main[4]": {
     "type": "select_columns",
     "rows_in": 0,
     "rows_out": {
      "main": 0
     }
    },
    "main[5]": {
     "type": "write",
     "rows_in": 0,
     "rows_out": {
      "main": 0,
      "rejected": 0
     }
    },
    "main[6]": {
     "type": "write",
     "rows_in": 0,
     "rows_out": {
      "main": 0,
      "rejected": 0
     }
    },
    "main[7]": {
     "type": "write",
     "rows_in": 0,
     "rows_out": {
      "main": 0,
      "rejected": 0
     }
    },
    "main[8]": {
     "type": "write",
     "rows_in": 0,
     "rows_out": {
      "main": 0,
      "rejected": 0
     }
    }
   },
   "diagnostics": []
  }
.etlrelay/p.yaml/default/runs/20261226T085840817740-9d137e/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085840817740-9d137e",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "running",
   "started": "2026-12-26T08:58:40+00:00",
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
    "source": 1,
    "window=main": {
     "holds": [
      "windows of 39600 s in UTC, by at",
      "b43e4259a197c834"
     ],
     "time": {
      "value": 14400000000,
      "latest": {
       "source/0": 14400000000
      },
      "heard": {
       "source/0": 1798275519.3043075
      },
      "began": 1798275519.1380854
     },
     "rows": {
      "folder": "a6a731f8",
      "lengths": {
       "39600000000": 720
      }
     }
    },
    "stream=layout": {
     "format_version": 1,
     "sources": [
      "source"
     ],
     "windows": [
      "window=main"
     ]
    }
   },
   "delivered": {},
   "fingerprint": null
  }
.etlrelay/p.yaml/default/windows/e299a2e8fdd03e80/a6a731f8/39600000000.rows: !!binary |
  AAAAAAAAAsj/////GAEAABAAAAAAAAoADAAGAAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAE
  AAAABAAAALgAAABwAAAAOAAAAAQAAABo////AAABChAAAAAcAAAABAAAAAAAAAAKAAAAd2luZG93
  X2VuZAAAXv///wAAAgCY////AAABChAAAAAgAAAABAAAAAAAAAAMAAAAd2luZG93X3N0YXJ0AAAA
  AJL///8AAAIAzP///wAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAAB
  QAAAABAAFAAIAAYABwAMAAAAEAAQAAAAAAABChAAAAAcAAAABAAAAAAAAAACAAAAYXQAAAAABgAI
  AAYABgAAAAAAAgD/////GAEAABQAAAAAAAAADAAWAAYABQAIAAwADAAAAAADBAAYAAAAgAAAAAAA
  AAAAAAoAGAAMAAQACAAKAAAAnAAAABAAAAAEAAAAAAAAAAAAAAAIAAAAAAAAAAAAAAAAAAAAAAAA
  AAAAAAAAAAAAIAAAAAAAAAAgAAAAAAAAAAAAAAAAAAAAIAAAAAAAAAAgAAAAAAAAAEAAAAAAAAAA
  AAAAAAAAAABAAAAAAAAAACAAAAAAAAAAYAAAAAAAAAAAAAAAAAAAAGAAAAAAAAAAIAAAAAAAAAAA
  AAAABAAAAAQAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAAAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAQA
  AAAAAAAAAAAAAAAAAAAApJPWAAAAAABIJ60BAAAAAOy6gwIAAAAAkE5aAwAAAAEAAAAAAAAAAgAA
  AAAAAAADAAAAAAAAAAQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAADFg4
  CQAAAAAMWDgJAAAAAAxYOAkAAAAADFg4CQAAAP////8AAAAA
.etlrelay/p.yaml/default/windows/e299a2e8fdd03e80/a6a731f8/79200000000.rows: !!binary |
  AAAAAAAAAsj/////GAEAABAAAAAAAAoADAAGAAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAE
  AAAABAAAALgAAABwAAAAOAAAAAQAAABo////AAABChAAAAAcAAAABAAAAAAAAAAKAAAAd2luZG93
  X2VuZAAAXv///wAAAgCY////AAABChAAAAAgAAAABAAAAAAAAAAMAAAAd2luZG93X3N0YXJ0AAAA
  AJL///8AAAIAzP///wAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAAB
  QAAAABAAFAAIAAYABwAMAAAAEAAQAAAAAAABChAAAAAcAAAABAAAAAAAAAACAAAAYXQAAAAABgAI
  AAYABgAAAAAAAgD/////GAEAABQAAAAAAAAADAAWAAYABQAIAAwADAAAAAADBAAYAAAAgAAAAAAA
  AAAAAAoAGAAMAAQACAAKAAAAnAAAABAAAAAEAAAAAAAAAAAAAAAIAAAAAAAAAAAAAAAAAAAAAAAA
  AAAAAAAAAAAAIAAAAAAAAAAgAAAAAAAAAAAAAAAAAAAAIAAAAAAAAAAgAAAAAAAAAEAAAAAAAAAA
  AAAAAAAAAABAAAAAAAAAACAAAAAAAAAAYAAAAAAAAAAAAAAAAAAAAGAAAAAAAAAAIAAAAAAAAAAA
  AAAABAAAAAQAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAAAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAQA
  AAAAAAAAAAAAAAAAAAAADFg4CQAAAACw6w4KAAAAAFR/5QoAAAAA+BK8CwAAAAsAAAAAAAAADAAA
  AAAAAAANAAAAAAAAAA4AAAAAAAAAAAxYOAkAAAAADFg4CQAAAAAMWDgJAAAAAAxYOAkAAAAAGLBw
  EgAAAAAYsHASAAAAABiwcBIAAAAAGLBwEgAAAP////8AAAAA
.etlrelay/p.yaml/default/work/7365636f6e64.rows: !!binary |
  AAAAAAAAAIj/////eAAAABAAAAAAAAoADAAGAAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAE
  AAAAAQAAABQAAAAQABQACAAGAAcADAAAABAAEAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4A
  AAAIAAwACAAHAAgAAAAAAAABQAAAAP////8AAAAAAAAAAAAAATj/////eAAAABAAAAAAAAoADAAG
  AAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAEAAAAAQAAABQAAAAQABQACAAGAAcADAAAABAA
  EAAAAAAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAABQAAAAP////+I
  AAAAFAAAAAAAAAAMABYABgAFAAgADAAMAAAAAAMEABgAAAAgAAAAAAAAAAAACgAYAAwABAAIAAoA
  AAA8AAAAEAAAAAQAAAAAAAAAAAAAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAgAAAAAAAA
  AAAAAAABAAAABAAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAgAAAAAAAAADAAAAAAAAAAQAAAAAAAAA
  /////wAAAAA=
.etlrelay-762069bc07a6e1b5.20261226T085840817740-9d137e.ready/.20261226T085840817740-9d137e: ''
.etlrelay-762069bc07a6e1b5.20261226T085840817740-9d137e.ready/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////3gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgABwAIAAAAAAAAAUAAAAA="}'
.etlrelay-762069bc07a6e1b5.20261226T085840817740-9d137e.ready/part-20261226T085840817740-9d137e.jsonl: |
  {"n":1}
  {"n":2}
  {"n":3}
  {"n":4}
.etlrelay-762069bc07a6e1b5.lock: ''
.etlrelay-bad417daf9268570.20261226T085840817740-9d137e.ready: |
  1
  2
  3
  4
.etlrelay-bad417daf9268570.lock: ''
chunks.jsonl: |
  [1, 2, 3, 4]
  [11, 12, 13, 14]
first.db: |
  BEGIN TRANSACTION;
  CREATE TABLE _etlrelay_state (
  	name VARCHAR(255) NOT NULL, 
  	pipeline TEXT NOT NULL, 
  	format_version INTEGER NOT NULL, 
  	value TEXT, 
  	PRIMARY KEY (name)
  );
  INSERT INTO "_etlrelay_state" VALUES('published:20261226T085840817740-9d137e:2cab953f2b3607b36259abeb3703329d','p.yaml',1,NULL);
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": 2, "window=main": {"holds": ["windows of 39600 s in UTC, by at", "b43e4259a197c834"], "time": {"value": 50400000000, "latest": {"source/0": 50400000000}, "heard": {"source/0": 1798275520.937643}, "began": 1798275519.1380854}, "rows": {"folder": "a6a731f8", "lengths": {"79200000000": 720}}}, "stream=layout": {"format_version": 1, "sources": ["source"], "windows": ["window=main"]}}');
  CREATE TABLE "loaded" ("n" INTEGER);
  INSERT INTO "loaded" VALUES(1);
  INSERT INTO "loaded" VALUES(2);
  INSERT INTO "loaded" VALUES(3);
  INSERT INTO "loaded" VALUES(4);
  COMMIT;
out/.etlrelay-folder: '{"format_version": 1, "partition_by": [], "schema": "/////3gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgABwAIAAAAAAAAAUAAAAA="}'
out.csv: |
  "n"
p.yaml: |
  version: 2
  contracts: {Row: {at: timestamp, n: int}}
  datasets:
    source: {type: chunks, path: chunks.jsonl, contract: Row}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
    second: {type: sql, connection_url_env: SECOND_URL, table_name: loaded}
    file: {type: file, path: out.csv, mode: append}
    folder: {type: file, path: out/, format: jsonl, mode: append}
  flows:
    main: [read: source, window: {column: at, size: 11h}, aggregate: {columns: {n: list(n)}}, explode: n, select_columns: [n], write: table, write: second, write: file, write: folder]
plugins/chunked-1.dist-info/METADATA: |
  Name: chunked
  Version: 1
plugins/chunked-1.dist-info/entry_points.txt: |
  [etlrelay.sources]
  chunks = chunked:Chunks
plugins/chunked.py: |
  import json
  from pathlib import Path

  import pyarrow as pa

  from etlrelay.plugins import Chunk, Component, Extent, Mark, Traits


  class Chunks(Component):
      """A stream. Each line of `path` is a chunk, as a list of its rows' hours."""

      path: str

      def traits(self, context):
          return Traits(extent=Extent.ENDLESS)

      def scan(self, request):
          lines = Path(self.path).read_text().splitlines()
          for index in range(request.position or 0, len(lines)):
              hours = json.loads(lines[index])
              at = pa.array([hour * 3_600_000_000 for hour in hours], pa.timestamp("us"))
              yield Chunk(pa.table({"at": at, "n": hours}), mark=Mark(index + 1, "0"))
second.db: |
  BEGIN TRANSACTION;
  CREATE TABLE _etlrelay_state (
  	name VARCHAR(255) NOT NULL, 
  	pipeline TEXT NOT NULL, 
  	format_version INTEGER NOT NULL, 
  	value TEXT, 
  	PRIMARY KEY (name)
  );
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": 1, "window=main": {"holds": ["windows of 39600 s in UTC, by at", "b43e4259a197c834"], "time": {"value": 14400000000, "latest": {"source/0": 14400000000}, "heard": {"source/0": 1798275519.3043075}, "began": 1798275519.1380854}, "rows": {"folder": "a6a731f8", "lengths": {"39600000000": 720}}}, "stream=layout": {"format_version": 1, "sources": ["source"], "windows": ["window=main"]}}');
  CREATE TABLE "loaded" ("n" INTEGER);
  COMMIT;
