"""ETLRelay moves tables between files and databases as Arrow batches."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())
