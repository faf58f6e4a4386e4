from etlrelay.v1.validator import *
