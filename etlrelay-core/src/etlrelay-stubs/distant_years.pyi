from etlrelay_arrow.distant_years import *
