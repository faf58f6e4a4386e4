"""`python dying.py MOMENT ARGUMENT...` runs the command line, and dies at that moment.

A moment is a line of patterns, which the run's changes to files and databases have to match in
turn. It dies just before the last; or if that is `torn`, part-way through the file that it has
just opened. This runs in a release's environment, so it imports nothing of the tests.
"""

import os
import re
import resource
import signal
import sys
from pathlib import Path

import sqlalchemy as sa

from etlrelay.cli import main

moment, *arguments = sys.argv[1:]
patterns = moment.split()


def before(change, path=""):
    if patterns and re.search(patterns[0], f"{change}:{path}"):
        del patterns[0]
        if not patterns:
            signal.raise_signal(signal.SIGKILL)
        if patterns == ["torn"]:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (Path(path).stat().st_size + 4,) * 2)


def audit(event, details):
    if event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
        before("write", details[0])
    elif event == "os.rename":
        before("rename", details[1])
    elif event == "os.remove":
        before("remove", details[0])


sys.addaudithook(audit)
sa.event.listen(sa.Engine, "commit", lambda _: before("commit"))
sys.exit(main(arguments))
