.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085727357906-3fe36b/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085727357906-3fe36b",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:27+00:00",
   "seconds": 0.161,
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
.etlrelay/p.yaml/default/runs/20261226T085728679651-1deb92/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085728679651-1deb92",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:28+00:00",
   "seconds": 0.181,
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
    H4sIAAAAAAACA+3PXW/SYBgG4HN+RdNTtqR0fAzOZuamCQmJc8xpjEFaWLNSWFtwk+y/CxM1xh/g
    yXXyJs993XnePNtGEM6W5WJSf9mkZZUti3AQtI526WpZZfVurnbBthEEYbVcl9P0MAXhdJmvF/t2
    OL2bFPM0CY9e8t+1MO70v/ZmvXQ6a7daSe/0UPi2LJOsmO8b0bTbmvTibiuenvTifv/QuM+KZM91
    tkirerJY1d9/Lc+Kw+4o7h5HJ8etdhCfDDrtQRQ1o2j3Hor5pKr/6nWCPf/Ty5K0qLP6adf9tA+C
    sPgpf87aT58P36fpy8Xni+vNXXqzGr6fjz5eNS86k/t6dNbJh+0P+cNV1Oacc84555xzzjnnnHPO
    Oeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnn
    nHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xz
    zjnnnHPOOeecc84555xzzjnnnHPOOeecc84555xzzjnnnHPOOf+P/njz+lXUHF92quvbZtEvHtpv
    e8Pb0bp/Hp8N3w0vF1fL8WjTfHMxLp/i0+5jMl7dXoeNIHhuBM9HjSBM0jzbpGWahINg+5LMsmKe
    lqsyK+pdVqzzvPH8A+62QmhIDAEA
first.db:
  gzip: !!binary |
    H4sIAAAAAAACA+3a3W6bSBiH8eP6Kkac4CikggFMcI6IQ1NriV1hnDa7WkV8jBNUG7s2yTZb9YL2
    OvbGFuJUbVJFjvZopX04QDa/ed+Zv2YO5zg8HY5EEgejSTBIhuPRUWcQh0ESiiQ4jkJxqer5Ws3T
    u8tNndZKdDuvqnShxHkQD94GcVe67p4YjRMxmkaRITqvVuVKzctKiST8kDyS2XK9SOvLW7XelMtK
    DEdJeBrGj4bcpvObbWX77108PAviC/FLeCG67ax7nb2jznA0CeOkLR8L7cnytGZd0TScdPXVclPW
    zTSbvszTzHftmczsnuk1L+n6aaYy2zNtW/pF33EsmTq+nbmzw9Q1s8L0clWoTCnp+yrP+ub9oxv6
    6vVdupjrhmXoX7TN8madK60vvmj5cn6zqJqfWn6dVleq0Azx3bVmwsybeSqfOZZVeIet/rFcF2V1
    1bKZ96zUkz1L5rbXTNnyx7IqWqvLhWqSLVb1n/c9y+qhpSl7B6Z9YDlC2n3Xada4b5rNux01Tzf1
    o0GuaO3xoLJQVV3Wd83A37Sq/fJt7b+3Eyl1n+dkMb29Vu9XUXI1/nWy/8ZNP9bjwJ1Hzof5p4np
    4DiO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO
    4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO
    4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO4ziO
    4zj+H3J976gzHE3COBHDUTIW2qWq52s1T+8uN3VaK02cB9E0nHT11XJT1uWy2vRlnma+a89kZvdM
    r3lJ108zldmeadvSL/qOY8nU8e3MnR2mrpkVpperQmVKSd9XedY328fSDX31+i5dzHXDMnR2Csdx
    HMdxHMdxHMdxHMdxHMdxHMdxHMfx/59/fh8em/vnp+5merFf+dUnZ+hFF+Mb/0QGURydLibL8/Ht
    /ts35+s7edj7XJyvLqba16/tnY9BHAZJKJLgOAqFNl+mhSo00dUqrb0HEp6GsSG0/DqtrtrvSfgh
    eXpR5FvNw/0Q2xhNo2jHIPMlg6ShS1P2Dkz7wHKEtPuO2zdNfUeV9bTKNV9Q5fxU5b1krheFtX4K
    4sqXNLf+3Zp+jOIKs0nvPJQ92uvlulDrjehW3/f5YZtFMjwLJ0lw9k606Zrvy0I17ePB2yDu+nuG
    WK3LXImTcDA8C6Kub8i9p4vadt+1KYb+91/393+s1+6ODs8chm0HqRtyZ4ftXm0LbN2wdxY8cya2
    HRzdcHZ2eG4L71tYbe7dwZ87PdseTXJrd3Trh+xWk93aHf65Y7Tt0aS3tvEH47OzYXLU+Qf5GBhU
    2BEBAA==
p.yaml: |
  version: 2
  datasets:
    source: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, query: 'WITH RECURSIVE many(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM many WHERE i < 80) SELECT n, changed FROM orders UNION ALL SELECT 0, NULL FROM many a, many b'}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [read: source, deduplicate: {by: n}, write: table]
