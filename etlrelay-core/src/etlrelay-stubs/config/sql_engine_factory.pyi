from etlrelay.sql_engines.factory import *
