from etlrelay.v1.loader import *
