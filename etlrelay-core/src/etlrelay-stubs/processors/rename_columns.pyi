from etlrelay_arrow.processors.rename_columns import *
