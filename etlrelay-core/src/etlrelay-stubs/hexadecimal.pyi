from etlrelay_arrow.hexadecimal import *
