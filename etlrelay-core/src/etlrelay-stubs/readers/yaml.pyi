from etlrelay.v1.yaml_reader import *
