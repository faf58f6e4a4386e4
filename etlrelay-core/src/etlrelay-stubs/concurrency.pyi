from etlrelay_arrow.concurrency import *
