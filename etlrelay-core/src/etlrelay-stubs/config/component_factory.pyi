from etlrelay.v1.component_factory import *
