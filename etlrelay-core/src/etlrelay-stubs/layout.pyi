from etlrelay_arrow.layout import *
