from etlrelay.v1.registry import *
