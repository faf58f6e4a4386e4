from etlrelay_files.v1.source import *
