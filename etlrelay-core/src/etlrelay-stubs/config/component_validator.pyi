from etlrelay.v1.component_validator import *
