.etlrelay/.gitignore: |
  *
.etlrelay/steps.yaml/default/lock: ''
.etlrelay/steps.yaml/default/runs/20261226T085842538073-4c64bb/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085842538073-4c64bb",
   "pipeline": "steps.yaml",
   "name": "steps",
   "profile": null,
   "parameters": {
    "least": "2"
   },
   "status": "succeeded",
   "started": "2026-12-26T08:58:42+00:00",
   "seconds": 1.257,
   "datasets": {
    "shops": {
     "rows_read": 2
    },
    "sales": {
     "rows_read": 4
    },
    "where": {
     "rows_written": 2,
     "status": "published"
    },
    "limit": {
     "rows_written": 2,
     "status": "published"
    },
    "read": {
     "rows_written": 3,
     "status": "published"
    },
    "unread": {
     "rows_written": 1,
     "status": "published"
    },
    "untyped": {
     "rows_written": 2,
     "status": "published"
    },
    "select": {
     "rows_written": 3,
     "status": "published"
    },
    "rename": {
     "rows_written": 3,
     "status": "published"
    },
    "filter": {
     "rows_written": 2,
     "status": "published"
    },
    "filter_text": {
     "rows_written": 2,
     "status": "published"
    },
    "filter_parameter": {
     "rows_written": 2,
     "status": "published"
    },
    "derive": {
     "rows_written": 3,
     "status": "published"
    },
    "where_true": {
     "rows_written": 3,
     "status": "published"
    },
    "validate": {
     "rows_written": 3,
     "status": "published"
    },
    "validate_class": {
     "rows_written": 3,
     "status": "published"
    },
    "validate_rules": {
     "rows_written": 2,
     "status": "published"
    },
    "invalid": {
     "rows_written": 1,
     "status": "published"
    },
    "metrics": {
     "rows_written": 1,
     "status": "published"
    },
    "join": {
     "rows_written": 2,
     "status": "published"
    },
    "join_list": {
     "rows_written": 2,
     "status": "published"
    },
    "join_left": {
     "rows_written": 3,
     "status": "published"
    },
    "unmatched": {
     "rows_written": 1,
     "status": "published"
    },
    "aggregate": {
     "rows_written": 1,
     "status": "published"
    },
    "aggregate_by": {
     "rows_written": 2,
     "status": "published"
    },
    "deduplicate": {
     "rows_written": 2,
     "status": "published"
    },
    "deduplicate_last": {
     "rows_written": 2,
     "status": "published"
    },
    "duplicates": {
     "rows_written": 1,
     "status": "published"
    },
    "sql": {
     "rows_written": 2,
     "status": "published"
    },
    "explode": {
     "rows_written": 4,
     "status": "published"
    },
    "window": {
     "rows_written": 3,
     "status": "published"
    },
    "window_zoned": {
     "rows_written": 2,
     "status": "published"
    },
    "partition": {
     "rows_written": 3,
     "status": "published"
    },
    "partition_list": {
     "rows_written": 3,
     "status": "published"
    },
    "function": {
     "rows_written": 1,
     "status": "published"
    },
    "function_set": {
     "rows_written": 2,
     "status": "published"
    },
    "transformation": {
     "rows_written": 3,
     "status": "published"
    },
    "transformation_set": {
     "rows_written": 2,
     "status": "published"
    },
    "unknown": {
     "rows_written": 1,
     "status": "published"
    },
    "merged": {
     "rows_written": 4,
     "status": "published"
    },
    "renamed": {
     "rows_written": 3,
     "status": "published"
    }
   },
   "steps": {
    "towns[0]": {
     "type": "read",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "sale_read": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 3,
      "rejected": 1
     }
    },
    "few[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "few[1]": {
     "type": "select_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "join[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "join[1]": {
     "type": "join",
     "rows_in": 3,
     "rows_out": {
      "main": 2,
      "unmatched": 1
     }
    },
    "join_list[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "join_list[1]": {
     "type": "join",
     "rows_in": 3,
     "rows_out": {
      "main": 2,
      "unmatched": 1
     }
    },
    "join_left[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "join_left[1]": {
     "type": "rename_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "joined": {
     "type": "join",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "unmatched": 1
     }
    },
    "function_set[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "function_set[1]": {
     "type": "python",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     }
    },
    "transformation_set[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "transformation_set[1]": {
     "type": "select_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "located": {
     "type": "python",
     "rows_in": 3,
     "rows_out": {
      "known": 2,
      "unknown": 1
     },
     "identities": {
      "known": "locate@2.0.0#known",
      "unknown": "locate@2.0.0#unknown"
     }
    },
    "where[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "where[1]": {
     "type": "where",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     },
     "rows_filtered": 1
    },
    "where[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "limit[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "limit[1]": {
     "type": "limit",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     },
     "rows_filtered": 1
    },
    "limit[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "merged[0]": {
     "type": "from",
     "rows_in": 4,
     "rows_out": {
      "main": 4
     }
    },
    "read[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "read[1]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "unread[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "unread[1]": {
     "type": "select_columns",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "unread[2]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "untyped[0]": {
     "type": "read",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "untyped[1]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "select[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "select[1]": {
     "type": "select_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "select[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "rename[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "rename[1]": {
     "type": "rename_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "rename[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "filter[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "filter[1]": {
     "type": "filter_rows",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     },
     "rows_filtered": 1
    },
    "filter[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "filter_text[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "filter_text[1]": {
     "type": "filter_rows",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     },
     "rows_filtered": 1
    },
    "filter_text[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "filter_parameter[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "filter_parameter[1]": {
     "type": "filter_rows",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     },
     "rows_filtered": 1
    },
    "filter_parameter[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "derive[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "derive[1]": {
     "type": "derive",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "derive[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "where_true[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "where_true[1]": {
     "type": "where",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     },
     "rows_filtered": 0
    },
    "where_true[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "validate[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "validate[1]": {
     "type": "validate",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0,
      "metrics": 1
     }
    },
    "validate[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "validate_class[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "validate_class[1]": {
     "type": "validate",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0,
      "metrics": 1
     }
    },
    "validate_class[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "validate_rules[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "checked": {
     "type": "validate",
     "rows_in": 3,
     "rows_out": {
      "main": 2,
      "rejected": 1,
      "metrics": 1
     }
    },
    "validate_rules[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "invalid[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "invalid[1]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "metrics[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "metrics[1]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "join[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "join_list[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "join_left[3]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "unmatched[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "unmatched[1]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "aggregate[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "aggregate[1]": {
     "type": "aggregate",
     "rows_in": 3,
     "rows_out": {
      "main": 1
     }
    },
    "aggregate[2]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "aggregate_by[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "aggregate_by[1]": {
     "type": "aggregate",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     }
    },
    "aggregate_by[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "deduplicate[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "deduplicate[1]": {
     "type": "deduplicate",
     "rows_in": 3,
     "rows_out": {
      "main": 2,
      "duplicates": 1
     }
    },
    "deduplicate[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "deduplicate_last[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "last": {
     "type": "deduplicate",
     "rows_in": 3,
     "rows_out": {
      "main": 2,
      "duplicates": 1
     }
    },
    "deduplicate_last[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "duplicates[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "duplicates[1]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "sql[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "sql[1]": {
     "type": "sql",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     }
    },
    "sql[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "explode[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "explode[1]": {
     "type": "select_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "explode[2]": {
     "type": "explode",
     "rows_in": 3,
     "rows_out": {
      "main": 4
     }
    },
    "explode[3]": {
     "type": "write",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "window[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "window[1]": {
     "type": "window",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "late": 0,
      "rejected": 0
     }
    },
    "window[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "window_zoned[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "window_zoned[1]": {
     "type": "window",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "late": 0,
      "rejected": 0
     }
    },
    "window_zoned[2]": {
     "type": "aggregate",
     "rows_in": 3,
     "rows_out": {
      "main": 2
     }
    },
    "window_zoned[3]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "partition[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "partition[1]": {
     "type": "partition",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "partition[2]": {
     "type": "deduplicate",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "duplicates": 0
     }
    },
    "partition[3]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "partition_list[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "partition_list[1]": {
     "type": "partition",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "partition_list[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "function[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "function[1]": {
     "type": "python",
     "rows_in": 3,
     "rows_out": {
      "main": 1
     }
    },
    "function[2]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "function_set[2]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "transformation[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "transformation[1]": {
     "type": "select_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "transformation[2]": {
     "type": "python",
     "rows_in": 3,
     "rows_out": {
      "kept": 3
     },
     "identities": {
      "kept": "keep@1.0.0#kept"
     }
    },
    "transformation[3]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    },
    "transformation_set[3]": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "unknown[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "unknown[1]": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "merged[1]": {
     "type": "write",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "renamed[0]": {
     "type": "from",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "renamed[1]": {
     "type": "select_columns",
     "rows_in": 3,
     "rows_out": {
      "main": 3
     }
    },
    "renamed[2]": {
     "type": "write",
     "rows_in": 3,
     "rows_out": {
      "main": 3,
      "rejected": 0
     }
    }
   },
   "diagnostics": []
  }
.etlrelay/steps.yaml/default/runs/20261226T085845589508-7a5f9f/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085845589508-7a5f9f",
   "pipeline": "steps.yaml",
   "name": "steps",
   "profile": null,
   "parameters": {
    "least": "2"
   },
   "status": "running",
   "started": "2026-12-26T08:58:45+00:00",
   "seconds": 0.001,
   "datasets": {},
   "steps": {},
   "diagnostics": []
  }
.etlrelay/steps.yaml/default/state.json: |-
  {
   "format_version": 1,
   "positions": {},
   "delivered": {
    "where": {
     "config": {
      "type": "file",
      "path": "out/where.jsonl",
      "mode": "append"
     },
     "recipe": "5e44bb1b659dd5e7a17899217625ade4d90b5448baa7aa821ef56d4cc487d902"
    },
    "limit": {
     "config": {
      "type": "file",
      "path": "out/limit.jsonl",
      "mode": "append"
     },
     "recipe": "8adf89dfe27ef046ec1f885153aed257b6cb57d955cfa9a0f4ace8bd842e1236"
    },
    "read": {
     "config": {
      "type": "file",
      "path": "out/read.jsonl",
      "mode": "append"
     },
     "recipe": "1c941f6cf2e63302ef373f954dda84ee7d563b998061784a590e5dc13b03089a"
    },
    "unread": {
     "config": {
      "type": "file",
      "path": "out/unread.jsonl",
      "mode": "append"
     },
     "recipe": "d88ea83fc77f084c57fceaca283b7ec388d25d6a76b040cecb2e0b301ad02caa"
    },
    "untyped": {
     "config": {
      "type": "file",
      "path": "out/untyped.jsonl",
      "mode": "append"
     },
     "recipe": "761efde1f411fc6360fdfe83522e5610e4cc475c4a50d3e2a17e9fe9ffc63f6a"
    },
    "select": {
     "config": {
      "type": "file",
      "path": "out/select.jsonl",
      "mode": "append"
     },
     "recipe": "b4976b71e8494c8fc02e036b93c00b1035d492d9be169888f14d52615448c379"
    },
    "rename": {
     "config": {
      "type": "file",
      "path": "out/rename.jsonl",
      "mode": "append"
     },
     "recipe": "2ab750042afc5e8a306df258ef4e63105a1574b9b9b0519f5fc4f4cde187fa62"
    },
    "filter": {
     "config": {
      "type": "file",
      "path": "out/filter.jsonl",
      "mode": "append"
     },
     "recipe": "4fd2940fd5399b8c35ff969f39c3d0e6dc6d7dc8668e720b8a9044468d315532"
    },
    "filter_text": {
     "config": {
      "type": "file",
      "path": "out/filter_text.jsonl",
      "mode": "append"
     },
     "recipe": "5091509182c7f128c67838282d02a58740284970150da994d91efa56027247c5"
    },
    "filter_parameter": {
     "config": {
      "type": "file",
      "path": "out/filter_parameter.jsonl",
      "mode": "append"
     },
     "recipe": "977f39cffc763e2077a66a51bb934f89a0c51254b2a839952bd079465a671d8d"
    },
    "derive": {
     "config": {
      "type": "file",
      "path": "out/derive.jsonl",
      "mode": "append"
     },
     "recipe": "2acdbfdaeaa55817eaeb88bcb3a41a4a30d739edad808bb46f125cc1ba24c638"
    },
    "where_true": {
     "config": {
      "type": "file",
      "path": "out/where_true.jsonl",
      "mode": "append"
     },
     "recipe": "a61090d0029120d6f902a55961f0d20c5584a28f146ac5abeb01bf8a156850a5"
    },
    "validate": {
     "config": {
      "type": "file",
      "path": "out/validate.jsonl",
      "mode": "append"
     },
     "recipe": "832fa12d65c9050caf3b65b44ac4f353b43702e47e9f1319bdf2d6ce96ac7a6b"
    },
    "validate_class": {
     "config": {
      "type": "file",
      "path": "out/validate_class.jsonl",
      "mode": "append"
     },
     "recipe": "2b41a92a0aa02f8cc71765f314a8fdfc5f0f0c1aac55cee91445928941201ee4"
    },
    "validate_rules": {
     "config": {
      "type": "file",
      "path": "out/validate_rules.jsonl",
      "mode": "append"
     },
     "recipe": "bba58586a3f6afd91f8ab9b89a757cfac381cdcdf8cfce3acd466e9e53436907"
    },
    "invalid": {
     "config": {
      "type": "file",
      "path": "out/invalid.jsonl",
      "mode": "append"
     },
     "recipe": "427e97223c4e2d9c468d102f0b1d4b9f4179356ed0aa62c52be89e85106aea8f"
    },
    "metrics": {
     "config": {
      "type": "file",
      "path": "out/metrics.jsonl",
      "mode": "append"
     },
     "recipe": "e99c45b2b2482e714f74063766f2eaef2cc97f3613f7f6436891229e066d3d0e"
    },
    "join": {
     "config": {
      "type": "file",
      "path": "out/join.jsonl",
      "mode": "append"
     },
     "recipe": "44b680ca7277480f7239b2e7cd073c8497648d95975de4ffc26b24e0b1a8d89c"
    },
    "join_list": {
     "config": {
      "type": "file",
      "path": "out/join_list.jsonl",
      "mode": "append"
     },
     "recipe": "44b680ca7277480f7239b2e7cd073c8497648d95975de4ffc26b24e0b1a8d89c"
    },
    "join_left": {
     "config": {
      "type": "file",
      "path": "out/join_left.jsonl",
      "mode": "append"
     },
     "recipe": "9c3804471a8cc43de41edbefa5abd13573754b287cb9feebbdc2d66b196e50d4"
    },
    "unmatched": {
     "config": {
      "type": "file",
      "path": "out/unmatched.jsonl",
      "mode": "append"
     },
     "recipe": "7662387db37a0e9a66dfe35ed8d74ef24f764479268914eeb75250b3e8935585"
    },
    "aggregate": {
     "config": {
      "type": "file",
      "path": "out/aggregate.jsonl",
      "mode": "append"
     },
     "recipe": "6fa70d6cf9062620a1dff0f740cc7ccbf8a1e1d81097186c727f0506aade75f2"
    },
    "aggregate_by": {
     "config": {
      "type": "file",
      "path": "out/aggregate_by.jsonl",
      "mode": "append"
     },
     "recipe": "00871a04319f6bcc78f982a2829abbba24ea92fd4f553930e3fa77b55e242bee"
    },
    "deduplicate": {
     "config": {
      "type": "file",
      "path": "out/deduplicate.jsonl",
      "mode": "append"
     },
     "recipe": "4a70587cbc77158274c516c53bea29beeee704c9b47d4b6f0dc1d64cf44b09ce"
    },
    "deduplicate_last": {
     "config": {
      "type": "file",
      "path": "out/deduplicate_last.jsonl",
      "mode": "append"
     },
     "recipe": "b6dc092e8df3d4ea63f9604d5adb627559da2788f3fda1cf2fc694478d7be9c2"
    },
    "duplicates": {
     "config": {
      "type": "file",
      "path": "out/duplicates.jsonl",
      "mode": "append"
     },
     "recipe": "b7ca108443fc4d5828803dec4350ebe894b04ed3a399770358b8b8b8abf339db"
    },
    "sql": {
     "config": {
      "type": "file",
      "path": "out/sql.jsonl",
      "mode": "append"
     },
     "recipe": "4535c64c2d4990c9034069e2323a0971a118c97e42ad15da15727debe9da6f4e"
    },
    "explode": {
     "config": {
      "type": "file",
      "path": "out/explode.jsonl",
      "mode": "append"
     },
     "recipe": "0a83723217b4d75a931fa6902035f76c3583d1e1a6fc78b466e343a6e10847b5"
    },
    "window": {
     "config": {
      "type": "file",
      "path": "out/window.jsonl",
      "mode": "append"
     },
     "recipe": "9889e54f6c52f6c55faf13ccf90c487a6161e5ce4924eaca1241c6282d719619"
    },
    "window_zoned": {
     "config": {
      "type": "file",
      "path": "out/window_zoned.jsonl",
      "mode": "append"
     },
     "recipe": "525caace01d8abaddcc58f2668ca4d1124ce48a1d36771b65bbbdff43c4fcf9a"
    },
    "partition": {
     "config": {
      "type": "file",
      "path": "out/partition.jsonl",
      "mode": "append"
     },
     "recipe": "5c8e142c5346bd00a8a11db6af6db3aab51efdd42774358c7481c00e677a1979"
    },
    "partition_list": {
     "config": {
      "type": "file",
      "path": "out/partition_list.jsonl",
      "mode": "append"
     },
     "recipe": "d1dc8bc73af6db325c39591f020ea123c021052c75fc27fafc003b729ed4f793"
    },
    "function": {
     "config": {
      "type": "file",
      "path": "out/function.jsonl",
      "mode": "append"
     },
     "recipe": "4ee584aecf214305a740eea0b6ec15d12e00d355a190a76952e68dd351ab8a58"
    },
    "function_set": {
     "config": {
      "type": "file",
      "path": "out/function_set.jsonl",
      "mode": "append"
     },
     "recipe": "b70fcc4c62a059a279f80ff5828a1cfe663e8cf5009bfd6b66173aaa3c4858bc"
    },
    "transformation": {
     "config": {
      "type": "file",
      "path": "out/transformation.jsonl",
      "mode": "append"
     },
     "recipe": "44937359b3c9a6df4fbe4a85de5f3bddb87ba90929519c6391bacdddb89b635a"
    },
    "transformation_set": {
     "config": {
      "type": "file",
      "path": "out/transformation_set.jsonl",
      "mode": "append"
     },
     "recipe": "4aaf28e16af0492219fbe4063b5f43499b7f6de99ec09bc35c142adb627c5148"
    },
    "unknown": {
     "config": {
      "type": "file",
      "path": "out/unknown.jsonl",
      "mode": "append"
     },
     "recipe": "fff5f20569539b77fb99f1fac83aba40a0dc7740b417c7404d530d9733ff4666"
    },
    "merged": {
     "config": {
      "type": "file",
      "path": "out/merged.jsonl",
      "mode": "append"
     },
     "recipe": "eed85224714feba3ccecaa93b657f9a679af7453522b164a479c89b21b00076d"
    },
    "renamed": {
     "config": {
      "type": "file",
      "path": "out/renamed.jsonl",
      "mode": "append"
     },
     "recipe": "d1bd5efd06e2a1f58e7cb157f253280201d233d33c66fa5eb1476cec9227a4ea"
    }
   },
   "fingerprint": "f6f09fa2e7fef91c2e94e9b0e2fc516b63ec799263c29d6e37ea09e5db2dfd1f"
  }
out/aggregate.jsonl: |
  {"total":7.75}
  {"total":7.75}
out/aggregate_by.jsonl: |
  {"shop":"a","top":2}
  {"shop":"c","top":3}
  {"shop":"a","top":2}
  {"shop":"c","top":3}
out/deduplicate.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/deduplicate_last.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/derive.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"twice":2,"more":4}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"twice":4,"more":6}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"twice":6,"more":8}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"twice":2,"more":4}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"twice":4,"more":6}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"twice":6,"more":8}
out/duplicates.jsonl: |
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
out/explode.jsonl: |
  {"n":1,"tags":"x"}
  {"n":1,"tags":"y"}
  {"n":2,"tags":"x"}
  {"n":3,"tags":"z"}
  {"n":1,"tags":"x"}
  {"n":1,"tags":"y"}
  {"n":2,"tags":"x"}
  {"n":3,"tags":"z"}
out/filter.jsonl: |
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/filter_parameter.jsonl: |
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/filter_text.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
out/function.jsonl: |
  {"n":1}
  {"n":1}
out/function_set.jsonl: |
  {"n":1}
  {"n":2}
  {"n":1}
  {"n":2}
out/invalid.jsonl: |
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"reason_code":"cheap","reason":"too dear","violations":[{"field":"price","code":"cheap","message":"too dear"}]}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"reason_code":"cheap","reason":"too dear","violations":[{"field":"price","code":"cheap","message":"too dear"}]}
out/join.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"town":"Aarhus"}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"town":"Aarhus"}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"town":"Aarhus"}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"town":"Aarhus"}
out/join_left.jsonl: |
  {"n":1,"at_shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"town":"Aarhus"}
  {"n":2,"at_shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"town":"Aarhus"}
  {"n":3,"at_shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"town":null}
  {"n":1,"at_shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"town":"Aarhus"}
  {"n":2,"at_shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"town":"Aarhus"}
  {"n":3,"at_shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"town":null}
out/join_list.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"town":"Aarhus"}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"town":"Aarhus"}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"town":"Aarhus"}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"town":"Aarhus"}
out/limit.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
out/merged.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
out/metrics.jsonl: |
  {"input_count":3,"valid_count":2,"rejected_count":1}
  {"input_count":3,"valid_count":2,"rejected_count":1}
out/partition.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/partition_list.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/read.jsonl: |
  {"n":1,"shop":"a","day":"2026-03-14","sold":"2026-03-14T09:00:00Z","price":1.50,"mail":"a@example.org","tags":["x","y"],"buyer":{"name":"Ann","card":"1234"},"lines":[{"sku":"p","count":1}],"flag":true,"share":0.5,"opens":"08:00:00","local":"2026-03-14T10:00:00","extra":{"k":1},"photo":null,"origin":"sales.jsonl"}
  {"n":2,"shop":"a","day":"2026-03-14","sold":"2026-03-14T09:30:00Z","price":2.25,"mail":"b@example.org","tags":["x"],"buyer":{"name":"Bo","card":"5678"},"lines":[{"sku":"q","count":2}],"flag":null,"share":null,"opens":null,"local":null,"extra":null,"photo":null,"origin":"sales.jsonl"}
  {"n":3,"shop":"c","day":"2026-03-15","sold":"2026-03-15T09:00:00Z","price":4.00,"mail":"c@example.org","tags":["z"],"buyer":{"name":"Cy","card":"9012"},"lines":[],"flag":null,"share":null,"opens":null,"local":null,"extra":null,"photo":null,"origin":"sales.jsonl"}
  {"n":1,"shop":"a","day":"2026-03-14","sold":"2026-03-14T09:00:00Z","price":1.50,"mail":"a@example.org","tags":["x","y"],"buyer":{"name":"Ann","card":"1234"},"lines":[{"sku":"p","count":1}],"flag":true,"share":0.5,"opens":"08:00:00","local":"2026-03-14T10:00:00","extra":{"k":1},"photo":null,"origin":"sales.jsonl"}
  {"n":2,"shop":"a","day":"2026-03-14","sold":"2026-03-14T09:30:00Z","price":2.25,"mail":"b@example.org","tags":["x"],"buyer":{"name":"Bo","card":"5678"},"lines":[{"sku":"q","count":2}],"flag":null,"share":null,"opens":null,"local":null,"extra":null,"photo":null,"origin":"sales.jsonl"}
  {"n":3,"shop":"c","day":"2026-03-15","sold":"2026-03-15T09:00:00Z","price":4.00,"mail":"c@example.org","tags":["z"],"buyer":{"name":"Cy","card":"9012"},"lines":[],"flag":null,"share":null,"opens":null,"local":null,"extra":null,"photo":null,"origin":"sales.jsonl"}
out/rename.jsonl: |
  {"m":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"m":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"m":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"m":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"m":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"m":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/renamed.jsonl: |
  {"number":1}
  {"number":2}
  {"number":3}
  {"number":1}
  {"number":2}
  {"number":3}
out/select.jsonl: |
  {"n":1,"shop":"a"}
  {"n":2,"shop":"a"}
  {"n":3,"shop":"c"}
  {"n":1,"shop":"a"}
  {"n":2,"shop":"a"}
  {"n":3,"shop":"c"}
out/sql.jsonl: |
  {"n":2}
  {"n":3}
  {"n":2}
  {"n":3}
out/transformation.jsonl: |
  {"n":1}
  {"n":2}
  {"n":3}
  {"n":1}
  {"n":2}
  {"n":3}
out/transformation_set.jsonl: |
  {"n":1}
  {"n":2}
  {"n":1}
  {"n":2}
out/unknown.jsonl: |
  {"n":3}
  {"n":3}
out/unmatched.jsonl: |
  {"n":3,"at_shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":3,"at_shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/unread.jsonl: |
  {"why_position":"sales.jsonl:4","why_reason_code":"gt"}
  {"why_position":"sales.jsonl:4","why_reason_code":"gt"}
out/untyped.jsonl: |
  {"shop":"a","town":"Aarhus"}
  {"shop":"b","town":"Bergen"}
  {"shop":"a","town":"Aarhus"}
  {"shop":"b","town":"Bergen"}
out/validate.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/validate_class.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/validate_rules.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
out/where.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
out/where_true.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00}
out/window.jsonl: |
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"window_start":"2026-03-14T09:00:00Z","window_end":"2026-03-14T10:00:00Z"}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"window_start":"2026-03-14T09:00:00Z","window_end":"2026-03-14T10:00:00Z"}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"window_start":"2026-03-15T09:00:00Z","window_end":"2026-03-15T10:00:00Z"}
  {"n":1,"shop":"a","sold":"2026-03-14T09:00:00Z","price":1.50,"window_start":"2026-03-14T09:00:00Z","window_end":"2026-03-14T10:00:00Z"}
  {"n":2,"shop":"a","sold":"2026-03-14T09:30:00Z","price":2.25,"window_start":"2026-03-14T09:00:00Z","window_end":"2026-03-14T10:00:00Z"}
  {"n":3,"shop":"c","sold":"2026-03-15T09:00:00Z","price":4.00,"window_start":"2026-03-15T09:00:00Z","window_end":"2026-03-15T10:00:00Z"}
