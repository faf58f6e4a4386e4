.etlrelay/%28jobs%29/default/0cf67fc72b3c86c7a454f6d86b43ed24.json: |-
  {
   "format_version": 1,
   "seen": {
    "in.csv": "14 1700000000000000000"
   }
  }
.etlrelay/%28jobs%29/default/lock: ''
.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085856709561-bbc9e1/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085856709561-bbc9e1",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:56+00:00",
   "seconds": 0.032,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "file": {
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
.etlrelay/p.yaml/default/runs/20261226T085858423412-663e2b/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085858423412-663e2b",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:58+00:00",
   "seconds": 0.036,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "file": {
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
   "positions": {},
   "delivered": {},
   "fingerprint": null
  }
etlrelay.yaml: |
  jobs:
    load: {run: p.yaml, trigger: source}
in.csv: |
  n
  11
  12
  13
  14
out.csv: |
  "n"
  1
  2
  3
  4
  11
  12
  13
  14
p.yaml: |
  version: 2
  datasets:
    source: {type: file, path: in.csv}
    file: {type: file, path: out.csv, mode: append}
  flows:
    main: [read: source, write: file]
