from etlrelay_files.v1.sink import *
