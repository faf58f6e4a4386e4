from etlrelay.session import *
