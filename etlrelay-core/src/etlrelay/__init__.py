"""ETLRelay's core: what plugins have to agree on, and the frame of the command line."""

import logging
import sys

from etlrelay.moved import OldPaths

logging.getLogger(__name__).addHandler(logging.NullHandler())
sys.meta_path.insert(0, OldPaths())
