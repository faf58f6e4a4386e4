from etlrelay_files import FileSink as FileSink
from etlrelay_sql import SqlSink as SqlSink
