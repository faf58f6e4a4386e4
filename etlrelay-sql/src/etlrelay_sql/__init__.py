"""The source and the sink `sql`."""

from etlrelay_sql.options import SqlSinkOptions, SqlSourceOptions
from etlrelay_sql.sink import SqlSink
from etlrelay_sql.source import SqlSource

__all__ = ["SqlSink", "SqlSinkOptions", "SqlSource", "SqlSourceOptions"]
