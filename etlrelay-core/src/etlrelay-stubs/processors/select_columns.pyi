from etlrelay_arrow.processors.select_columns import *
