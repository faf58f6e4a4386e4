"""The source and the sink `sql`."""

from etlrelay_sql.sink import SqlSink, SqlSinkOptions
from etlrelay_sql.source import SqlSource, SqlSourceOptions

__all__ = ["SqlSink", "SqlSinkOptions", "SqlSource", "SqlSourceOptions"]