out/window_zoned.jsonl: |
  {"window_start":"2026-03-13T23:00:00Z","window_end":"2026-03-14T23:00:00Z","window_date":"2026-03-14","count":2}
  {"window_start":"2026-03-14T23:00:00Z","window_end":"2026-03-15T23:00:00Z","window_date":"2026-03-15","count":1}
  {"window_start":"2026-03-13T23:00:00Z","window_end":"2026-03-14T23:00:00Z","window_date":"2026-03-14","count":2}
  {"window_start":"2026-03-14T23:00:00Z","window_end":"2026-03-15T23:00:00Z","window_date":"2026-03-15","count":1}
sales.jsonl: |
  {"n": 1, "shop": "a", "Tag": "14.03.2026", "sold": "2026-03-14T09:00:00Z", "price": 1.50, "mail": "a@example.org", "tags": ["x", "y"], "buyer": {"name": "Ann", "card": "1234"}, "lines": [{"sku": "p", "count": 1}], "flag": true, "share": 0.5, "opens": "08:00:00", "local": "2026-03-14T10:00:00", "extra": {"k": 1}}
  {"n": 2, "shop": "a", "Tag": "14.03.2026", "sold": "2026-03-14T09:30:00Z", "price": 2.25, "mail": "b@example.org", "tags": ["x"], "buyer": {"name": "Bo", "card": "5678"}, "lines": [{"sku": "q", "count": 2}]}
  {"n": 3, "shop": "c", "Tag": "15.03.2026", "sold": "2026-03-15T09:00:00Z", "price": 4.00, "mail": "c@example.org", "tags": ["z"], "buyer": {"name": "Cy", "card": "9012"}, "lines": []}
  {"n": -4, "shop": "b", "Tag": "15.03.2026", "sold": "2026-03-15T11:00:00Z", "price": 8.00, "mail": "d@example.org", "tags": ["z"], "buyer": {"name": "Di", "card": "3456"}, "lines": []}
