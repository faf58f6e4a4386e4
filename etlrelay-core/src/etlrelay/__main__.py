"""`python -m etlrelay`."""

import sys

from etlrelay.cli import main

sys.exit(main())
