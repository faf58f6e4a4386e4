server.sql:
  gzip: !!binary |
    H4sIAAAAAAACA+3aX2/aVhjH8XtexVFuTFQn8l+IiXJBiZOyurCCSdcuUzi2D8QqNtQ4WbOpL2iv
    Y29sJkCa0kTTpEm72NcXlo8/v3POc/T40p2B3w59EbZfBr4YX6lyVqiZvLtalrJUY1GvCTHOZVY9
    3soivpZF3XLdfdHrh6I3CgJ95Yt0oWZpXmVK9bn81ibzIpPl1a0qluk8H4s0L+umubPArZzdbGef
    +mftUfAVfxx037QH78Vr/72or0vZr+0Lv3fe7fkn3Tyfn758mNR51R4M/fDkppwcZZEjOv0gqI63
    HV9NVa4KObuK0+Natzf0B6Ho9sL+Ewe/aAcjf1ira4v5Mi2r0pctK5aR59oTK7IbRrO6Wa4nIxXZ
    TcO2LS9pOY5pScezI3dyJF0jSoxmrBIVKWV5noqjlnF/abq2OLyT2UzTTV37/XJvOb8pYnW51xLV
    IJ7PbrJ8Naier2U+Vcnlni4epy73LNO1PSuyJkbUcI/k0Trx67xI0ny6jhhxw5RNq2Fasd2s9l9H
    PqZ5svYyzVR11mxR/rZZP80fljesxoFhH5iOsOyW61SFvzCM6r5OzuSy3Am6YuW7wTRReZmWd6vw
    z5d7+frtw6l+ud9Wqc1p2+/u2tYgy8Pzt/0PwxdnrvxY9tvuLHB+mn0aGs5pNrq9Vu8WQTjFcRzH
    cRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzH
    cRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzH
    cRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzHcfy/
    dm1fr9W1xXyZluk8X7asWEaea0+syG4YzepmuZ6MVGQ3Ddu2vKTlOKYlHc+O3MmRdI0oMZqxSlSk
    lOV5Ko5axuoyNV1bHN7JbKbppq7RBRzHcRzHcRzHcRzHcRzHcRzHcRzHcRzH/89+flrcvvWmHWP4
    eXp99unCOf8o7ZtsOL/o3754dXbxyXp9HX5477V/iC73vnzR9o9rnYHfDn0Rtl8GvhjP5jJRyVjU
    a0KM87FI87Jumvvi1D9rj4JQ9EZBoK8svpb5dJVMZKnKNFP1xrcp0em/eeP3QqGNwo5W2xd+77zb
    80+6eT4/ffkQ7bxqD4Z+eHJTTo6yyKlmBUFVz3Z8NVW5KuTsKk6Pa93e0B+EotsL+18rvWgHI39Y
    qxv6atfVHyr2w5Ola5ZhNQ4M+8B0hGW3HLdlGIf3f50Y93+zmLsJ19hJON8lmrtrfN3Q/G5H19pN
    m3+/4OM9XWFUJTmPI7tNmxeJKpb/pGmrhi1LmS3Wrfo+OE/UWNzKoppR1L0nlloUaVxFEhWnmZzV
    Pd36NvTvN3x7ym3Dn26dpmt//nH/T5F56BrPfwSbnKXp1ia37uL6ta3p9ub10/3fTHc03dnknunr
    Omiu6tkW9MxHsklWFZnbksxHNZlVTea2qGe+kM0SVVXmfVnHtb8Asxwbn7cRAQA=
.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085733020431-200e93/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085733020431-200e93",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:33+00:00",
   "seconds": 0.344,
   "datasets": {
    "source": {
     "rows_read": 6404
    },
    "table": {
     "rows_written": 5,
     "status": "published"
    }
   },
   "steps": {
    "main[0]": {
     "type": "read",
     "rows_in": 6404,
     "rows_out": {
      "main": 6404,
      "rejected": 0
     }
    },
    "main[1]": {
     "type": "deduplicate",
     "rows_in": 6404,
     "rows_out": {
      "main": 5,
      "duplicates": 6399
     }
    },
    "main[2]": {
     "type": "write",
     "rows_in": 5,
     "rows_out": {
      "main": 5,
      "rejected": 0
     }
    }
   },
   "diagnostics": []
  }
.etlrelay/p.yaml/default/runs/20261226T085734448647-ee489b/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085734448647-ee489b",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:34+00:00",
   "seconds": 0.28,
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
     "type": "deduplicate",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "duplicates": 0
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
.etlrelay/p.yaml/default/state.json:
  gzip: !!binary |
    H4sIAAAAAAACA+3PzU4TYRQG4H2vYjJbIJlOf6DdNRIwSkKwCIoxZmiHdsL8lOm0ioR7t8WqMV6A
    m2fzJed93pwv56kVhHdVXSTNl3VaL7OqDIdBe3+TLqpl1mzm5SZ4agVBuKxW9STdTUE4qfJVsW2H
    k3lSztJpuP+S/66FcbvXGcS38V102+8dJUe7wteqnmblbNuIJv12chj32/GkcxgPBrvGfVZOt9xk
    RbpskmLRfP+1PCt3u6O4fxB1DtrdIO4Me91hFO1F0ebdFfNk2fzV6wVb/qeXTdOyyZrHTffTNgjC
    8qf8OWs7fd59n6YvF4+uH0fxu6K8PL04vxnvnfSS++Z81MvPuh/yh3HUPS7er+fp9eLscsY555xz
    zjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc845
    55xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeec
    c84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc/7//PS4Xl8MZq+i
    8bfZ/OThqnt6n3RWxbi6Ol/vvT65eojfzi9vPg5Gb27DVhA8t4Ln/VYQTtM8W6d1Og2HwdNLcpeV
    s7Re1FnZbLJyleet5x9G6e9TSAwBAA==
p.yaml: |
  version: 2
  datasets:
    source: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, query: 'WITH RECURSIVE many(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM many WHERE i < 80) SELECT n, changed FROM orders UNION ALL SELECT 0, NULL FROM many a, many b'}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, deduplicate: {by: n}, write: table]