shop.py: |
  from decimal import Decimal
  from typing import Annotated, Literal

  from pydantic import AwareDatetime, Field, SecretStr

  from etlrelay_flow import (
      Column,
      DataContract,
      Extract,
      Flow,
      Input,
      Load,
      Output,
      Profile,
      Transformation,
      TransformationOutputs,
  )


  class Buyer(DataContract):
      name: Annotated[str, Field(min_length=1)]
      card: SecretStr


  class Purchase(DataContract, version="1.1.0"):
      n: Annotated[int, Field(gt=0), Column("int32", unique=True)]
      shop: Literal["a", "b", "c"]
      sold: AwareDatetime
      price: Annotated[Decimal, Field(max_digits=9, decimal_places=2)]
      tags: list[str] | None
      buyer: Buyer


  class Town(DataContract):
      shop: str
      town: str


  class Number(DataContract):
      n: int


  class Locate(Transformation, version="2.0.0"):
      purchases: Input[Purchase]
      towns: Input[Town]
      known: Output[Number] = Output(lineage={"n": ["n"]})
      unknown: Output[Number]


  @Locate.implementation("sql")
  def locate(purchases, towns):
      query = "SELECT n FROM purchases WHERE shop {} (SELECT shop FROM towns)"
      return TransformationOutputs(known=query.format("IN"), unknown=query.format("NOT IN"))


  class Keep(Transformation):
      rows: Input[Number]
      kept: Output[Number]


  @Keep.implementation("arrow")
  def keep(rows):
      return rows


  def head(rows, count=1, towns=None):
      return rows.select(["n"]).slice(0, count)


  class Shop(Flow):
      sales: Extract[Purchase] = Extract(asset="sales", max_rejected=1)
      towns: Extract[Town] = Extract(asset="towns")
      located = Locate.step(purchases=sales, towns=towns)
      again = Keep.step(rows=located.known)
      known: Load[Number] = Load(input=again.kept, asset="known")
      unknown: Load[Number] = Load(input=located.unknown, asset="unknown")
      bad = Load(input=sales.rejected, asset="bad")


  local = Profile(
      name="local",
      assets={
          "sales": {"type": "file", "path": "sales.jsonl"},
          "towns": {"type": "file", "path": "shops.csv"},
          **{
              name: {"type": "file", "path": f"out/{name}.jsonl", "mode": "append"}
              for name in ("known", "unknown", "bad")
          },
      },
  )
