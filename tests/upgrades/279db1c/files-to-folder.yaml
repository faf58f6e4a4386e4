.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085715454056-2e51cb/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085715454056-2e51cb",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:15+00:00",
   "seconds": 0.031,
   "datasets": {
    "source": {
     "rows_read": 4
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
    }
   },
   "diagnostics": []
  }
.etlrelay/p.yaml/default/runs/20261226T085716210994-105163/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085716210994-105163",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:16+00:00",
   "seconds": 0.042,
   "datasets": {
    "source": {
     "rows_read": 4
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
out/part-20261226T085715454056-2e51cb.jsonl: |
  {"n":1}
  {"n":2}
  {"n":3}
  {"n":4}
out/part-20261226T085716210994-105163.jsonl: |
  {"n":11}
  {"n":12}
  {"n":13}
  {"n":14}
p.yaml: |
  version: 2
  datasets:
    source: {type: file, path: in/*.csv, incremental: true}
    folder: {type: file, path: out/, format: jsonl, mode: append}
  flows:
    main: [read: source, write: folder]
