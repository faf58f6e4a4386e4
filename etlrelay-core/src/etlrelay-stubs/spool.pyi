from etlrelay_arrow.spool import *