shops.csv: |
  shop,town
  a,Aarhus
  b,Bergen
steps.yaml: |
  # Every built-in step, with and without its optional settings, each into an output of its own.
  version: 2
  params:
    least: {type: int, default: 1}
  contracts:
    Sale:
      n: {type: int, gt: 0, le: 99, unique: true}
      shop: {type: text, enum: [a, b, c]}
      day: {type: date, ge: 2026-01-01}
      sold: {type: timestamptz, lt: "2030-01-01T00:00:00Z"}
      price: {type: "decimal(9,2)", ge: 0.01}
      mail: {type: text, pattern: "@", min_length: 3, max_length: 40, sensitive: true}
      tags: {type: list<text>, max_length: 5}
      buyer: Buyer
      lines: list<Line>
      flag: optional bool
      share: {type: optional float, lt: 1.5}
      opens: optional time
      local: optional timestamp
      extra: optional json
      photo: optional bytes
      origin: text
    Buyer: {name: text, card: {type: text, sensitive: true}}
    Line: {sku: text, count: {type: int16, ge: 1}}
    Number: {n: {type: int, lt: 1000}}
    Typed: "shop:Number"
  datasets:
    sales:
      type: file
      path: sales.jsonl
      contract: Sale
      fields: {day: {name: Tag, format: "%d.%m.%Y"}}
      metadata: {origin: file}
    shops: {type: file, path: shops.csv}
    read: {type: file, path: out/read.jsonl, mode: append}
    unread: {type: file, path: out/unread.jsonl, mode: append}
    untyped: {type: file, path: out/untyped.jsonl, mode: append}
    select: {type: file, path: out/select.jsonl, mode: append}
    rename: {type: file, path: out/rename.jsonl, mode: append}
    filter: {type: file, path: out/filter.jsonl, mode: append}
    filter_text: {type: file, path: out/filter_text.jsonl, mode: append}
    filter_parameter: {type: file, path: out/filter_parameter.jsonl, mode: append}
    derive: {type: file, path: out/derive.jsonl, mode: append}
    where: {type: file, path: out/where.jsonl, mode: append}
    where_true: {type: file, path: out/where_true.jsonl, mode: append}
    validate: {type: file, path: out/validate.jsonl, mode: append}
    validate_class: {type: file, path: out/validate_class.jsonl, mode: append}
    validate_rules: {type: file, path: out/validate_rules.jsonl, mode: append}
    invalid: {type: file, path: out/invalid.jsonl, mode: append}
    metrics: {type: file, path: out/metrics.jsonl, mode: append}
    join: {type: file, path: out/join.jsonl, mode: append}
    join_list: {type: file, path: out/join_list.jsonl, mode: append}
    join_left: {type: file, path: out/join_left.jsonl, mode: append}
    unmatched: {type: file, path: out/unmatched.jsonl, mode: append}
    aggregate: {type: file, path: out/aggregate.jsonl, mode: append}
    aggregate_by: {type: file, path: out/aggregate_by.jsonl, mode: append}
    deduplicate: {type: file, path: out/deduplicate.jsonl, mode: append}
    deduplicate_last: {type: file, path: out/deduplicate_last.jsonl, mode: append}
    duplicates: {type: file, path: out/duplicates.jsonl, mode: append}
    sql: {type: file, path: out/sql.jsonl, mode: append}
    explode: {type: file, path: out/explode.jsonl, mode: append}
    limit: {type: file, path: out/limit.jsonl, mode: append}
    window: {type: file, path: out/window.jsonl, mode: append}
    window_zoned: {type: file, path: out/window_zoned.jsonl, mode: append}
    partition: {type: file, path: out/partition.jsonl, mode: append}
    partition_list: {type: file, path: out/partition_list.jsonl, mode: append}
    function: {type: file, path: out/function.jsonl, mode: append}
    function_set: {type: file, path: out/function_set.jsonl, mode: append}
    transformation: {type: file, path: out/transformation.jsonl, mode: append}
    transformation_set: {type: file, path: out/transformation_set.jsonl, mode: append}
    unknown: {type: file, path: out/unknown.jsonl, mode: append}
    merged: {type: file, path: out/merged.jsonl, mode: append}
    renamed: {type: file, path: out/renamed.jsonl, mode: append, contract: Number, fields: {n: number}}
  flows:
    sale: [{id: sale_read, read: sales, max_rejected: 1, prefix: why_}]
    few: [from: sale, select_columns: [n, shop, sold, price]]
    towns: [read: shops]
    read: [from: sale, write: read]
    unread: [from: sale_read.rejected, select_columns: [why_position, why_reason_code], write: unread]
    untyped: [read: shops, write: untyped]
    select: [from: few, select_columns: [n, shop], write: select]
    rename: [from: few, rename_columns: {n: m}, write: rename]
    filter: [from: few, filter_rows: {column: price, operator: '>', value: 1.5}, write: filter]
    filter_text: [from: few, filter_rows: {column: shop, operator: '==', value: a}, write: filter_text]
    filter_parameter: [from: few, filter_rows: {column: n, operator: '>=', value: '${least}'}, write: filter_parameter]
    derive: [from: few, derive: {twice: n * 2, more: 'twice + ${least}'}, write: derive]
    where: [from: few, where: n < 3, write: where]
    where_true: [from: few, where: true, write: where_true]
    validate: [from: few, validate: {contract: Number}, write: validate]
    validate_class: [from: few, validate: {contract: Typed}, write: validate_class]
    validate_rules:
      - from: few
      - id: checked
        max_rejected: 50%
        validate:
          rules:
            - {code: cheap, require: price < 3, reason: too dear}
            - {code: positive, require: n > 0}
      - write: validate_rules
    invalid: [from: checked.rejected, write: invalid]
    metrics: [from: checked.metrics, write: metrics]
    join: [from: few, join: {with: towns, by: shop}, write: join]
    join_list: [from: few, join: {with: towns, by: [shop], how: inner}, write: join_list]
    join_left:
      - from: few
      - rename_columns: {shop: at_shop}
      - {id: joined, join: {with: towns, by: {at_shop: shop}, how: left}}
      - write: join_left
    unmatched: [from: joined.unmatched, write: unmatched]
    aggregate: [from: few, aggregate: {columns: {total: sum(price)}}, write: aggregate]
    aggregate_by: [from: few, aggregate: {by: shop, columns: {top: max(n)}}, write: aggregate_by]
    deduplicate: [from: few, deduplicate: {by: shop}, write: deduplicate]
    deduplicate_last:
      - from: few
      - {id: last, deduplicate: {by: [shop], keep: last, order_by: [price desc, n]}}
      - write: deduplicate_last
    duplicates: [from: last.duplicates, write: duplicates]
    sql: [from: few, sql: 'SELECT n FROM input WHERE n >= ${least}', write: sql]
    explode: [from: sale, select_columns: [n, tags], explode: tags, write: explode]
    limit: [from: few, limit: 2, write: limit]
    window: [from: few, window: {column: sold, size: 1h}, write: window]
    window_zoned:
      - from: few
      - window: {column: sold, size: 1d, lateness: 5m, timezone: Europe/Berlin, idle_after: 1m}
      - aggregate: {columns: {count: count(*)}}
      - write: window_zoned
    partition: [from: few, partition: shop, deduplicate: {by: n}, write: partition]
    partition_list: [from: few, partition: [shop, n], write: partition_list]
    function: [from: few, python: 'shop:head', write: function]
    function_set:
      - from: few
      - python:
          call: shop:head
          inputs: {towns: towns}
          engine: arrow
          arguments: {count: 2}
          contract: Number
          per_batch: true
          lineage: {n: [n]}
      - write: function_set
    transformation: [from: few, select_columns: [n], python: 'shop:Keep', write: transformation]
    transformation_set:
      - from: sale
      - select_columns: [n, shop, sold, price, tags, buyer]
      - {id: located, python: {call: 'shop:Locate', inputs: {towns: towns}, engine: sql}}
      - write: transformation_set
    unknown: [from: located.unknown, write: unknown]
    merged: [from: [where, limit], write: merged]
    renamed: [from: few, select_columns: [n], write: renamed]
