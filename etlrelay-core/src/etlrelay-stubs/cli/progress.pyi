from etlrelay.progress import *
