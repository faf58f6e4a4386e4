.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085854131553-e54093/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085854131553-e54093",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:54+00:00",
   "seconds": 0.052,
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
     "type": "validate",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0,
      "metrics": 1
     }
    },
    "main[2]": {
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
.etlrelay/p.yaml/default/runs/20261226T085855060666-b6d5f4/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085855060666-b6d5f4",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "failed",
   "started": "2026-12-26T08:58:55+00:00",
   "seconds": 0.058,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "file": {
     "rows_written": 0,
     "status": "not published"
    }
   },
   "steps": {
    "main[0]": {
     "type": "read",
     "rows_in": 0,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[1]": {
     "type": "validate",
     "rows_in": 0,
     "rows_out": {
      "main": 0,
      "rejected": 0,
      "metrics": 0
     }
    },
    "main[2]": {
     "type": "write",
     "rows_in": 0,
     "rows_out": {
      "main": 0,
      "rejected": 0
     }
    }
   },
   "diagnostics": [
    {
     "severity": "error",
     "code": "contract-violation",
     "message": "step \"main[1]\" (validate): row 3 of its input: n < 13 is not true (n = \"13\"). To route such rows, give this step an id and add a flow with from: ID.rejected",
     "file": "p.yaml",
     "line": 6,
     "column": 24
    }
   ]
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
out.csv: |
  "n"
  1
  2
  3
  4
p.yaml: |
  version: 2
  datasets:
    source: {type: file, path: in/*.csv, incremental: true}
    file: {type: file, path: out.csv, mode: append}
  flows:
    main: [read: source, validate: {rules: [{code: few, require: n < 13}]}, write: file]
