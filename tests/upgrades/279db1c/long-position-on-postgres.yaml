server.sql:
  gzip: !!binary |
    H4sIAAAAAAACA+3a3XKbRhiH8XNfxY5OZE9kd1lAMsqRbJPWiSq5+nDqdDqeBdY2EwSqhJwomVxQ
    r6M31sWW03EctbQ96XQeDpiF374vu3845HgU9iahmPSO+qGYr6IsjQ8uTZktTKbXl8tSl0bs7gh7
    5HpmRHyjFzouzULc6sU6za93le/vicFwIgbTfr91N3Oezk2W5kaU5n35hV0Vi5kuL2/NYpkWuUjz
    0lzbbo8n3epsdV+9s/d85/grS8wKnZjkYWUPbe6r7Rrza4tlOjN2A7O5eJeWN8WqvLsjPhS52da2
    WCR2Yf+47WZikXwtqGBvk84ijY3IVzNjB7tBS+1VqzkdjMPRRJwOJsNtr+G815+GY7HbnBfLtLTp
    Lbsq1lHgu1cqctuyY0/KD3RkIrcjXVcFSdfzHKW9wI38q0PtyyiRndgkJjJGBYGJo668O5ot0Zwf
    rPUssyPHXnxsLIvVIjaNrvjYiItsNcvtsLHJoNESf3hDOb4bqEhdyajtH+rDSt/ZJO2mK5Zx29Ed
    1XZU7HbsUyt+m+ZJZZ+zvOuY5puGUrX3pbvveEK5Xd+zi6w808vyEftCyq584DQxeZmWazvlp0Ze
    3XlY7c9Vc2PudnAym97emNfz/uR6+Gb87IWv35bDnp/1vR+zX8bSw3Ecx3Ecx3Ecx3Ecx3Ecx3Ec
    x3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ec
    x3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ec
    x3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3Ecx3H8P+vNvec7p4NxOJqI08Fk
    KOarKEvjg0tTZguT6fXlstSlEee9/jQci93mvFimZVrky66KdRT47pWK3Lbs2JPyAx2ZyO1I11VB
    0vU8R2kvcCP/6lD7MkpkJzaJiYxRQWDiqCurw2m2RHN+sNazzI6c6oJXhuM4juM4juM4juM4juM4
    juM4juM4juP4/99vrtsdeXbRK8PlxexF+Cw/fj1+f5ydJT+cvsxGZzffzsbF+fD22Xcvzss3rz5M
    p4Ojb8Ky8enTlt89skInJvn8l4dqiaaSqr0v3X3HE8rten5XynrFzpNiX9Yu9p4Wd2oXy5YYTPv9
    WnPdvzHXeZqHr+rn4fybPTmPEvGFtFl69av/dJvFIjGL5V++OHv7t1/vf9RxDnxZq9e2L2jTS9mB
    qttrs4dNqWtL3bql2z6nTS/PDry6vba+x/tmzl0+tQPa+k1tulUJObUjch5l5FQZObVD2vqJbbpV
    KTmbmHr9STgSk95RPxTDQf9iy/9iO8IevZMTcTwcjCejnn26+GLK5fytWYuz0en3vdGFeBVeiN1c
    z4x9xu9M8dhkChMBAA==
.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085729929518-3259bd/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085729929518-3259bd",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:29+00:00",
   "seconds": 0.28,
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
.etlrelay/p.yaml/default/runs/20261226T085731370750-4e44e2/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085731370750-4e44e2",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:31+00:00",
   "seconds": 0.315,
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
    H4sIAAAAAAACA+3Py1LTUADH4X2fIpMtMKbpBegOEbwxglZAcBwnNKHNkKS1CUVleHdbrLcncPMt
    z//7zTlz7ltBeD2dl0nzeZHN63xahYOgvblcZ9M6b5bnejnct4IgrKe381G2PgXhaFrclqs6HE2S
    apyl4ebj/jsL43avsxtfxdfRVb+3k+ysg7vpPM2r8aqIRv12sh332/Gosx3v7q6Lm7xKV9zkZVY3
    STn7dXVerW+O4v5W1Nlqd4O4M+h1B1G0Toqkbv4pekEUDaK/ijzNqiZvvi2rj6shCKuf8ucjq9On
    9ZNZ9vjHZ+XpYpKdz47ej48vhxuHveSmOd7rFUfdD8WXYdTlnHPOOeecc84555xzzjnnnHPOOeec
    c84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPO
    Oeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnn
    nHPOOeecc84555xzzjnnnHPOOeecc84555xzzjn/fz4Z97ejk4u95qC+KA8PNqr98+HX/eIkffvy
    VfHuZPK8HE7PjhcbLw7PmsvX309P3zx9ctCErSB4aAUPm60gTLMiX2TzLA0Hwf3jcp1X42w+m+dV
    s9yq26JoPfwAWV7Y+joMAQA=
p.yaml: |
  version: 2
  datasets:
    source: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, query: 'WITH RECURSIVE many(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM many WHERE i < 80) SELECT n, changed FROM orders UNION ALL SELECT 0, NULL FROM many a, many b'}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, deduplicate: {by: n}, write: table]
