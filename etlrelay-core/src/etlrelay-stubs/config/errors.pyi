from etlrelay.v1.errors import *
