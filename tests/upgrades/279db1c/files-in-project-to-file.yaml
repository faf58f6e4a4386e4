.etlrelay/.gitignore: |
  *
.etlrelay/jobs%2Fp.yaml/default/lock: ''
.etlrelay/jobs%2Fp.yaml/default/runs/20261226T085644161269-702788/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085644161269-702788",
   "pipeline": "jobs/p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:44+00:00",
   "seconds": 0.042,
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
.etlrelay/jobs%2Fp.yaml/default/runs/20261226T085645028479-2eb65c/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085645028479-2eb65c",
   "pipeline": "jobs/p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:45+00:00",
   "seconds": 0.046,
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
.etlrelay/jobs%2Fp.yaml/default/state.json: |-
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
etlrelay.yaml: |
  datasets:
    file: {type: file, path: out.csv, mode: append}
jobs/in/0.csv: |
  n
  1
  2
  3
  4
jobs/in/1.csv: |
  n
  11
  12
  13
  14
jobs/p.yaml: |
  version: 2
  datasets:
    source: {type: file, path: in/*.csv, incremental: true}
  flows:
    main: [read: source, write: file]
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
