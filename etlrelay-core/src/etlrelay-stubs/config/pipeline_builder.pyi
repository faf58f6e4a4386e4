from etlrelay.v1.pipeline_builder import *
