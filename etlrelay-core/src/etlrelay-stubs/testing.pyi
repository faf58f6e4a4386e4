from etlrelay_testing import *
