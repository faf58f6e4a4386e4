from etlrelay.v1.component_dispatcher import *
