from etlrelay_arrow.processors.filter_rows import *
