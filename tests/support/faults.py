"""Running the command in a child that meets a fault at its Nth change to a file or a database."""

import errno
import io
import multiprocessing
import os
import signal
import sys
from contextlib import chdir
from pathlib import Path

from tests.support.commands import ROOT

# Children are forked from one process that has done the imports, which saves a second each.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.warmed"])
NO_FAULT_LEFT = 99


def run_with_fault(fault, point, *arguments, statements=False):
    """The exit status, or NO_FAULT_LEFT if the run succeeded with fewer points than that.

    With `statements`, each SQL statement is a point too.
    """
    child = start(*arguments, fault=fault, point=point, statements=statements)
    child.join()
    return child.exitcode


def start(*arguments, fault=None, point=0, statements=False):
    """A child that is running the command."""
    details = (fault, point, statements, arguments, Path.cwd(), dict(os.environ))
    child = _CONTEXT.Process(target=_child, args=details)
    with chdir(ROOT):  # Where the server, if it is yet to start, finds the module to preload.
        child.start()
    return child


def _child(fault, point, statements, arguments, folder, environment):
    import sqlalchemy as sa

    from etlrelay.cli import main

    os.chdir(folder)
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.dont_write_bytecode = True
    sys.stdout = sys.stderr = io.StringIO()
    left = [point]

    def step(*_):
        left[0] -= 1
        if left[0] == 0:
            if fault == "disk full":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            signal.raise_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)

    def audit(event, details):
        opens_to_write = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        frees_space = event in ("os.remove", "os.rmdir", "os.truncate") and fault != "disk full"
        if opens_to_write or frees_space or event in ("os.rename", "os.mkdir"):
            step()

    def fsync(_descriptor):
        step()  # A killed process loses nothing that it had written, so the real one is not needed.

    os.fsync = fsync
    sys.addaudithook(audit)
    sa.event.listen(sa.Engine, "commit", step)
    if statements:
        sa.event.listen(sa.Engine, "before_cursor_execute", step)
    status = main(list(arguments))
    os._exit(NO_FAULT_LEFT if left[0] > 0 and not status else status)
