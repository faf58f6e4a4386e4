from etlrelay_arrow.jsontext import *
