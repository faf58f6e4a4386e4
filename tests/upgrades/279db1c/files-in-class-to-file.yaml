.etlrelay/.gitignore: |
  *
.etlrelay/copying%3ACopy/default/lock: ''
.etlrelay/copying%3ACopy/default/runs/20261226T085648281494-09ae4b/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085648281494-09ae4b",
   "pipeline": "copying:Copy",
   "name": "copy",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:48+00:00",
   "seconds": 0.035,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "target": {
     "rows_written": 4,
     "status": "published"
    }
   },
   "steps": {
    "source": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "target": {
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
.etlrelay/copying%3ACopy/default/runs/20261226T085649230779-0a57b3/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085649230779-0a57b3",
   "pipeline": "copying:Copy",
   "name": "copy",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:56:49+00:00",
   "seconds": 0.04,
   "datasets": {
    "source": {
     "rows_read": 4
    },
    "target": {
     "rows_written": 4,
     "status": "published"
    }
   },
   "steps": {
    "source": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "target": {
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
.etlrelay/copying%3ACopy/default/state.json: |-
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
copying.py: |
  from etlrelay_flow import DataContract, Extract, Flow, Load


  class Row(DataContract):
      n: int


  class Copy(Flow):
      source: Extract[Row] = Extract(asset="source")
      target: Load[Row] = Load(input=source, asset="target")
etlrelay.yaml: |
  datasets:
    source: {type: file, path: in/*.csv, incremental: true}
    target: {type: file, path: out.csv, mode: append}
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
  11
  12
  13
  14
