server.sql: |
  CREATE TABLE `_etlrelay_state` (
    `name` varchar(255) NOT NULL,
    `pipeline` text NOT NULL,
    `format_version` int(11) NOT NULL,
    `value` text DEFAULT NULL,
    PRIMARY KEY (`name`)
  ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
  INSERT INTO `_etlrelay_state` VALUES
  ('positions:2cab953f2b3607b36259abeb3703329d:4412a493b5f8a50bd07cedebee299ecb:000000','p.yaml',1,'{\"by_time\": {\"column\": \"changed\", \"source\": \"705a87f6b37f9e26\", \"wording\": \"4f53cda18c2baa0c\", \"kind\": \"timestamptz\", \"since\": \"2026-03-14 23:54:00+00:00\", \"last\": \"2026-03-15 00:04:00+00:00\", \"identity\": [\"n\", \"changed\", \"code\", \"price\"], \"seen\": \"Q3mQOWFbT85LCtTSsjuKioqTtddd/N6KuS8rappM5y7qROHaQyNWGA==\"}, \"by_key\": {\"column\": \"changed\", \"source\": \"705a87f6b37f9e26\", \"wording\": \"4f53cda18c2baa0c\", \"kind\": \"timestamptz\", \"since\": \"2026-03-14 23:54:00+00:00\", \"last\": \"2026-03-15 00:04:00+00:00\", \"identity\": [\"n\", \"changed\"], \"seen\": \"AWyA2RmnTGRg670PYAtEsYIRaleBpGt7pkqFTr/hxVatioU2WPQCWw==\"}, \"by_number\": {\"column\": \"price\", \"source\": \"705a87f6b37f9e26\", \"wording\": \"4f53cda18c2baa0c\", \"kind\": \"number\", \"since\": \"12.50\", \"last\": \"14.50\", \"identity\": [\"n\", \"changed\", \"code\", \"price\"], \"seen\": \"SwrU0rI7iophu3UOCHfSoOpE4dpDI1YY\"}, \"by_text\": {\"column\": \"code\", \"source\": \"705a87f6b37f9e26\", \"wording\": \"4f53cda18c2baa0c\", \"kind\": \"text\", \"since\": \"\\u00e9014\", \"last\": \"\\u00e9014\", \"identity\": [\"n\", \"changed\", \"code\", \"price\"], \"seen\": \"SwrU0rI7ioo=\"}}');
  CREATE TABLE `loaded` (
    `n` int(11) DEFAULT NULL,
    `changed` datetime(6) DEFAULT NULL COMMENT 'UTC',
    `code` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL,
    `price` decimal(9,2) DEFAULT NULL
  ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
  INSERT INTO `loaded` VALUES
  (3,NULL,'é003',3.50),
  (2,'2026-03-14 23:45:00.000000','é002',2.50),
  (1,'2026-03-14 23:50:00.000000','é001',1.50),
  (4,'2026-03-14 23:57:00.000000','é004',4.50),
  (3,NULL,'é003',3.50),
  (2,'2026-03-14 23:45:00.000000','é002',2.50),
  (1,'2026-03-14 23:50:00.000000','é001',1.50),
  (4,'2026-03-14 23:57:00.000000','é004',4.50),
  (1,'2026-03-14 23:50:00.000000','é001',1.50),
  (2,'2026-03-14 23:45:00.000000','é002',2.50),
  (3,NULL,'é003',3.50),
  (4,'2026-03-14 23:57:00.000000','é004',4.50),
  (1,'2026-03-14 23:50:00.000000','é001',1.50),
  (2,'2026-03-14 23:45:00.000000','é002',2.50),
  (3,NULL,'é003',3.50),
  (4,'2026-03-14 23:57:00.000000','é004',4.50),
  (13,NULL,'é013',13.50),
  (12,'2026-03-14 23:52:00.000000','é012',12.50),
  (11,'2026-03-14 23:57:00.000000','é011',11.50),
  (14,'2026-03-15 00:04:00.000000','é014',14.50),
  (13,NULL,'é013',13.50),
  (12,'2026-03-14 23:52:00.000000','é012',12.50),
  (11,'2026-03-14 23:57:00.000000','é011',11.50),
  (14,'2026-03-15 00:04:00.000000','é014',14.50),
  (11,'2026-03-14 23:57:00.000000','é011',11.50),
  (12,'2026-03-14 23:52:00.000000','é012',12.50),
  (13,NULL,'é013',13.50),
  (14,'2026-03-15 00:04:00.000000','é014',14.50),
  (11,'2026-03-14 23:57:00.000000','é011',11.50),
  (12,'2026-03-14 23:52:00.000000','é012',12.50),
  (13,NULL,'é013',13.50),
  (14,'2026-03-15 00:04:00.000000','é014',14.50);
  CREATE TABLE `orders` (
    `n` int(11) DEFAULT NULL,
    `changed` timestamp NULL DEFAULT NULL,
    `code` varchar(9) DEFAULT NULL,
    `price` decimal(9,2) DEFAULT NULL
  ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
  INSERT INTO `orders` VALUES
  (1,'2026-03-14 23:50:00','é001',1.50),
  (2,'2026-03-14 23:45:00','é002',2.50),
  (3,NULL,'é003',3.50),
  (4,'2026-03-14 23:57:00','é004',4.50),
  (11,'2026-03-14 23:57:00','é011',11.50),
  (12,'2026-03-14 23:52:00','é012',12.50),
  (13,NULL,'é013',13.50),
  (14,'2026-03-15 00:04:00','é014',14.50);
.etlrelay/.gitignore: |
  *
.etlrelay/p.yaml/default/lock: ''
.etlrelay/p.yaml/default/runs/20261226T085724558389-998951/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085724558389-998951",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:24+00:00",
   "seconds": 0.399,
   "datasets": {
    "by_time": {
     "rows_read": 4
    },
    "by_key": {
     "rows_read": 4
    },
    "by_number": {
     "rows_read": 4
    },
    "by_text": {
     "rows_read": 4
    },
    "table": {
     "rows_written": 16,
     "status": "published"
    }
   },
   "steps": {
    "by_time[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "by_key[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "by_number[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "by_text[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[0]": {
     "type": "from",
     "rows_in": 16,
     "rows_out": {
      "main": 16
     }
    },
    "main[1]": {
     "type": "write",
     "rows_in": 16,
     "rows_out": {
      "main": 16,
      "rejected": 0
     }
    }
   },
   "diagnostics": []
  }
.etlrelay/p.yaml/default/runs/20261226T085725906425-9dc052/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085725906425-9dc052",
   "pipeline": "p.yaml",
   "name": "p",
   "profile": null,
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:57:25+00:00",
   "seconds": 0.261,
   "datasets": {
    "by_time": {
     "rows_read": 4
    },
    "by_key": {
     "rows_read": 4
    },
    "by_number": {
     "rows_read": 4
    },
    "by_text": {
     "rows_read": 4
    },
    "table": {
     "rows_written": 16,
     "status": "published"
    }
   },
   "steps": {
    "by_time[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "by_key[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "by_number[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "by_text[0]": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 4,
      "rejected": 0
     }
    },
    "main[0]": {
     "type": "from",
     "rows_in": 16,
     "rows_out": {
      "main": 16
     }
    },
    "main[1]": {
     "type": "write",
     "rows_in": 16,
     "rows_out": {
      "main": 16,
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
    "by_time": {
     "column": "changed",
     "source": "705a87f6b37f9e26",
     "wording": "4f53cda18c2baa0c",
     "kind": "timestamptz",
     "since": "2026-03-14 23:54:00+00:00",
     "last": "2026-03-15 00:04:00+00:00",
     "identity": [
      "n",
      "changed",
      "code",
      "price"
     ],
     "seen": "Q3mQOWFbT85LCtTSsjuKioqTtddd/N6KuS8rappM5y7qROHaQyNWGA=="
    },
    "by_key": {
     "column": "changed",
     "source": "705a87f6b37f9e26",
     "wording": "4f53cda18c2baa0c",
     "kind": "timestamptz",
     "since": "2026-03-14 23:54:00+00:00",
     "last": "2026-03-15 00:04:00+00:00",
     "identity": [
      "n",
      "changed"
     ],
     "seen": "AWyA2RmnTGRg670PYAtEsYIRaleBpGt7pkqFTr/hxVatioU2WPQCWw=="
    },
    "by_number": {
     "column": "price",
     "source": "705a87f6b37f9e26",
     "wording": "4f53cda18c2baa0c",
     "kind": "number",
     "since": "12.50",
     "last": "14.50",
     "identity": [
      "n",
      "changed",
      "code",
      "price"
     ],
     "seen": "SwrU0rI7iophu3UOCHfSoOpE4dpDI1YY"
    },
    "by_text": {
     "column": "code",
     "source": "705a87f6b37f9e26",
     "wording": "4f53cda18c2baa0c",
     "kind": "text",
     "since": "\u00e9014",
     "last": "\u00e9014",
     "identity": [
      "n",
      "changed",
      "code",
      "price"
     ],
     "seen": "SwrU0rI7ioo="
    }
   },
   "delivered": {},
   "fingerprint": null
  }
p.yaml: |
  version: 2
  datasets:
    by_time: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, table_name: orders}
    by_key: {type: sql, connection_url_env: DB_URL, cursor: {column: changed, lookback: 10m}, table_name: orders, key: n}
    by_number: {type: sql, connection_url_env: DB_URL, cursor: {column: price, lookback: 2}, table_name: orders}
    by_text: {type: sql, connection_url_env: DB_URL, cursor: code, table_name: orders}
    table: {type: sql, connection_url_env: DB_URL, table_name: loaded}
  flows:
    main: [from: [by_time, by_key, by_number, by_text], write: table]
    by_time: [read: by_time]
    by_key: [read: by_key]
    by_number: [read: by_number]
    by_text: [read: by_text]
