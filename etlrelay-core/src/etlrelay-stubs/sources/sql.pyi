from etlrelay_sql import SqlSource as SqlSource
