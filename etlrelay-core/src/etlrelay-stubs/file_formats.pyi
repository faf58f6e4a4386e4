from etlrelay.v1.file_formats import *
