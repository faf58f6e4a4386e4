.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085710837875-3074dc/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085710837875-3074dc",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:10+00:00",
   "seconds": 0.196,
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
.etlrelay/p.yaml/default/runs/20261226T085711903765-282f98/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085711903765-282f98",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:11+00:00",
   "seconds": 0.241,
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
    source: {type: kafka, brokers_env: KAFKA_BROKERS, topic: etlrelay_upgrades}
    file: {type: file, path: out.csv, mode: append}
  flows:
    main: [read: source, write: file]
