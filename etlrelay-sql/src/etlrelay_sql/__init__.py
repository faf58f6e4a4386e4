"""The source and the sink `sql`."""

from etlrelay_sql.options import SqlSinkOptions, SqlSourceOptions
from etlrelay_sql.v1.sink import SqlSink
from etlrelay_sql.v1.source import SqlSource

__all__ = ["SqlSink", "SqlSinkOptions", "SqlSource", "SqlSourceOptions"]
