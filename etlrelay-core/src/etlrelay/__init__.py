"""ETLRelay's core: the interfaces that plugins share, and the command line's entry point."""

import logging
import sys

from etlrelay.moved import OldPaths

logging.getLogger(__name__).addHandler(logging.NullHandler())
sys.meta_path.insert(0, OldPaths())
