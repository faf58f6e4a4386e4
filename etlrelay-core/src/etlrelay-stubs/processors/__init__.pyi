from etlrelay_arrow.processors import *
