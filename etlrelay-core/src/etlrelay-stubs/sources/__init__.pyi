from etlrelay_files import FileSource as FileSource
from etlrelay_sql import SqlSource as SqlSource
