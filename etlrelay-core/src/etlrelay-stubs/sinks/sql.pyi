from etlrelay_sql import SqlSink as SqlSink
