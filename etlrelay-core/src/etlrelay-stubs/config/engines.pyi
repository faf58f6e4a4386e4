from etlrelay.sql_engines.per_run import *
