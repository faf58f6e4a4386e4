from etlrelay.v1.catalog import *
