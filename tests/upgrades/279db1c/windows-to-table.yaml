.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085708497474-353e9c/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085708497474-353e9c",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:08+00:00",
   "seconds": 0.095,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "table": {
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
    }
   },
   "diagnostics": []
  }
.etlrelay/p.yaml/default/runs/20261226T085709757152-3c7ad4/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085709757152-3c7ad4",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:09+00:00",
   "seconds": 0.141,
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
     "type": "window",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "late": 0,
      "rejected": 0
     }
    },
    "main[2]": {
     "type": "aggregate",
     "rows_in": 4,
     "rows_out": {
      "main": 1
     }
    },
    "main[3]": {
     "type": "explode",
     "rows_in": 1,
     "rows_out": {
      "main": 4
     }
    },
    "main[4]": {
     "type": "select_columns",
     "rows_in": 4,
     "rows_out": {
      "main": 4
     }
    },
    "main[5]": {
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
       "source/0": 1798275429.8100488
      },
      "began": 1798275428.4792116
     },
     "rows": {
      "folder": "1e2d2536",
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
    },
    "source": 2
   },
   "delivered": {},
   "fingerprint": null
  }
.etlrelay/p.yaml/default/windows/e299a2e8fdd03e80/1e2d2536/79200000000.rows: !!binary |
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
  INSERT INTO "_etlrelay_state" VALUES('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{"source": 2, "window=main": {"holds": ["windows of 39600 s in UTC, by at", "b43e4259a197c834"], "time": {"value": 50400000000, "latest": {"source/0": 50400000000}, "heard": {"source/0": 1798275429.8100488}, "began": 1798275428.4792116}, "rows": {"folder": "1e2d2536", "lengths": {"79200000000": 720}}}, "stream=layout": {"format_version": 1, "sources": ["source"], "windows": ["window=main"]}}');
  CREATE TABLE "loaded" ("n" INTEGER);
  INSERT INTO "loaded" VALUES(1);
  INSERT INTO "loaded" VALUES(2);
  INSERT INTO "loaded" VALUES(3);
  INSERT INTO "loaded" VALUES(4);
  COMMIT;
p.yaml: |
  version: 2
  contracts: {Row: {at: timestamp, n: int}}
  datasets:
    source: {type: chunks, path: chunks.jsonl, contract: Row}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, window: {column: at, size: 11h}, aggregate: {columns: {n: list(n)}}, explode: n, select_columns: [n], write: table]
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
